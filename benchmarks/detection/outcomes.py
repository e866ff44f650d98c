"""Running a case through Tailchain, and pooling what any detector said over a data set."""

from dataclasses import dataclass, field

import numpy as np

from benchmarks.detection.data import Case
from tailchain import Monitor
from tailchain.detection.tuning import TUNING


@dataclass
class Outcome:
    case: Case
    alarm: np.ndarray
    # Tailchain's only:
    rows: np.ndarray | None = None
    episodes: list = field(default_factory=list)
    blamed_well: int = 0

    def first_alarms(self):
        """For each event caught, the row at which the alarm came on, and its labelled sensors."""
        comes_on = self.alarm & np.diff(self.alarm, prepend=False)
        for first, end, sensors in self.case.events:
            if comes_on[first:end].any():
                yield first + int(comes_on[first:end].argmax()), sensors


def started(history, tuning=TUNING):
    monitor = Monitor(tuning=tuning)
    if history is not None:
        monitor.fit_readings(history)
    return monitor


def of_tailchain(case, tuning=TUNING):
    run = started(case.history, tuning).run_readings(case.stream)
    outcome = Outcome(case, run.results.rows["alarm"], run.results.rows, run.episodes)
    contributors = run.results.contributors()
    named = (contributors[row][0].sensor in sensors for row, sensors in outcome.first_alarms())
    outcome.blamed_well = sum(named)
    return outcome


class Pool:
    def __init__(self, outcomes):
        self.outcomes = outcomes
        self.alarm = np.concatenate([each.alarm for each in outcomes])
        self.faulty = np.concatenate([each.case.faulty for each in outcomes])
        self.healthy = np.concatenate([each.case.healthy for each in outcomes])
        self.false_alarms = self.alarm[self.healthy].mean()
        self.events_caught = sum(1 for each in outcomes for _ in each.first_alarms())

    @property
    def rows(self):
        return np.concatenate([each.rows for each in self.outcomes])

    @property
    def f1(self):
        return 2 * (self.alarm & self.faulty).sum() / (self.alarm.sum() + self.faulty.sum())

    def headline(self, data):
        """The figures that the data set is usually judged by."""
        if not self.faulty.any():
            return f"{self.false_alarms:.1%}"
        if data not in ("SKAB", "SMD", "BATADAL"):
            return f"{self.alarm[self.faulty].mean():.1%}, {self.false_alarms:.1%}"
        events = sum(len(each.case.events) for each in self.outcomes)
        caught = f", {self.events_caught / events:.0%}" if events else ""
        return f"{self.f1:.3f}, {self.false_alarms:.1%}{caught}"
