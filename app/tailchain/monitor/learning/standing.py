"""Warnings that nobody answers become standing changes, so that no alarm locks on.

A fit learns them, and the episodes close when its model serves. Without a worker they stay open.
"""

from dataclasses import replace

import numpy as np

from tailchain.monitor.episodes import Episode
from tailchain.monitor.learning.summary import ModelSummary
from tailchain.monitor.state import MAX_STANDING, LogEntry, Standing, State
from tailchain.monitor.transitions import close_episode, logged, with_current, with_episode

FEW_SENSORS = 2
REMEMBERED_FOR = 2  # times `lapse_readings`; an episode that comes any later is no recurrence
_REMEMBERED_LAPSES = 12
_MOST_SPANS = 15
_LARGE, _LONGER = 3.0, 2.4


def lapsing(state: State, summary: ModelSummary) -> list[Episode]:
    """Judged at the end of each stretch, so that it is known in advance when a fit may fall due."""
    watched = int(state.live["watched"][0])
    checked = watched - watched % summary.stretch_readings

    def unanswered(episode: Episode) -> int:
        return (episode.last_turn if episode.resting else checked) - episode.unanswered_since

    def patience(episode: Episode) -> float:
        """What is large, unbroken and in a sensor or two waits longer for a person."""
        like_a_fault = len(episode.sensors) <= FEW_SENSORS and episode.peak_level >= _LARGE
        broken = episode.resting or episode.alarm_readings or episode.recurrence_of or episode.eased
        return summary.lapse_readings * (_LONGER if like_a_fault and not broken else 1)

    settled = (each for each in state.current.open_episodes if each.last_turn <= checked)
    return [each for each in settled if each.may_lapse and unanswered(each) >= patience(each)]


def stretches_without_lapse(state: State, summary: ModelSummary) -> int:
    """How many checks to come are sure to find nothing `lapsing`."""
    since = int(state.live["watched"][0]) - REMEMBERED_FOR * summary.lapse_readings
    if state.current.open_episodes or any(each.last_turn >= since for each in state.episodes()):
        return 0  # Even a closed episode may recur, and hand on its age.
    return (summary.lapse_readings - 1) // summary.stretch_readings


def with_lapsed(state: State, numbers: tuple[int, ...]) -> State:
    for number in numbers:
        episodes = {each.id: each for each in state.episodes()}
        episode = episodes.get(number)
        if episode is None or not episode.may_lapse:  # The model has learnt what it should not.
            state = with_current(state, revision=state.current.revision + 1)
            continue
        if episode.end is None:
            state = close_episode(state, episode)
        own = [e for e in state.episodes() if e.id in (*episode.recurrence_of, number)]
        own = [each for each in own if each.may_lapse]
        for learnt in own:
            state = with_episode(state, replace(learnt, standing=True))
        spans = tuple(each.span(0) for each in own)
        change, others = Standing(number, episode.sensors, spans, spans[-1][1], own[0].start), []
        for each in state.current.standing:
            # One change may take several rounds to learn.
            soon = spans[0][0] - each.spans[-1][1] < spans[-1][1] - spans[0][0]
            if soon and not set(each.sensors).isdisjoint(episode.sensors):
                names = tuple(dict.fromkeys(each.sensors + change.sensors))
                joined = (*each.spans, *change.spans)
                change = replace(
                    change,
                    sensors=names,
                    since=each.since,
                    spans=(joined[0], *joined[1:][-_MOST_SPANS:]),
                )
            else:
                others.append(each)
        standing = (*others, change)
        state = with_current(state, standing=standing[-MAX_STANDING:])
        told = f"Nobody answered episode {number}, so it was learnt as a standing change"
        state = logged(state, LogEntry(int(state.live["time"][0]), "lapse", told, "", (number,)))
    return state


def take_in(state: State, summary: ModelSummary) -> State:
    """Bring the state, whose `live` is the caller's own, in line with a new model."""
    current = state.current
    state.live["model_version"], state.live["residual_level"] = summary.version, np.inf
    # A mended change is remembered a while, since the window still holds it.
    longest = _REMEMBERED_LAPSES * summary.lapse_readings
    standing = tuple(
        each if each.episode in summary.mended else replace(each, last_seen=summary.seq)
        for each in current.standing
        if each.episode not in summary.mended
        or summary.seq - each.last_seen < min(each.last_seen - each.spans[0][0], longest)
    )
    excuses = tuple(each for each in current.excuses if each.revision > summary.revision)
    if (standing, excuses) != (current.standing, current.excuses):
        state = with_current(state, standing=standing, excuses=excuses)
    if summary.lapsed or excuses != current.excuses:  # They hold what has now been learnt.
        state = replace(state, averages=state.averages.copy())
        state.averages["mean"] = 0
    return with_lapsed(state, summary.lapsed)
