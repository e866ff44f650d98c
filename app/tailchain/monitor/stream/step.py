"""One batch of readings through the monitor. Splitting a batch anywhere gives the same results."""

from dataclasses import replace

import numpy as np

from tailchain.detection.arrays import Floats, Ints, Records, kernel
from tailchain.detection.views.explain import Explanation
from tailchain.monitor.learning.model import Model
from tailchain.monitor.learning.window import EPISODE, NORMAL, Window, take
from tailchain.monitor.readings import Readings
from tailchain.monitor.results import CONTRIBUTION, MAX_CONTRIBUTORS, RESULT, Results
from tailchain.monitor.settings import AssetSettings
from tailchain.monitor.state import Current, State
from tailchain.monitor.stream.clock import LIVE_LANE
from tailchain.monitor.stream.decide import DECISION, POLICY, decide
from tailchain.monitor.stream.episode_updates import Judged, update_episodes
from tailchain.monitor.stream.scoring import SCORE, explain_rows, score
from tailchain.monitor.stream.tracking import (
    MISSING_AFTER,
    catch_up,
    copy_records,
    track,
    with_sensors,
)
from tailchain.monitor.transitions import serves, with_current

__all__ = ["catch_up", "step"]

_NO_CONTRIBUTIONS = np.empty(0, CONTRIBUTION)
_UNSCORED = np.array([(np.nan, np.nan, np.nan, np.nan, np.nan, False, False, -1, False)], SCORE)
_NO_COLUMNS, _NO_LIMITS = np.empty(0, np.int64), np.empty(0)
_LEARNING_WARM_UPS = 3  # slow assets learn freely for at least this many warm-ups
_MISSING, _STUCK = 1, 2


def step(
    model: Model | None, state: State, readings: Readings, settings: AssetSettings,
    now: int | None = None,
) -> tuple[Results, State, Window | None]:  # fmt: skip
    """Gives the results, the new state and the rows to add to the window.

    `now` is when the readings arrived. It only tells a backlog's episodes from live ones.
    """
    state = with_sensors(state, readings.sensors)
    current, count = state.current, len(readings)
    if model is not None and not serves(model.summary, current):
        model = None
    live, clock = copy_records(state.live), copy_records(state.clock)
    trends = copy_records(state.trends)
    state = State(live, clock, trends, current, state.ledger)

    tracked = track(clock, trends, current.sensors, readings, settings)
    scored = None if model is None else score(model, tracked, current.sensors)
    scores = _UNSCORED.repeat(count) if scored is None else scored.rows
    rows, decisions = np.empty(count, RESULT), np.empty(count, DECISION)
    times = np.array(readings.times, np.int64)
    policy = _policy(model, current, settings)
    eventful = decide(live, policy, times, tracked.rows, tracked.values, scores, rows, decisions)
    results = Results(rows, _NO_CONTRIBUTIONS, current.sensors)
    if model is None or scored is None:
        state = _note_trouble(state, settings, _NO_COLUMNS, _NO_LIMITS)
    else:
        state = _note_trouble(state, settings, scored.columns, model.stuck_after)
    if not eventful:
        return results, state, None

    pinned_row = 0
    if not current.rules.baseline:
        enough = decisions["learnt_enough"]
        pinned_row = int(enough.argmax()) if enough.any() else count
        if pinned_row < count:
            span = (current.rules.start, int(decisions["seq"][pinned_row]))
            state = with_current(state, rules=replace(current.rules, baseline=(span,)))
    explained, abnormal = decisions["explained"], decisions["abnormal"]
    was_open = current.episode or current.backlog_episode
    if model is not None and scored is not None and (was_open or explained.any()):
        unusual, explanation = explain_rows(model, scored, explained)
        contributions = _contributions(unusual, explanation, tracked.values)
        results = Results(rows, contributions, current.sensors)
        if was_open or abnormal.any():
            judged = Judged(results, tracked.rows["lane"], scores, decisions, unusual, explanation)
            state = update_episodes(state, judged, pinned_row, now)
    admitted = decisions["admitted"].nonzero()[0]
    if not len(admitted):
        return results, state, None
    origins = np.where(abnormal[admitted], EPISODE, NORMAL)
    return results, state, take(tracked, times, admitted, decisions["seq"][admitted], origins)


def _policy(model: Model | None, current: Current, settings: AssetSettings) -> Records:
    summary, rules = model and model.summary, current.rules
    policy = (
        summary.version if summary else 0,
        rules.start,
        rules.history_rows,
        current.episode.first_seq if current.episode else 0,
        summary.admitted if summary else 0,
        settings.window_rows,
        _LEARNING_WARM_UPS * settings.warm_up_readings,
        settings.window_seconds,
        np.inf if rules.baseline else settings.learning_seconds,
        bool(summary and summary.drift),
        bool(summary and (current.frozen or settings.frozen)),
        bool(summary and summary.revision < current.quiet_until_revision),
    )
    return np.array([policy], POLICY)


def _contributions(rows: Ints, explanation: Explanation, values: Floats) -> Records:
    order = np.argsort(-explanation.gains, axis=1, kind="stable")[:, :MAX_CONTRIBUTORS]
    slots, ranks = np.nonzero(np.take_along_axis(explanation.sensors, order, axis=1) >= 0)
    picks = order[slots, ranks]
    found = np.empty(len(slots), CONTRIBUTION)
    found["row"], found["sensor"] = rows[slots], explanation.sensors[slots, picks]
    found["share"] = explanation.shares()[slots, picks]
    found["value"] = values[found["row"], found["sensor"]]
    found["expected"] = explanation.expected[slots, picks]
    return found


def _note_trouble(state: State, settings: AssetSettings, columns: Ints, limits: Floats) -> State:
    current = state.current
    kinds = np.zeros(len(current.sensors), np.int8)
    if not _find_trouble(state.trends, columns, limits, kinds) and not (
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
def _find_trouble(trends: Records, columns: Ints, stuck_after: Floats, kinds: Ints) -> bool:
    found = False
    for at in range(len(columns)):
        if trends[LIVE_LANE, columns[at]].repeats >= stuck_after[at]:
            kinds[columns[at]], found = _STUCK, True
    for sensor in range(len(kinds)):
        if trends[LIVE_LANE, sensor].absent >= MISSING_AFTER and trends[LIVE_LANE, sensor].seen:
            kinds[sensor], found = _MISSING, True
    return found
