"""Which rows of the window may be learnt.

Nothing is decided on arrival. Each fit sorts the rows afresh by the episodes and the operator's
rules, so a fault's onset can still be taken back, and so can an action.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from app.detection.arrays import Bools, Ints
from app.monitor.episodes import Episode
from app.monitor.settings import AssetSettings
from app.monitor.state import Span, State
from app.monitor.window import (
    EPISODE,
    EPISODE_ROWS,
    HELD_EPISODES,
    HISTORY,
    Window,
    coverage,
    priorities,
)

DELAY_SHARE = 0.03  # of the readings that the window covers
LEAST_DELAY = 100
LEAST_ONSET = 16
YOUTH = 1e12
BASELINE_ROWS = 512
_HELD_ROWS = 512
_ACCEPTED_ROWS = 512


class Sorted(NamedTuple):
    """Masks over the window's rows."""

    sampled: Bools  # part of the even sample of recent life, healthy or not
    healthy: Bools  # fit to be learnt
    accepted: Bools
    baseline: Bools
    old_baseline: Bools
    held: Bools  # from episodes, kept in case one is accepted
    spare: Bools  # no longer wanted, but kept while there is room, for an undo
    covered: float  # readings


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
    newest, rows = int(live["seq"]), settings.window_rows
    covered = coverage(
        newest - rules.start, float(live["period"]), rows, float(settings.window_seconds),
        rules.history_rows,
    )  # fmt: skip
    delay = max(int(DELAY_SHARE * covered), LEAST_DELAY)
    history = window.origins == HISTORY

    episodes = [episode for episode in state.episodes() if not episode.backlog]
    harmless = [e for e in episodes if e.learnable or e.verdict == "normal"]
    suspect = [e for e in episodes if not (e.learnable or e.verdict == "normal")]
    spans = [span_of(episode, newest) for episode in suspect]
    # A fault starts before its alarm does, and the longer it lasts the slower it may have come.
    onsets = [(a - min(delay, max(LEAST_ONSET, b - a)), b + LEAST_ONSET) for a, b in spans]
    accepted = within(seqs, rules.accepted)
    pardoned = accepted | within(seqs, (span_of(episode, newest) for episode in harmless))
    tainted = (within(seqs, onsets) & ~history | (window.origins == EPISODE)) & ~pardoned
    barred = within(window.times, rules.excluded) | within(seqs, rules.unlearnt) & ~history
    barred &= ~accepted | within(window.times, rules.excluded)
    clean, current = ~tainted & ~barred, seqs >= rules.start

    # A held fault must not push the healthy rows out, so time in episodes does not age them.
    oldest = newest - covered
    for start, end in reversed([*spans, *rules.unlearnt]):
        oldest -= (end - start) * (end > oldest)
    sampled = current & (seqs >= oldest) & (priorities(seqs) < rows / covered)
    waiting = (seqs >= newest - delay) & ~history & (not first_fit)
    latest = [span_of(episode, newest) for episode in episodes[-HELD_EPISODES:]]
    return Sorted(
        sampled=sampled,
        healthy=clean & current & ~waiting,
        accepted=share_out(seqs, accepted & clean, list(rules.accepted), _ACCEPTED_ROWS),
        baseline=best(seqs, clean & within(seqs, rules.baseline), BASELINE_ROWS),
        old_baseline=best(seqs, clean & within(seqs, rules.old_baseline), BASELINE_ROWS // 2),
        held=share_out(seqs, current & ~accepted, latest, _HELD_ROWS),
        spare=~tainted & (barred | ~current),
        covered=covered,
    )
