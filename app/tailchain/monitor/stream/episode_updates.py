"""Keeping the record of episodes as readings open, worsen and close them."""

from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tailchain.detection.arrays import Ints, Records
from tailchain.detection.views.explain import Explanation
from tailchain.monitor.episodes import DELAY, UPLOAD_GRACE, Episode
from tailchain.monitor.results import Results
from tailchain.monitor.state import State
from tailchain.monitor.stream.clock import BACKLOG_LANE, LIVE_LANE
from tailchain.monitor.transitions import close_episode, with_current

_CRITICAL_LEVEL = 3.0
_MAX_EPISODE_SENSORS = 24


class Judged(NamedTuple):
    results: Results
    lanes: Ints
    scores: Records
    decisions: Records
    explained: Ints  # the rows that `explanation` covers
    explanation: Explanation


def update_episodes(state: State, judged: Judged, pinned_row: int, now: int | None) -> State:
    """Episodes that open before `pinned_row` may be learnt."""
    decisions, times = judged.decisions, judged.results.rows["time"]
    turns = np.flatnonzero(decisions["opens"] | decisions["closes"] | decisions["ends_backlog"])
    for first, end in pairwise(sorted({0, *turns.tolist(), len(times)})):
        decision, time, current = decisions[first], int(times[first]), state.current
        late, seq = judged.lanes[first] == BACKLOG_LANE, int(decision["seq"])
        if (decision["ends_backlog"] or (decision["closes"] and late)) and current.backlog_episode:
            episode = current.backlog_episode
            over = episode.peak_time if decision["ends_backlog"] else time
            state = close_episode(state, episode, over, seq, now)
        if decision["closes"] and not late and current.episode:
            state = close_episode(state, current.episode, time, seq - 1, now)
        if decision["opens"]:
            number = state.current.episodes_total + 1
            delayed = now is not None and now - time > DELAY
            episode = Episode(
                id=number, start=time, end=None, peak_time=time, peak_distance=0.0,
                peak_p_value=1.0, peak_level=0.0, contributors=(), sensors=(), first_seq=seq,
                backlog=bool(late), past=bool(late), learnable=first < pinned_row,
                pages_from=(now or 0) + UPLOAD_GRACE if delayed else 0,
            )  # fmt: skip
            slot = "backlog_episode" if late else "episode"
            state = with_current(state, episodes_total=number, **{slot: episode})
        low, high = np.searchsorted(judged.explained, (first, end))
        for lane, slot in ((LIVE_LANE, "episode"), (BACKLOG_LANE, "backlog_episode")):
            if old := getattr(state.current, slot):
                slots = low + np.flatnonzero(judged.lanes[judged.explained[low:high]] == lane)
                if len(slots) and (new := _extend(old, judged, slots)) is not old:
                    state = with_current(state, **{slot: new})
    return state


def _extend(episode: Episode, judged: Judged, slots: Ints) -> Episode:
    rows, results = judged.explained[slots], judged.results
    levels = judged.scores["level"][rows]
    sensors, gains = judged.explanation.sensors[slots], judged.explanation.gains[slots]
    responsible = (gains >= 1) & (levels >= 1)[:, None]
    responsible[0, gains[0].argmax()] |= not episode.sensors
    joined = (results.sensors[at] for at in dict.fromkeys(sensors[responsible].tolist()))
    names = tuple(dict.fromkeys((*episode.sensors, *joined)))[:_MAX_EPISODE_SENSORS]
    if names != episode.sensors:
        episode = replace(episode, sensors=names, acknowledged=False)
    level = float(levels.max())
    if level > episode.peak_level:
        row = int(rows[levels.argmax()])
        own = results.contributions[results.contributions["row"] == row]
        critical = level >= _CRITICAL_LEVEL
        episode = replace(
            episode,
            peak_time=int(results.rows["time"][row]),
            peak_distance=float(results.rows["distance"][row]),
            peak_p_value=float(results.rows["p_value"][row]),
            peak_level=level,
            contributors=tuple(replace(results, contributions=own).contributors()[row]),
            critical=critical,
            acknowledged=episode.acknowledged and critical == episode.critical,
        )
    return episode
