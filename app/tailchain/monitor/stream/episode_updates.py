"""Gathering spells of alarm into episodes, as readings open, worsen, continue and close them."""

from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tailchain.detection.arrays import Bools, Ints, Records
from tailchain.monitor.episodes import DELAY, UPLOAD_GRACE, Episode
from tailchain.monitor.learning.model import Model
from tailchain.monitor.learning.standing import FEW_SENSORS, REMEMBERED_FOR
from tailchain.monitor.readings import SECOND
from tailchain.monitor.results import Results
from tailchain.monitor.state import MAX_OPEN_EPISODES, LogEntry, State
from tailchain.monitor.stream.blame import Blame
from tailchain.monitor.stream.clock import BACKLOG_LANE, LIVE_LANE
from tailchain.monitor.stream.tracking import columns_of
from tailchain.monitor.transitions import (
    close_episode,
    end_spell,
    logged,
    with_current,
    with_episode,
)

_MAX_EPISODE_SENSORS = 24
_MAX_RECURRENCES = 15
_BRIEF = 24  # readings
_EASES_UNDER = 0.2  # of an alarm's recent readings being severe, in a few sensors
_LEARNT = "Episode {} came while learning was free, so it is learnt as normal unless confirmed"


class Judged(NamedTuple):
    """A batch, with all that was found of it."""

    model: Model
    results: Results
    tracked: Records
    unusable: Bools
    scores: Records
    decisions: Records
    blame: Blame | None
    pinned_row: int  # episodes that open before it may be learnt


def update_episodes(state: State, judged: Judged, now: int | None) -> State:
    decisions, times, lanes = judged.decisions, judged.results.rows["time"], judged.tracked["lane"]
    turns = decisions["comes_on"] | decisions["goes_off"] | decisions["ends_backlog"]
    for first, end in pairwise(sorted({0, *turns.nonzero()[0].tolist(), len(times)})):
        decision, time = decisions[first], int(times[first])
        late, seq = bool(lanes[first] == BACKLOG_LANE), int(decision["seq"])
        watched, backlog = int(decision["watched"]), state.current.sounding(backlog=True)
        if backlog and (decision["ends_backlog"] or (decision["goes_off"] and late)):
            over = backlog.peak_time if decision["ends_backlog"] else time
            state = close_episode(*end_spell(state, backlog, over, seq, watched, now))
        if decision["goes_off"] and not late and (episode := state.current.sounding()):
            state = end_spell(state, episode, time, seq - 1, watched, now)[0]
            if episode.learnable and not episode.alarm_readings:
                told = _LEARNT.format(episode.id)
                state = logged(state, LogEntry(time, "learn", told, "", (episode.id,)))
        if judged.blame is not None:
            if decision["comes_on"]:
                state = _sound(state, judged, judged.blame, first, now)
            low, high = np.searchsorted(judged.blame.rows, (first, end))
            rows = judged.blame.rows[low:high]
            for lane in (LIVE_LANE, BACKLOG_LANE):
                if old := state.current.sounding(backlog=lane == BACKLOG_LANE):
                    own = (lanes[rows] == lane) & (judged.scores["evidence"][rows] >= 1)
                    if own.any():
                        new = _regraded(old, judged, rows[own])
                        new = _extend(new, judged, judged.blame, low + own.nonzero()[0])
                        state = state if new is old else with_episode(state, new)
        state = _close_rested(state, judged, first, end)
    return state


def _responsible(judged: Judged, blame: Blame, slots: Ints, *, opening: bool) -> tuple[str, ...]:
    sensors, gains = (part[slots] for part in blame.explanation)
    responsible = gains >= 1
    responsible[0, gains[0].argmax()] |= opening
    return tuple(judged.results.sensors[at] for at in dict.fromkeys(sensors[responsible].tolist()))


