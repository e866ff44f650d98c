"""Which rows of the window may be learnt.

Nothing is decided on arrival. Each fit sorts the rows afresh by the episodes and the operator's
rules, so a fault's onset can still be taken back, and so can an action.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from tailchain.detection.arrays import Bools, Ints
from tailchain.monitor.episodes import Episode
from tailchain.monitor.learning.window import (
    EPISODE,
    EPISODE_ROWS,
    HELD_EPISODES,
    HISTORY,
    SHORTEST_PERIOD,
    Window,
    coverage,
    priorities,
)
from tailchain.monitor.settings import AssetSettings
from tailchain.monitor.state import Span, State

# A row waits before it is learnt, so that an alarm can still take back its fault's onset. A young
# window must keep up with a machine it barely knows, so the wait grows with its age.
LEAST_DELAY = 400  # readings
DELAY_SHARE = 0.05  # of `window_seconds`
_GROWN_SECONDS = 86400
_MARGIN = 16  # readings on each side of an episode
_BASELINE_ROWS = 512
_HELD_ROWS = 512
_ACCEPTED_ROWS = 512


class Sorted(NamedTuple):
    """Masks over the window's rows."""

    sampled: Bools  # part of the even sample of recent life, healthy or not
    lasting: Bools  # the same without passing faults, for judging drift
    healthy: Bools  # fit to be learnt
    accepted: Bools
    baseline: Bools
    old_baseline: Bools
    held: Bools  # from episodes, kept in case one is accepted
    spare: Bools  # no longer wanted, but kept while there is room, for an undo


def within(values: Ints, spans: Iterable[Span]) -> Bools:
    inside = np.zeros(len(values), np.bool_)
    for start, end in spans:
        inside |= (start <= values) & (values < end)
    return inside


def best(seqs: Ints, among: Bools, count: int) -> Bools:
    """An evenly spread `count` of some rows."""
    rows = np.flatnonzero(among)
    chosen = np.zeros_like(among)
    chosen[rows[np.argsort(priorities(seqs[rows]))[:count]]] = True
    return chosen


def share_out(seqs: Ints, among: Bools, spans: list[Span], total: int) -> Bools:
    chosen = np.zeros_like(among)
    for span in spans:
        chosen |= best(seqs, among & within(seqs, [span]), min(EPISODE_ROWS, total // len(spans)))
    return chosen


def span_of(episode: Episode, newest: int) -> Span:
    return episode.first_seq, newest if episode.last_seq is None else episode.last_seq + 1


def sort_rows(window: Window, state: State, settings: AssetSettings, first_fit: bool) -> Sorted:
    seqs, rules, live = window.seqs, state.current.rules, state.live[0]
    newest, period = int(live["seq"]), max(float(live["period"]), SHORTEST_PERIOD)
    history, current = window.origins >= HISTORY, seqs >= rules.start

    episodes = [episode for episode in state.episodes() if not episode.backlog]
    harmless = {e.id for e in episodes if e.learnable or e.verdict == "normal"}
    suspect = [span_of(e, newest) for e in episodes if e.id not in harmless]

    # A held fault must not thin the healthy rows or age them, so its time does not count.
    skipped = sorted((a, b) for a, b in (*suspect, *rules.unlearnt) if a >= rules.start)
    taken = max(newest - rules.start - sum(b - a for a, b in skipped), 0)
    size, seconds = settings.window_rows, float(settings.window_seconds)
    covered = coverage(taken, period, size, seconds, rules.history_rows)
    age = min(taken, covered)
    longest = min(age / 2, DELAY_SHARE * seconds / period)
    delay = max(int(min(age * period / _GROWN_SECONDS, 1) * longest), LEAST_DELAY)
    oldest = newest - covered
    for start, end in reversed(skipped):
        oldest -= (end - start) * (end > oldest)

    # A fault starts before its alarm does, and the longer it lasts the slower it may have come.
    onsets = [(a - min(delay, max(_MARGIN, b - a)), b + _MARGIN) for a, b in suspect]
    accepted = within(seqs, rules.accepted)
    pardoned = accepted | within(seqs, (span_of(e, newest) for e in episodes if e.id in harmless))
    tainted = (within(seqs, onsets) & ~history | (window.origins == EPISODE)) & ~pardoned
    barred = within(window.times, rules.excluded)
    barred |= within(seqs, rules.unlearnt) & ~history & ~accepted
    clean = ~tainted & ~barred
    waiting = (seqs >= newest - delay) & ~history & (not first_fit)
    if not rules.baseline:
        waiting &= window.origins == EPISODE

    latest = [span_of(episode, newest) for episode in episodes[-HELD_EPISODES:]]
    sampled = current & (seqs >= oldest) & (priorities(seqs) < size / covered)
    unended = [(a, b) for a, b in onsets if b - _MARGIN >= newest]
    long_open = within(seqs, [(a, b) for a, b in unended if b - a > 2 * delay])
    return Sorted(
        sampled=sampled,
        lasting=sampled & ~barred & (~tainted | long_open),
        healthy=clean & current & ~waiting,
        accepted=share_out(seqs, accepted & clean, list(rules.accepted), _ACCEPTED_ROWS),
        baseline=best(seqs, clean & within(seqs, rules.baseline), _BASELINE_ROWS),
        old_baseline=best(seqs, clean & within(seqs, rules.old_baseline), _BASELINE_ROWS // 2),
        held=share_out(seqs, current & ~accepted, latest, _HELD_ROWS),
        spare=~tainted & (barred | ~current),
    )


def worth_keeping(window: Window, rows: Sorted, used: Bools, settings: AssetSettings) -> Bools:
    unlearnt = rows.sampled & ~rows.healthy & ~rows.spare
    newest = np.cumsum(unlearnt[::-1])[::-1] <= settings.window_rows // 2
    keep = used | unlearnt & newest | rows.baseline | rows.old_baseline | rows.held
    room = max(settings.window_rows * 3 // 2 - int(keep.sum()), 0)
    return keep | best(window.seqs, rows.spare & ~keep, room)
