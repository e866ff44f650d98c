"""From scores to alarms and admissions, one reading after another."""

from typing import Any

import numpy as np

from tailchain.detection.arrays import Bools, Floats, Ints, Records, kernel
from tailchain.detection.tuning import SMOOTHED, VIEWS
from tailchain.monitor.learning.window import EPISODE_ROWS, coverage, density, priority
from tailchain.monitor.results import Status
from tailchain.monitor.state import DOUBTFUL
from tailchain.monitor.stream.clock import BACKLOG_LANE, LIVE_LANE
from tailchain.monitor.stream.scoring import SMALL_P

_MOST_STRENGTH, _STRENGTH_WEIGHT = 10.0, 0.1
_STILL_SEVERE = 1.5  # times the threshold: enough to keep an episode critical
_CHECK_MEMORY = 20_000
_LONGEST_RUN = 255

DECISION = np.dtype(
    [
        ("seq", "<i8"),
        ("watched", "<i8"),  # before this reading
        ("peaks", "<f4", len(VIEWS)),
        ("critical_share", "<f4"),
        ("stretch", "<u4"),  # the readings in the record's stretch that this one ends, or zero
        ("stretch_alarmed", "?"),
        ("comes_on", "?"),  # its own lane's alarm
        ("goes_off", "?"),  # the same, before this reading
        ("ends_backlog", "?"),
        ("abnormal", "?"),  # its lane's alarm is on
        ("admitted", "?"),
        ("learnt_enough", "?"),  # the time for free learning is over
    ],
    align=True,
)
# What `decide` needs of the settings, the rules and the model.
POLICY = np.dtype(
    [
        ("version", "<i8"),  # 0 with no model
        ("start", "<i8"),
        ("history_rows", "<i8"),
        ("fitted_admitted", "<i8"),
        ("window_rows", "<i8"),
        ("learning_readings", "<i8"),
        ("window_seconds", "<f8"),
        ("learning_seconds", "<f8"),
        ("recent_seconds", "<f8"),
        ("stretch_seconds", "<f8"),
        ("hold", "<f8"),
        ("hold_share", "<f8"),
        ("patience", "<i8"),
        ("drift", "?"),
        ("drift_in_alarm", "?"),
        ("frozen", "?"),
        ("alarms", "u1", 2),  # whether each lane's is on
    ],
    align=True,
)

_SCORED, _WARMING_UP = int(Status.scored), int(Status.warming_up)
_STOPPED, _LATE = int(Status.stopped), int(Status.late)


@kernel
def decide(
    lives: Records, policies: Records, times: Ints, tracked: Records, values: Floats,
    unusable: Bools, scores: Records, results: Records, decisions: Records,
) -> bool:  # fmt: skip
    """Advance `lives[0]`, and fill `results` and `decisions`. False if it was all routine."""
    live, policy = lives[0], policies[0]
    alarms, eventful = policy.alarms, False
    for at in range(len(times)):
        row, score, result, decision = tracked[at], scores[at], results[at], decisions[at]
        lane, judged = row.lane, not np.isnan(score.p_value)

        decision.ends_backlog = row.backlog_over and alarms[BACKLOG_LANE]
        alarms[BACKLOG_LANE] &= not row.backlog_over
        was_on, blind = alarms[lane] > 0, False
        if row.stopped:
            alarms[lane] = False
        elif judged and (was_on or not _is_told(live, lane, alarms[LIVE_LANE], score)):
            blind = was_on and _cannot_tell(live, lane, score, unusable[at])
            alarms[lane] = _weigh(live, policy, lane, score, was_on, blind)
        decision.abnormal = alarms[lane]
        decision.comes_on, decision.goes_off = alarms[lane] > was_on, alarms[lane] < was_on
        _note_blindness(live, row, policy.version > 0 and (blind or not judged))
        small = judged and score.p_value < SMALL_P

        status = _SCORED if policy.version else _WARMING_UP
        status = _LATE if lane == BACKLOG_LANE else _STOPPED if row.stopped else status
        result.time, result.status = times[at], status
        result.model_version = policy.version * judged
        result.distance, result.p_value = score.distance, score.p_value
        result.in_chain, result.unfamiliar = score.in_chain, score.unfamiliar
        result.alarm = alarms[LIVE_LANE]
        result.drift = policy.drift or (policy.drift_in_alarm and alarms[LIVE_LANE])

        live.readings += 1
        live.scored += judged
        live.small_p += small
        live.unchained += score.in_chain == 0
        decision.seq, decision.watched, decision.stretch = live.seq, live.watched, 0
        decision.admitted, decision.learnt_enough = False, False
        if lane == LIVE_LANE:
            live.time, live.status, live.period = times[at], status, row.period
            live.distance, live.p_value = score.distance, score.p_value
            live.in_chain, live.unfamiliar = score.in_chain, score.unfamiliar
            live.watched += judged
            live.spell = live.spell + 1 if decision.abnormal else 0
            if judged and decision.abnormal and not blind:
                weight = min(row.period / policy.stretch_seconds, 1.0)
                live.critical_share += weight * (
                    (score.few and score.severity >= _STILL_SEVERE) - live.critical_share
                )
            decision.critical_share = live.critical_share
            if judged and not decision.abnormal:
                live.checked += 1 - live.checked / _CHECK_MEMORY
                live.checked_small += small - live.checked_small / _CHECK_MEMORY
            usable = False
            for sensor in range(values.shape[1]):
                usable |= not np.isnan(values[at, sensor])
            if usable and not row.stopped and not policy.frozen:
                live.running_seconds += row.elapsed
                if live.running_seconds >= 0:
                    if judged:
                        _extend_stretch(live, policy, row.period, score, decision)
                    _offer(live, policy, row.period, decision)
        eventful |= decision.abnormal or decision.goes_off or decision.ends_backlog
        eventful |= decision.learnt_enough or decision.stretch > 0
    return eventful