def _sound(state: State, judged: Judged, blame: Blame, row: int, now: int | None) -> State:
    """The alarm comes on: for a resting episode of the same sensors, or else for a new one."""
    time, decision = int(judged.results.rows["time"][row]), judged.decisions[row]
    late, watched = bool(judged.tracked["lane"][row] == BACKLOG_LANE), int(decision["watched"])
    names = _responsible(judged, blame, np.searchsorted(blame.rows, [row]), opening=True)
    delayed = now is not None and now - time - float(state.live["lag"][0]) > DELAY
    pages_from = now + UPLOAD_GRACE if now is not None and delayed else 0
    learnable = row < judged.pinned_row
    alike = [
        each
        for each in reversed(state.episodes())
        if not (late or each.backlog or set(names).isdisjoint(each.sensors))
    ]
    for each in alike:
        if each.resting and (learnable or not each.learnable):
            pages_from = pages_from if each.past else each.pages_from
            woken = replace(each, last_seq=None, quiet_since=None, last_turn=watched, past=False)
            return with_episode(state, replace(woken, pages_from=pages_from))

    episode = Episode(
        id=state.current.episodes_total + 1, start=time, end=None, peak_time=time,
        peak_distance=0.0, peak_p_value=1.0, peak_level=0.0, contributors=(),
        sensors=names[:_MAX_EPISODE_SENSORS], first_seq=int(decision["seq"]),
        unanswered_since=watched, last_turn=watched, backlog=late, past=late, learnable=learnable,
        pages_from=pages_from,
    )  # fmt: skip
    # What keeps coming back unanswered is a standing change too: a fault if it does so daily,
    # and a way of working, which moves more sensors, if it does so weekly.
    last = next((each for each in alike if each.may_lapse), None)
    lapse = judged.model.summary.lapse_readings
    few = last is not None and len(last.sensors) <= FEW_SENSORS
    if last and watched - last.last_turn <= (lapse / 2 if few else REMEMBERED_FOR * lapse):
        earlier = (*last.recurrence_of, last.id)[-_MAX_RECURRENCES:]
        episode = replace(
            episode,
            unanswered_since=last.unanswered_since,
            graded_at=last.graded_at,
            recurrence_of=earlier,
        )
    resting = [each for each in state.current.open_episodes if each.resting]
    if len(resting) >= MAX_OPEN_EPISODES - 1:
        state = close_episode(state, min(resting, key=lambda each: (each.critical, each.last_turn)))
    opened = (*state.current.open_episodes, episode)
    return with_current(state, episodes_total=episode.id, open_episodes=opened)


def _extend(episode: Episode, judged: Judged, blame: Blame, slots: Ints) -> Episode:
    rows, results = blame.rows[slots], judged.results
    joined = _responsible(judged, blame, slots, opening=False)
    names = tuple(dict.fromkeys((*episode.sensors, *joined)))[:_MAX_EPISODE_SENSORS]
    if names != episode.sensors:
        episode = replace(episode, sensors=names, acknowledged=False)
    row = int(rows[judged.scores["distance"][rows].argmax()])
    distance = float(results.rows["distance"][row])
    if (level := distance / judged.model.summary.alarm_distance) > episode.peak_level:
        own = results.contributions[results.contributions["row"] == row]
        episode = replace(
            episode,
            peak_time=int(results.rows["time"][row]),
            peak_distance=distance,
            peak_p_value=float(results.rows["p_value"][row]),
            peak_level=level,
            contributors=tuple(replace(results, contributions=own).contributors()[row]),
        )
    return episode


def _regraded(episode: Episode, judged: Judged, rows: Ints) -> Episode:
    """One severe reading makes it critical. It eases to a warning if for days it is mostly not
    severe, or is spread over many sensors, as when a plant enters a season it has not seen.

    Each doubling starts those days afresh, so what is still getting worse never lapses.
    """
    scores, decisions = judged.scores[rows], judged.decisions[rows]
    while len(scores):
        severe, share = scores["critical"], decisions["critical_share"]
        doubles = scores["distance"] > 2 * episode.graded_at
        if episode.critical:
            waited = decisions["watched"] - episode.unanswered_since
            turns = (waited >= judged.model.summary.lapse_readings / 2) & (share < _EASES_UNDER)
            turns &= ~doubles & (not (episode.acknowledged or episode.backlog))
        elif episode.eased:
            turns = severe & (doubles | (share > 1 - _EASES_UNDER))
        else:
            turns = severe & scores["few"] if episode.learnable else severe
        if not (turns | doubles).any():
            break
        at = int((turns | doubles).argmax())
        if turns[at] and episode.critical:
            episode = replace(episode, critical=False, eased=True)
        else:
            distance = max(float(scores["distance"][at]), episode.graded_at)
            since = int(decisions["watched"][at])
            episode = replace(episode, unanswered_since=since, graded_at=distance)
            if turns[at]:
                episode = replace(episode, critical=True, acknowledged=False)
        scores, decisions = scores[at + 1 :], decisions[at + 1 :]
    # On the first day a brief one may be how the machine starts up. One that lasts is not learnt.
    lasted = judged.decisions["watched"][rows[-1]] - episode.last_turn >= _BRIEF
    if episode.critical and episode.learnable and lasted:
        episode = replace(episode, learnable=False)
    return episode


def _close_rested(state: State, judged: Judged, first: int, end: int) -> State:
    """An episode closes once its own sensors have been seen healthy for long enough."""
    rest, times = judged.model.tuning.rest_seconds, judged.results.rows["time"][first:end]
    closing = []
    for episode in state.current.open_episodes:
        if episode.quiet_since is None:
            continue
        over = np.abs(times - episode.quiet_since) > rest * SECOND
        if over.any():
            rows, own = (
                judged.tracked[first:end],
                columns_of(episode.sensors, judged.results.sensors),
            )
            quiet = judged.decisions["watched"][first:end] - episode.last_turn
            over &= (quiet * rows["period"] >= rest) & (rows["lane"] == LIVE_LANE)
            over &= ~judged.unusable[first:end, own].any(axis=1)
            if over.any():
                closing.append((int(over.argmax()), episode.id, episode))
    for _, _, episode in sorted(closing):
        state = close_episode(state, episode)
    return state
