"""One batch of readings through the monitor. Splitting a batch anywhere gives the same results."""

from dataclasses import replace

import numpy as np

from tailchain.detection.arrays import Bools, Floats, Ints, Records, kernel
from tailchain.detection.tuning import TUNING, Tuning
from tailchain.monitor.learning.model import Model
from tailchain.monitor.learning.standing import take_in
from tailchain.monitor.learning.window import EPISODE, NO_RECORD, NORMAL, Window, take, with_hours
from tailchain.monitor.readings import Readings
from tailchain.monitor.results import CONTRIBUTION, Results
from tailchain.monitor.settings import AssetSettings
from tailchain.monitor.state import Current, State
from tailchain.monitor.stream.arrival import arrive, note_arrival, with_uploads_as_present
from tailchain.monitor.stream.blame import Blame, blame
from tailchain.monitor.stream.clock import LIVE_LANE
from tailchain.monitor.stream.decide import POLICY, decide
from tailchain.monitor.stream.episode_updates import Judged, update_episodes
from tailchain.monitor.stream.false_stops import doubt_stops
from tailchain.monitor.stream.residuals import Residuals, finished_stretches
from tailchain.monitor.stream.scoring import NO_GAUGES, Scorer
from tailchain.monitor.stream.sheet import Sheet, Widths
from tailchain.monitor.stream.tracking import (
    Course,
    catch_up,
    copy_records,
    fill_tracked,
    verdicts,
    with_sensors,
)
from tailchain.monitor.stream.trouble import OldTrouble, find_trouble, with_trouble
from tailchain.monitor.transitions import serves, with_current
from tailchain.monitor.trends.tally import add_to_hours, finished_hours

__all__ = ["Stepper", "catch_up", "step"]

_NO_CONTRIBUTIONS = np.empty(0, CONTRIBUTION)
_LEARNING_WARM_UPS = 3  # slow assets learn freely for at least this many warm-ups

Stepped = tuple[Results, State, Window | None]


def step(
    model: Model | None, state: State, readings: Readings, settings: AssetSettings,
    now: int | None = None, tuning: Tuning = TUNING,
) -> Stepped:  # fmt: skip
    """Gives the results, the new state and the rows to add to the window.

    `now` is when the readings arrived. It tells a backlog from a wrong clock.
    """
    return Stepper(tuning).step(model, state, readings, settings, now)


class Stepper:
    """The same, for one who steps an asset again and again: it keeps its plan while that holds."""

    __slots__ = ("_plan", "_tuning")

    def __init__(self, tuning: Tuning = TUNING) -> None:
        self._tuning = tuning
        self._plan: _Plan | None = None

    def step(
        self, model: Model | None, state: State, readings: Readings, settings: AssetSettings,
        now: int | None = None,
    ) -> Stepped:  # fmt: skip
        plan, count = self._plan, len(readings.times)
        if model is not None and not serves(model.summary, state.current):
            model = None
        if not (plan and plan.holds(model, state, readings.sensors, settings)):
            state, plan = with_sensors(state, readings.sensors), None
        state = State(
            copy_records(state.live), copy_records(state.clock), copy_records(state.trackers),
            state.averages, state.current, state.archive,
        )  # fmt: skip
        if model is not None and count and state.live["model_version"][0] != model.summary.version:
            state, plan = take_in(state, model.summary), None
        if plan is None:
            plan = self._plan = _Plan(
                model, state.current, readings.sensors, settings, self._tuning
            )
        sheet = Sheet.borrow(count, plan.widths)
        stepped = _step(plan, sheet, state, readings, now)
        sheet.give_back()
        return stepped


class _Plan:
    """All that a step works out before it looks at a value."""

    def __init__(
        self, model: Model | None, current: Current, sent: tuple[str, ...], settings: AssetSettings,
        tuning: Tuning,
    ) -> None:  # fmt: skip
        self.model, self.current, self.sent, self.settings = model, current, sent, settings
        self.course = Course.of(current.sensors, sent, settings, tuning)
        self.policy = _policy(model, current, settings, tuning)
        self.scorer = None if model is None else Scorer(model, current.sensors)
        self.gauges = self.scorer.gauges if self.scorer else NO_GAUGES
        k = model.detector.k if model else 0
        self.widths = Widths(len(sent), len(current.sensors), len(self.gauges), k)

    def holds(
        self, model: Model | None, state: State, sent: tuple[str, ...], settings: AssetSettings
    ) -> bool:
        same = model is self.model and state.current is self.current and settings is self.settings
        return same and sent == self.sent and state.trackers.shape[1] == self.widths.sensors


