"""One asset's replay, which may take place in another process."""

import multiprocessing
from collections.abc import Sequence
from dataclasses import dataclass

from tailchain.advice.advice import report_panels
from tailchain.cli.file_options import progress_bar
from tailchain.cli.replaying.budgets import Tally
from tailchain.cli.replaying.description import describe_run, failures_panel
from tailchain.cli.replaying.failures import Failure, judge_failures
from tailchain.detection.arrays import Ints
from tailchain.ingest.files.spans import Span
from tailchain.monitor.episodes import Episode
from tailchain.monitor.morning import Need
from tailchain.monitor.readings import Readings, to_datetime
from tailchain.monitor.results import Results
from tailchain.monitor.run import Run, measure
from tailchain.monitor.settings import AssetSettings
from tailchain.monitor.trends.report import Trends
from tailchain.python.monitor import Monitor
from tailchain.words.panels import Panel
from tailchain.words.trends import trend_panels
lazy from tailchain.web.replay_report import Replayed

type _ForReport = Replayed | None  # named in a dataclass, it would be imported at once

_BAR_FROM_ROWS = 5000


@dataclass(frozen=True)
class Outcome:
    """Only a report needs the model and the window, which are costly to pass between processes."""

    group: str | None
    lines: list[str]  # to print
    results: Results
    episodes: list[Episode]
    trends: Trends | None  # if there is a model
    need: Need | None
    tallies: dict[float | None, Tally]  # by budget, the asset's own as None
    for_report: _ForReport


@dataclass(frozen=True)
class Trial:
    asset: str
    group: str | None
    settings: AssetSettings
    history: Sequence[Readings]
    readings: Readings
    marks: Ints | None  # of the readings, by --label
    excluded: Sequence[Span]
    known_failures: Sequence[Span] | None  # by --events

    def carry_out(self, budgets: Sequence[float], *, report: bool) -> Outcome:
        run = self._run(self.settings)
        failures, trends = self._failures(run), run.trends()
        tallies: dict[float | None, Tally] = {None: Tally.of(run, failures)}
        for budget in budgets:
            other = self._run(self.settings.model_copy(update={"false_alarms_per_month": budget}))
            tallies[budget] = Tally.of(other, self._failures(other))
        known = [] if self.known_failures is None else [failures_panel(failures, self._span)]
        figures = None if self.marks is None else measure(run.results, self.marks)
        lines = list(describe_run(run, figures))
        lines += [line for panel in known + trend_panels(trends.outlook) for line in panel.lines()]
        return Outcome(
            self.group, lines, run.results, run.episodes, trends if run.model else None,
            run.need(self.asset), tallies, self._for_report(run, known) if report else None,
        )  # fmt: skip

    def _run(self, settings: AssetSettings) -> Run:
        monitor = Monitor(settings)
        if self.history:
            monitor.fit_readings(*self.history)
        else:  # It learns from the readings themselves.
            for span in self.excluded:
                end = max(span.start, self._span[1]) if span.end is None else span.end
                monitor.exclude(to_datetime(span.start), to_datetime(end))
        rows = len(self.readings)
        visible = rows >= _BAR_FROM_ROWS and multiprocessing.parent_process() is None
        with progress_bar("Replaying", rows, visible=visible) as show:
            return monitor.run_readings(self.readings, show)

    @property
    def _span(self) -> tuple[int, int]:
        return int(self.readings.times.min()), int(self.readings.times.max())

    def _failures(self, run: Run) -> list[Failure]:
        return judge_failures(self.known_failures or (), run.episodes, *self._span)

    def _for_report(self, run: Run, findings: Sequence[Panel]) -> Replayed:
        times = [part.times for part in self.history]
        advice = report_panels(self.history, self.readings, self.settings, self.asset)
        return Replayed(self.asset, run, self.marks, times, findings, advice)
