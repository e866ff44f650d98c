"""A bounded sample of each episode's readings, kept after the recent list has moved on."""

import numpy as np

from tailchain.monitor.episodes import Episode
from tailchain.monitor.state import State
from tailchain.store.schema.recent import ScoredRows

_EDGE_ROWS = 40  # before the episode, at its onset, and after it
_BODY_ROWS = 120
_LATEST_KEPT = 15
_FAULTS_KEPT = 10


def field_of(episode_id: int) -> str:
    return f"snapshot:{episode_id}"


def kept(state: State) -> set[int]:
    """The episodes that have a snapshot: the latest, the open ones and the latest faults."""
    episodes = state.episodes()
    faults = [episode for episode in episodes if episode.verdict == "fault"]
    still_open = [episode for episode in episodes if episode.end is None]
    return {each.id for each in (*episodes[-_LATEST_KEPT:], *faults[-_FAULTS_KEPT:], *still_open)}


def extended(snapshot: ScoredRows, recent: ScoredRows, episode: Episode) -> ScoredRows:
    """Add what the recent list holds of an episode, then thin its middle."""
    rows = ScoredRows.join([snapshot, recent])
    times, order = np.unique(rows.results["time"], return_index=True)
    start = int(np.searchsorted(times, episode.start))
    quiet = episode.quiet_since
    end = len(times) if quiet is None else int(np.searchsorted(times, quiet, "right"))
    onset_end = min(start + _EDGE_ROWS, end)
    body = np.arange(onset_end, end)
    if len(body) > _BODY_ROWS:
        # The farthest reading in each equal span of time, so that peaks survive.
        spans = (times[body] - times[body[0]]) // ((np.ptp(times[body]) // (_BODY_ROWS - 1)) + 1)
        distances = np.nan_to_num(rows.results["distance"][order[body]])
        distances[times[body] == episode.peak_time] = np.inf
        ranked = np.lexsort((-distances, spans))
        farthest = body[ranked[np.unique(spans[ranked], return_index=True)[1]]]
        body = np.union1d(farthest, body[-1:])  # the latest says what is wrong now
    before = np.arange(max(start - _EDGE_ROWS, 0), onset_end)
    after = np.arange(end, min(end + _EDGE_ROWS, len(times)))
    if len(snapshot) and len(recent) and recent.results["time"].min() > times[max(end - 1, 0)]:
        after = after[order[after] < len(snapshot)]  # the recent list no longer touches the episode
    return rows.take(order[np.concatenate([before, body, after])])