def _step(plan: _Plan, sheet: Sheet, state: State, readings: Readings, now: int | None) -> Stepped:
    """The state's live part, clock and trackers are the step's own, and change in place."""
    model, current, settings = plan.model, plan.current, plan.settings
    live, tracked, scored = state.live, sheet.tracked, sheet.scored
    sheet.times[:], sheet.given[:] = readings.times, readings.values
    old_trouble = OldTrouble.of(state, model)
    _begin(
        live, state.clock, sheet.arrival, now or 0, now is not None, state.trackers, sheet.times,
        sheet.given, verdicts(readings, settings), *(plan.course + tracked),
    )  # fmt: skip
    found = None
    if model is None or plan.scorer is None:
        scored.clear()
        if state.averages.size:  # They were of a model that no longer serves.
            state = replace(state, averages=State().averages)
    else:
        plan.scorer.score(state, tracked, scored)
        if settings.running_rule and tracked.rows["doubt"].any():
            watched = tracked.values[:, scored.columns]
            doubt_stops(model, settings.running_rule, tracked.rows, watched)
        if scored.any_unusual:
            found = blame(model, scored, current, tracked.values)
    eventful, troubled, clock_stepped, lags, admitted, finished = _conclude(
        live, state.clock, state.trackers, plan.gauges, plan.policy, sheet.policy, sheet.arrival,
        sheet.times, tracked.rows, tracked.values, scored.unusable, scored.rows, sheet.results,
        sheet.decisions, sheet.troubles, sheet.admitted,
    )  # fmt: skip
    contributions = found.contributions if found else _NO_CONTRIBUTIONS
    results = Results(copy_records(sheet.results), contributions, current.sensors)
    if old_trouble:
        old_trouble.mark(tracked, scored.unusable, sheet.troubles)
    if troubled or current.missing or current.stuck:
        state = with_trouble(state, settings, sheet.troubles)
    if clock_stepped:
        state = with_current(state, clock_stepped_at=now)
    if lags:
        state = with_uploads_as_present(state)
    record = NO_RECORD
    if model is not None and (eventful or scored.residuals):
        residuals = scored.residuals or Residuals.at_rest(state)
        averages, record = finished_stretches(residuals, scored.columns, sheet.decisions)
        if averages is not state.averages:
            state = replace(state, averages=averages)
    if eventful or current.open_episodes:
        state = _with_events(plan, sheet, state, results, found, now)
    window = None
    if admitted:
        rows, seqs = sheet.admitted_rows[:admitted], sheet.admitted_seqs[:admitted].copy()
        window = take(tracked, sheet.times, rows, seqs, sheet.origins[:admitted])
        if old_trouble or not scored.complete:  # so that a stuck value is not learnt
            window.values[scored.unusable[rows]] = np.nan
        if record is not NO_RECORD:
            window = replace(window, record=record)
    if finished is not None:
        window = with_hours(window, finished_hours(finished, sheet.decisions["seq"]))
    return results, state, window


def _with_events(
    plan: _Plan, sheet: Sheet, state: State, results: Results, found: Blame | None, now: int | None
) -> State:
    """Pin the baseline once enough is learnt, and bring the episodes up to date."""
    current, decisions, scored, pinned_row = plan.current, sheet.decisions, sheet.scored, 0
    if not current.rules.baseline:
        enough = decisions["learnt_enough"]
        pinned_row = int(enough.argmax()) if enough.any() else len(results)
        if pinned_row < len(results):
            span = (current.rules.start, int(decisions["seq"][pinned_row]))
            state = with_current(state, rules=replace(current.rules, baseline=(span,)))
    if plan.model and len(results) and (current.open_episodes or decisions["abnormal"].any()):
        judged = Judged(
            plan.model, results, sheet.tracked.rows, scored.unusable, scored.rows, decisions, found,
            pinned_row,
        )  # fmt: skip
        state = update_episodes(state, judged, now)
    return state


@kernel
def _begin(
    lives: Records, clocks: Records, arrivals: Records, now: int, now_known: bool,
    trackers: Records, times: Ints, given: Floats, running: Floats, columns: Ints, gates: Ints,
    settling: float, smoothing: float, jump: float, rows: Records, values: Floats, smoothed: Floats,
    rates: Floats, held: Bools, repeats: Ints,
) -> None:  # fmt: skip
    """All before scoring, in one call, since a call costs as much as any part of it."""
    arrive(lives[0], clocks[0], times, now, now_known, arrivals[0])
    fill_tracked(
        clocks, arrivals, trackers, times, given, running, columns, gates, settling, smoothing,
        jump, rows, values, smoothed, rates, held, repeats,
    )  # fmt: skip


@kernel
def _conclude(
    lives: Records, clocks: Records, trackers: Records, gauges: Records, planned: Records,
    policies: Records, arrivals: Records, times: Ints, tracked: Records, values: Floats,
    unusable: Bools, scores: Records, results: Records, decisions: Records, troubles: Ints,
    admitted: Ints,
) -> tuple[bool, bool, bool, bool, int, Floats | None]:  # fmt: skip
    """All after scoring. It gives what is left for Python to do."""
    policies[0] = planned[0]  # which `decide` changes
    troubled = find_trouble(trackers, gauges, troubles)
    eventful = decide(lives, policies, times, tracked, values, unusable, scores, results, decisions)
    heard, count = False, 0
    for row in range(len(times)):
        heard |= arrivals[0].known and tracked[row].lane == LIVE_LANE
        if decisions[row].admitted:
            admitted[0, count], admitted[1, count] = row, decisions[row].seq
            admitted[2, count] = EPISODE if decisions[row].abnormal else NORMAL
            count += 1
    lags = heard and note_arrival(lives[0], arrivals[0])
    hours = add_to_hours(clocks, trackers, times, tracked, values)
    finished = hours if len(hours) else None  # Even an empty array is slow to hand back.
    return eventful, troubled, heard and arrivals[0].stepped, lags, count, finished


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
