"""One batch of readings through the monitor. Splitting a batch anywhere gives the same results."""

from dataclasses import replace

import numpy as np

from tailchain.detection.arrays import Floats, Ints, Records, kernel
from tailchain.detection.tuning import TUNING, Tuning
from tailchain.monitor.learning.model import Model
from tailchain.monitor.learning.standing import take_in
from tailchain.monitor.learning.window import EPISODE, NO_RECORD, NORMAL, Window, take, with_hours
from tailchain.monitor.readings import Readings
from tailchain.monitor.results import CONTRIBUTION, RESULT, Results
from tailchain.monitor.settings import AssetSettings
from tailchain.monitor.state import Current, State
from tailchain.monitor.stream.arrival import arrive, note_arrival
from tailchain.monitor.stream.blame import blame
from tailchain.monitor.stream.clock import LIVE_LANE
from tailchain.monitor.stream.decide import DECISION, POLICY, decide
from tailchain.monitor.stream.episode_updates import Judged, update_episodes
from tailchain.monitor.stream.false_stops import doubt_stops
from tailchain.monitor.stream.residuals import finished_stretches
from tailchain.monitor.stream.scoring import UNSCORED, score
from tailchain.monitor.stream.tracking import (
    MISSING_AFTER,
    catch_up,
    copy_records,
    is_held,
    track,
    with_sensors,
)
from tailchain.monitor.transitions import serves, with_current
from tailchain.monitor.trends.tally import tally

__all__ = ["catch_up", "step"]

_NO_CONTRIBUTIONS = np.empty(0, CONTRIBUTION)
_NOTHING_UNUSABLE = np.empty((0, 0), np.bool_)
_NO_COLUMNS, _NO_LIMITS = np.empty(0, np.int64), np.empty(0)
_LEARNING_WARM_UPS = 3  # slow assets learn freely for at least this many warm-ups
_MISSING, _STUCK = 1, 2


def step(
    model: Model | None, state: State, readings: Readings, settings: AssetSettings,
    now: int | None = None, tuning: Tuning = TUNING,
) -> tuple[Results, State, Window | None]:  # fmt: skip
    """Gives the results, the new state and the rows to add to the window.

    `now` is when the readings arrived. It tells a backlog from a wrong clock.
    """
    state = with_sensors(state, readings.sensors)
    count, times = len(readings), np.array(readings.times, np.int64)
    if model is not None and not serves(model.summary, state.current):
        model = None
    live, clock, trends = map(copy_records, (state.live, state.clock, state.trends))
    state = State(live, clock, trends, state.averages, state.current, state.archive)
    if model is not None and count and live["model_version"][0] != model.summary.version:
        state = take_in(state, model.summary)
    current = state.current

    arrival = arrive(live, clock, times, now)
    tracked = track(clock, trends, current.sensors, readings, settings, tuning, arrival)
    scored = found = None
    if model is None:
        scores, unusable = UNSCORED.repeat(count), _NOTHING_UNUSABLE
        state = _note_trouble(state, settings, _NO_COLUMNS, _NO_LIMITS, _NO_LIMITS)
        if state.averages.size:  # They were of a model that no longer serves.
            state = replace(state, averages=State().averages)
    else:
        scored = score(model, state, tracked)
        scores, unusable, live["transit"] = scored.rows, scored.unusable, scored.transit
        if settings.running_rule and tracked.rows["doubt"].any():
            watched = tracked.values[:, scored.columns]
            doubt_stops(model, settings.running_rule, tracked.rows, watched)
        found = blame(model, scored, current, tracked.values)
        state = _note_trouble(state, settings, scored.columns, model.stuck_after, model.codes)
    rows, decisions = np.empty(count, RESULT), np.empty(count, DECISION)
    policy = _policy(model, current, settings, tuning)
    eventful = decide(
        live, policy, times, tracked.rows, tracked.values, unusable, scores, rows, decisions
    )
    hours = tally(clock, trends, times, tracked.rows, tracked.values, decisions["seq"])
    if now is not None and (tracked.rows["lane"] == LIVE_LANE).any():
        state = note_arrival(state, arrival)
    results = Results(rows, found.contributions if found else _NO_CONTRIBUTIONS, current.sensors)
    record = NO_RECORD
    if scored is not None and (eventful or scored.residuals.levels.size):
        live["residual_level"] = scored.residuals.last_level
        averages, record = finished_stretches(scored.residuals, scored.columns, decisions)
        state = replace(state, averages=averages)
    if not (eventful or current.open_episodes):
        return results, state, with_hours(None, hours)

    pinned_row = 0
    if not current.rules.baseline:
        enough = decisions["learnt_enough"]
        pinned_row = int(enough.argmax()) if enough.any() else count
        if pinned_row < count:
            span = (current.rules.start, int(decisions["seq"][pinned_row]))
            state = with_current(state, rules=replace(current.rules, baseline=(span,)))
    if (
        model is not None
        and count
        and (current.open_episodes or np.count_nonzero(decisions["abnormal"]))
    ):
        judged = Judged(
            model, results, tracked.rows, unusable, scores, decisions, found, pinned_row
        )
        state = update_episodes(state, judged, now)
    admitted = decisions["admitted"].nonzero()[0]
    if not len(admitted):
        return results, state, with_hours(None, hours)
    origins = np.where(decisions["abnormal"][admitted], EPISODE, NORMAL)
    window = take(tracked, times, admitted, decisions["seq"][admitted], origins)
    if scored is not None:  # so that a stuck value is not learnt
        window.values[unusable[admitted]] = np.nan
    return results, state, replace(window, record=record, hours=hours)