@kernel
def _note_blindness(live: Any, row: Any, blind: bool) -> None:
    if row.lane == BACKLOG_LANE:
        live.late_run = min(live.late_run + 1, _LONGEST_RUN)
        return
    live.late_run = 0
    live.unjudged = min(live.unjudged + 1, _LONGEST_RUN) if blind and not row.stopped else 0
    live.doubt = min(max(int(live.doubt) + row.doubt, 0), 2 * DOUBTFUL) if row.stopped else 0


@kernel
def _bit(sensor: int) -> int:
    return 1 << (sensor % 32) if sensor >= 0 else 0


@kernel
def _is_told(live: Any, lane: int, live_alarm: bool, score: Any) -> bool:
    """Whether a late reading shows only the fault that the live alarm is already on for."""
    return bool(lane == BACKLOG_LANE and live_alarm and live.held_by & _bit(int(score.blamed)))


@kernel
def _cannot_tell(live: Any, lane: int, score: Any, unusable: Bools) -> bool:
    """Whether the sensor or the view that held a lane's alarm on is out of action."""
    if live.lasting[lane] and np.isnan(score.distances[SMOOTHED]):
        return True
    return bool(0 <= live.blamed[lane] < len(unusable) and unusable[live.blamed[lane]])


@kernel
def _weigh(live: Any, policy: Any, lane: int, score: Any, was_on: bool, blind: bool) -> bool:
    """Whether a lane's alarm is on. It goes off only on evidence from the sensor that held it."""
    strength, capped = float(live.strength[lane]), min(score.evidence, _MOST_STRENGTH)
    if score.evidence >= (min(policy.hold + policy.hold_share * strength, 1.0) if was_on else 1.0):
        live.strength[lane] = (
            strength + _STRENGTH_WEIGHT * (capped - strength) if was_on else capped
        )
        live.quiet[lane] = 0
        if not blind:
            live.blamed[lane] = score.blamed
            if lane == LIVE_LANE:
                live.held_by = (live.held_by if was_on else 0) | _bit(int(score.blamed))
            live.lasting[lane] = score["view"] == SMOOTHED and score.severity < 1
        return True
    if was_on and not blind:
        live.quiet[lane] += 1
    return bool(was_on and live.quiet[lane] <= policy.patience)


@kernel
def _extend_stretch(live: Any, policy: Any, period: float, score: Any, decision: Any) -> None:
    live.stretch += 1
    live.stretch_alarmed |= decision.abnormal
    over = (live.stretch + 0.5) * period >= policy.stretch_seconds
    for view in range(len(live.peaks)):
        decision.peaks[view] = peak = np.fmax(live.peaks[view], score.distances[view])
        live.peaks[view] = 0.0 if over else peak
    if over:
        decision.stretch, decision.stretch_alarmed = live.stretch, live.stretch_alarmed
        live.stretch, live.stretch_alarmed = 0, False


@kernel
def _offer(live: Any, policy: Any, period: float, decision: Any) -> None:
    """Offer a reading to the window."""
    taken, rows = live.seq + 1 - policy.start, policy.window_rows
    covered = coverage(taken, period, rows, policy.window_seconds, policy.history_rows)
    rate = density(0.0, covered, period, rows, policy.recent_seconds)
    if decision.abnormal:
        rate = max(rate, EPISODE_ROWS / live.spell)
    # With no worker to thin the window, it must still stay bounded.
    waiting = (live.admitted - policy.fitted_admitted) & 0xFFFFFFFF
    room = waiting < 4 * rows or not policy.version
    # A finished stretch travels with a row.
    decision.admitted = room and (priority(live.seq) < rate or decision.stretch > 0)
    decision.learnt_enough = (
        live.running_seconds >= policy.learning_seconds and taken >= policy.learning_readings
    )
    live.admitted += decision.admitted
    live.seq += 1
