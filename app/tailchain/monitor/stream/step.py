"""One batch of readings through the monitor. Splitting a batch anywhere gives the same results."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from tailchain.detection.tuning import TUNING, Tuning
from tailchain.monitor.learning.model import Model
from tailchain.monitor.learning.standing import take_in
from tailchain.monitor.learning.window import NO_RECORD, Record, Window, take, with_hours
from tailchain.monitor.readings import Readings
from tailchain.monitor.results import CONTRIBUTION, Results
from tailchain.monitor.settings import AssetSettings
from tailchain.monitor.state import State
from tailchain.monitor.stream import stages
from tailchain.monitor.stream.arrival import with_uploads_as_present
from tailchain.monitor.stream.blame import Blame, blame
from tailchain.monitor.stream.episode_updates import Judged, update_episodes
from tailchain.monitor.stream.false_stops import doubt_stops
from tailchain.monitor.stream.plan import Plan
from tailchain.monitor.stream.residuals import Residuals, finished_stretches
from tailchain.monitor.stream.scoring import Findings, Scorer
from tailchain.monitor.stream.sheet import Sheet
from tailchain.monitor.stream.tracking import catch_up, copy_records, with_sensors
from tailchain.monitor.stream.trouble import OldTrouble, with_trouble
from tailchain.monitor.transitions import serves, with_current
from tailchain.monitor.trends.tally import finished_hours

__all__ = ["Step", "Stepper", "catch_up", "step", "together"]

_NO_CONTRIBUTIONS = np.empty(0, CONTRIBUTION)

Stepped = tuple[Results, State, Window | None]


def step(
    model: Model | None, state: State, readings: Readings, settings: AssetSettings,
    now: int | None = None, tuning: Tuning = TUNING,
) -> Stepped:  # fmt: skip
    """Gives the results, the new state and the rows to add to the window.

    `now` is when the readings arrived. It tells a backlog from a wrong clock.
    """
    return Stepper(tuning).begin(model, state, readings, settings, now).finish()


def together(steps: Sequence[Step]) -> Callable[[], None]:
    """Most of the work of some steps that have begun, as one call that any thread can make."""
    entries = stages.first_entry(*steps[0].entry)
    for each in steps[1:]:
        stages.add_entry(entries, *each.entry)
    for at, each in enumerate(steps):
        each.place = entries, at, at + 1
    return partial(stages.advance, entries, 0, len(steps))


class Stepper:
    """For one who steps an asset again and again: it keeps its plan while that holds."""

    __slots__ = ("_plan", "_tuning")

    def __init__(self, tuning: Tuning = TUNING) -> None:
        self._tuning = tuning
        self._plan: Plan | None = None

    def begin(
        self, model: Model | None, state: State, readings: Readings, settings: AssetSettings,
        now: int | None = None,
    ) -> Step:  # fmt: skip
        plan = self._plan
        if model is not None and not serves(model.summary, state.current):
            model = None
        if not (plan and plan.holds(model, state, readings.sensors, settings)):
            state, plan = with_sensors(state, readings.sensors), None
        state = State(
            copy_records(state.live), copy_records(state.clock), copy_records(state.trackers),
            state.averages, state.current, state.archive,
        )  # fmt: skip
        if model and len(readings) and state.live["model_version"].item() != model.summary.version:
            state, plan = take_in(state, model.summary), None
        if plan is None:
            plan = self._plan = Plan(model, state.current, readings.sensors, settings, self._tuning)
        return Step(plan, state, readings, now)


class Step:
    """Its state's live part, clock and trackers are its own, and change in place."""

    __slots__ = (
        *("_blame", "_findings", "_now", "_old_trouble", "_plan", "_sheet", "_state"),
        *("entry", "place"),
    )

    def __init__(self, plan: Plan, state: State, readings: Readings, now: int | None) -> None:
        self._plan, self._state, self._now = plan, state, now
        self._sheet = sheet = Sheet.borrow(len(readings.times), plan.widths)
        arrays = sheet.arrays
        arrays.times[:], arrays.given[:] = readings.times, readings.values
        if rule := plan.settings.running_rule:
            arrays.running[:] = rule.judge(readings)
        self._old_trouble = OldTrouble.of(state, plan.model)
        self._findings: Findings | None = None
        self._blame: Blame | None = None
        self.entry = (
            plan.layout, sheet.box, state.live, state.clock, state.trackers, now or 0,
            now is not None,
        )  # fmt: skip
        self.place: tuple[stages.Entries, int, int] | None = None

    def finish(self) -> Stepped:
        if self.place is None:
            together([self])()
        progress, scorer = self._sheet.arrays.progress, self._plan.scorer
        while (reached := progress.item())[0] != stages.CONCLUDED:
            assert scorer is not None and self.place is not None  # noqa: PT018
            self._assist(scorer, *reached[:3])
            stages.advance(*self.place)
        stepped = self._outcome(*reached[3:], complete=reached[1])
        self._sheet.give_back()
        return stepped

    def _assist(self, scorer: Scorer, stage: int, complete: bool, stirred: bool) -> None:
        """Do what the kernel has stopped for."""
        arrays, model = self._sheet.arrays, scorer.model
        tracked, scored = arrays.tracked, arrays.scored
        if stage == stages.TRACKED:
            return scorer.interpret(tracked, scored)
        if stage == stages.MEASURED:
            findings, unusual = scorer.combine(self._state, tracked, scored, complete, stirred)
            arrays.progress["stage"] = stages.SCORED
        else:
            findings, unusual = Findings([scorer.whole(scored)], None), True
        self._findings, rule = findings, self._plan.settings.running_rule
        if rule and tracked.rows["doubt"].any():
            doubt_stops(model, rule, tracked.rows, tracked.values[:, scorer.columns])
        if unusual:
            self._blame = blame(scorer, scored, findings, self._plan.current, tracked.values)

    def _outcome(
        self, eventful: bool, troubled: bool, clock_stepped: bool, lags: bool, admitted: int,
        hours: int, *, complete: bool,
    ) -> Stepped:  # fmt: skip
        plan, arrays, state = self._plan, self._sheet.arrays, self._state
        current, record = plan.current, NO_RECORD
        contributions = self._blame.contributions if self._blame else _NO_CONTRIBUTIONS
        results = Results(copy_records(arrays.results), contributions, current.sensors)
        if self._old_trouble:
            self._old_trouble.mark(arrays.tracked, arrays.scored.unusable, arrays.troubles)
        if troubled or current.missing or current.stuck:
            state = with_trouble(state, plan.settings, arrays.troubles)
        if clock_stepped:
            state = with_current(state, clock_stepped_at=self._now)
        if lags:
            state = with_uploads_as_present(state)
        if plan.scorer is None:
            if state.averages.size:  # They were of a model that no longer serves.
                state = replace(state, averages=State().averages)
        elif eventful or self._findings:
            state, record = self._with_peaks(state, plan.scorer)
        if eventful or current.open_episodes:
            state = self._with_events(state, results)
        window = self._admitted(admitted, complete, record) if admitted else None
        if hours:
            finished = finished_hours(arrays.hours[:hours], arrays.decisions["seq"])
            window = with_hours(window, finished)
        return results, state, window

    def _with_peaks(self, state: State, scorer: Scorer) -> tuple[State, Record]:
        residuals = (self._findings and self._findings.residuals) or Residuals.at_rest(state)
        decisions = self._sheet.arrays.decisions
        averages, record = finished_stretches(residuals, scorer.columns, decisions)
        return state if averages is state.averages else replace(state, averages=averages), record

    def _with_events(self, state: State, results: Results) -> State:
        """Pin the baseline once enough is learnt, and bring the episodes up to date."""
        model, current, arrays = self._plan.model, self._plan.current, self._sheet.arrays
        decisions, scored, pinned_row = arrays.decisions, arrays.scored, 0
        if not current.rules.baseline:
            enough = decisions["learnt_enough"]
            pinned_row = int(enough.argmax()) if enough.any() else len(results)
            if pinned_row < len(results):
                span = (current.rules.start, int(decisions["seq"][pinned_row]))
                state = with_current(state, rules=replace(current.rules, baseline=(span,)))
        if model and len(results) and (current.open_episodes or decisions["abnormal"].any()):
            judged = Judged(
                model, results, arrays.tracked.rows, scored.unusable, scored.rows, decisions,
                self._blame, pinned_row,
            )  # fmt: skip
            state = update_episodes(state, judged, self._now)
        return state

    def _admitted(self, count: int, complete: bool, record: Record) -> Window:
        arrays = self._sheet.arrays
        rows, seqs, origins = arrays.admitted[:, :count]
        window = take(arrays.tracked, arrays.times, rows, seqs.copy(), origins)
        if self._old_trouble or not complete:  # so that a stuck value is not learnt
            window.values[arrays.scored.unusable[rows]] = np.nan
        return window if record is NO_RECORD else replace(window, record=record)
