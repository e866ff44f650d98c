"""One asset's replay: its history, its run, and how the run would have gone on other budgets."""

import multiprocessing
from collections.abc import Sequence
from dataclasses import astuple, dataclass

import numpy as np

from tailchain.advice.advice import report_panels
from tailchain.cli.failures import Failure, judge_failures
from tailchain.cli.file_options import progress_bar
from tailchain.detection.arrays import Ints
from tailchain.ingest.files.spans import Span
from tailchain.monitor.readings import Readings, to_datetime
from tailchain.monitor.run import Run
from tailchain.monitor.settings import AssetSettings
from tailchain.python.monitor import Monitor
from tailchain.words.panels import Panel

_BAR_FROM_ROWS = 5000


@dataclass(frozen=True)
class Tally:
    """Counts that add up over assets."""

    readings: int = 0
    in_alarm: int = 0
    episodes: int = 0
    unexplained: int = 0  # episodes that go with no known failure
    failures: int = 0
    caught: int = 0

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(*np.add(astuple(self), astuple(other)).tolist())


@dataclass(frozen=True)
class Outcome:
    trial: "Trial"
    run: Run
    tallies: dict[float | None, Tally]  # by budget, the asset's own as None
    advice: list[Panel]


@dataclass(frozen=True)
class Trial:
    history: Sequence[Readings]
    readings: Readings
    marks: Ints | None  # of the readings, by --label
    excluded: Sequence[Span]
    known_failures: Sequence[Span]

    def carry_out(
        self, asset: str, settings: AssetSettings, budgets: Sequence[float], *, advise: bool
    ) -> Outcome:
        run = self._run(settings)
        tallies: dict[float | None, Tally] = {None: self._tally(run)}
        for budget in budgets:
            changed = settings.model_copy(update={"false_alarms_per_month": budget})
            tallies[budget] = self._tally(self._run(changed))
        advice = report_panels(self.history, self.readings, settings, asset) if advise else []
        return Outcome(self, run, tallies, advice)

    def _run(self, settings: AssetSettings) -> Run:
        monitor = Monitor(settings)
        if self.history:
            monitor.fit_readings(*self.history)
        else:  # It learns from the readings themselves.
            for span in self.excluded:
                end = max(span.start, self.span[1]) if span.end is None else span.end
                monitor.exclude(to_datetime(span.start), to_datetime(end))
        rows = len(self.readings)
        visible = rows >= _BAR_FROM_ROWS and multiprocessing.parent_process() is None
        with progress_bar("Replaying", rows, visible=visible) as show:
            return monitor.run_readings(self.readings, show)

    @property
    def span(self) -> tuple[int, int]:
        return int(self.readings.times.min()), int(self.readings.times.max())

    def failures(self, run: Run) -> list[Failure]:
        return judge_failures(self.known_failures, run.episodes, *self.span)

    def _tally(self, run: Run) -> Tally:
        failures = self.failures(run)
        explained = {episode.id for failure in failures for episode in failure.episodes}
        return Tally(
            readings=len(run.results),
            in_alarm=int(run.results.rows["alarm"].sum()),
            episodes=len(run.episodes),
            unexplained=len(run.episodes) - len(explained),
            failures=sum(failure.watched for failure in failures),
            caught=sum(bool(failure.episodes) for failure in failures),
        )
