"""Which rows of the window may be learnt.

Nothing is decided on arrival. Each fit sorts the rows afresh by the episodes and the operator's
rules, so a fault's onset can still be taken back, and so can an action.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from tailchain.detection.arrays import Bools, Ints
from tailchain.detection.tuning import Tuning
from tailchain.monitor.learning.window import (
    EPISODE,
    EPISODE_ROWS,
    HELD_EPISODES,
    HISTORY,
    HISTORY_SUSPECT,
    SHORTEST_PERIOD,
    Window,
    coverage,
    densities,
    priorities,
)
from tailchain.monitor.settings import AssetSettings
from tailchain.monitor.state import Rules, Span, State

_MARGIN = 16  # readings on each side of an episode
_BASELINE_ROWS = 512
_HELD_ROWS = 512
_TAUGHT_ROWS = 512


class Sorted(NamedTuple):
    """Masks over the window's rows."""

    sampled: Bools  # part of the sample of the asset's life, healthy or not
    lasting: Bools  # the same without passing faults, for judging drift
    healthy: Bools  # fit to be learnt
    calm: Bools  # the same, and those that are still waiting
    accepted: Bools
    standing: Bools
    baseline: Bools
    old_baseline: Bools
    held: Bools  # from episodes, kept in case one is accepted
    suspect: Bools  # history that looks like an incident, kept in case it is included
    spare: Bools  # no longer wanted, but kept while there is room, for an undo


def within(values: Ints, spans: Iterable[Span]) -> Bools:
    edges = np.array(_merged((start, end) for start, end in spans if start < end), np.int64)
    inside: Bools = edges.ravel().searchsorted(values, "right") & 1 == 1
    return inside


def best(seqs: Ints, among: Bools, count: int) -> Bools:
    """An evenly spread `count` of some rows."""
    rows = np.flatnonzero(among)
    if len(rows) <= count:
        return among.copy()
    chosen = np.zeros_like(among)
    chosen[rows[np.argsort(priorities(seqs[rows]))[:count]]] = True
    return chosen


def share_out(seqs: Ints, among: Bools, spans: list[Span], total: int) -> Bools:
    chosen = np.zeros_like(among)
    for span in spans:
        chosen |= best(seqs, among & within(seqs, [span]), min(EPISODE_ROWS, total // len(spans)))
    return chosen


def sort_rows(
    window: Window, state: State, settings: AssetSettings, tuning: Tuning, *, first_fit: bool
) -> Sorted:
    seqs, rules, live = window.seqs, state.current.rules, state.live[0]
    newest, period = int(live["seq"]), max(float(live["period"]), SHORTEST_PERIOD)
    history, current = window.origins >= HISTORY, seqs >= rules.start
    in_alarm = window.origins == EPISODE

    episodes = [episode for episode in state.episodes() if not episode.backlog]
    standing = [span for change in state.current.standing for span in change.spans]
    harmless = {e.id for e in episodes if e.learnable or e.standing or e.verdict == "normal"}
    suspect = [e.span(newest) for e in episodes if e.id not in harmless]

    # A held fault must not thin the healthy rows or age them, so its time does not count.
    skipped = _merged(
        (a, b) for a, b in (*suspect, *rules.unlearnt, *rules.withdrawn) if a >= rules.start
    )
    ages = newest - seqs - sum(np.clip(b - seqs, 0, b - a) for a, b in skipped)
    taken = max(newest - rules.start - sum(b - a for a, b in skipped), 0)
    size = settings.window_rows
    covered = coverage(taken, period, size, float(settings.window_seconds), rules.history_rows)
    shares = densities(ages.astype(float), covered, period, size, tuning.recent_seconds)
    sampled = current & (ages <= covered) & (priorities(seqs) < shares)
    delay = max(int(tuning.refit_share * min(taken, covered)), tuning.least_delay)
    delay = min(delay, max(int(tuning.most_delay_seconds / period), _MARGIN))

    # A fault starts before its alarm does, and the longer it lasts the slower it may have come.
    # But it takes back at most half of the life before it, or a young asset would have none left.
    onsets = [
        (a - max(min(delay, b - a, (a - rules.start) // 2), _MARGIN), b + _MARGIN)
        for a, b in suspect
    ]
    accepted = within(seqs, rules.accepted)
    pardoned = within(seqs, [*standing, *(e.span(newest) for e in episodes if e.id in harmless)])
    pardoned = pardoned & ~(within(seqs, suspect) & in_alarm) | accepted  # episodes can interleave
    tainted = (within(seqs, onsets) & ~history | in_alarm) & ~pardoned
    barred = _struck_out(window, rules)
    barred |= within(seqs, rules.unlearnt) & ~history & ~accepted
    doubted = (window.origins == HISTORY_SUSPECT) & ~barred
    vouched = doubted & within(window.times, rules.included)
    doubted &= ~vouched
    clean = ~tainted & ~barred & ~doubted
    waiting = (seqs >= newest - delay) & ~history & (not first_fit)
    # What was learnt freely does not wait, unless it alarmed.
    waiting &= in_alarm | (bool(rules.baseline) & ~within(seqs, rules.baseline))

    latest = [episode.span(newest) for episode in episodes[-HELD_EPISODES:]]
    long_open = [(a, b) for a, b in onsets if b - _MARGIN >= newest and b - a > 2 * delay]
    return Sorted(
        sampled=sampled,
        lasting=sampled & ~barred & (~tainted | within(seqs, long_open)),
        healthy=clean & current & ~waiting,
        calm=clean & current,
        accepted=share_out(seqs, accepted & clean & in_alarm, list(rules.accepted), _TAUGHT_ROWS)
        | best(seqs, vouched, _TAUGHT_ROWS),
        standing=share_out(seqs, clean & in_alarm, standing, _TAUGHT_ROWS),
        baseline=best(seqs, clean & within(seqs, rules.baseline), _BASELINE_ROWS),
        old_baseline=best(seqs, clean & within(seqs, rules.old_baseline), _BASELINE_ROWS // 2),
        held=share_out(seqs, current & ~accepted & in_alarm, latest, _HELD_ROWS),
        suspect=best(seqs, doubted & current, _HELD_ROWS),
        spare=~tainted & (barred | ~current),
    )


def learnt_times(window: Window, rules: Rules) -> Ints:
    """Of the rows that an exclusion could take from the reference."""
    held = (window.origins == EPISODE) & ~within(window.seqs, rules.accepted)
    times: Ints = window.times[(window.seqs >= rules.start) & ~held & ~_struck_out(window, rules)]
    return times


def _struck_out(window: Window, rules: Rules) -> Bools:
    return within(window.times, rules.excluded) | within(window.seqs, rules.withdrawn)


def _merged(spans: Iterable[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            start, end = merged[-1][0], max(end, merged.pop()[1])
        merged.append((start, end))
    return merged


def worth_keeping(window: Window, rows: Sorted, used: Bools, settings: AssetSettings) -> Bools:
    unlearnt = rows.sampled & ~rows.healthy & ~rows.spare
    newest = np.cumsum(unlearnt[::-1])[::-1] <= settings.window_rows // 2
    keep = used | unlearnt & newest | rows.baseline | rows.old_baseline | rows.held
    keep |= rows.suspect
    room = max(settings.window_rows * 3 // 2 - int(keep.sum()), 0)
    return keep | best(window.seqs, rows.spare & ~keep, room)