def _policy(
    model: Model | None, current: Current, settings: AssetSettings, tuning: Tuning
) -> Records:
    summary, rules = model and model.summary, current.rules
    policy = (
        summary.version if summary else 0,
        rules.start,
        rules.history_rows,
        summary.admitted if summary else 0,
        settings.window_rows,
        _LEARNING_WARM_UPS * settings.warm_up_readings,
        settings.window_seconds,
        np.inf if rules.baseline else settings.learning_seconds,
        tuning.recent_seconds,
        tuning.stretch_seconds,
        tuning.hold,
        tuning.hold_share,
        tuning.patience,
        bool(summary and summary.drift),
        bool(summary and summary.drift_in_alarm),
        bool(summary and settings.frozen),
        (current.sounding() is not None, current.sounding(backlog=True) is not None),
    )
    return np.array([policy], POLICY)


def _note_trouble(
    state: State, settings: AssetSettings, columns: Ints, limits: Floats, codes: Floats
) -> State:
    current = state.current
    kinds = np.zeros(len(current.sensors), np.int8)
    if not _find_trouble(state.trends, columns, limits, codes, kinds) and not (
        current.missing or current.stuck
    ):
        return state
    troubled = [(name, kind) for name, kind in zip(current.sensors, kinds, strict=True) if kind]
    missing, stuck = (
        tuple(name for name, kind in troubled if kind == wanted and name not in settings.ignore)
        for wanted in (_MISSING, _STUCK)
    )
    if (missing, stuck) == (current.missing, current.stuck):
        return state
    return with_current(state, missing=missing, stuck=stuck)


@kernel
def _find_trouble(
    trends: Records, columns: Ints, stuck_after: Floats, codes: Floats, kinds: Ints
) -> bool:
    found = False
    for at in range(len(columns)):
        trend = trends[LIVE_LANE, columns[at]]
        if trend.repeats >= stuck_after[at] and not trend.leapt:
            kinds[columns[at]], found = _STUCK, True
        if trend.last == codes[at] and trend.repeats + 1 >= MISSING_AFTER:
            kinds[columns[at]], found = _MISSING, True
    for sensor in range(len(kinds)):
        trend = trends[LIVE_LANE, sensor]
        if trend.absent >= MISSING_AFTER and trend.seen and not is_held(trend):
            kinds[sensor], found = _MISSING, True
    return found
