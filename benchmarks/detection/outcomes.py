"""Running a case through Tailchain, and pooling what any detector said over a data set."""

from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from benchmarks.detection.data import Case
from tailchain import Monitor
from tailchain.detection.tuning import TUNING


@dataclass
class Outcome:
    case: Case
    alarm: np.ndarray
    episodes: int
    caught: int
    # Tailchain's only:
    rows: np.ndarray | None = None
    blamed_well: int = 0
    details: list = field(default_factory=list)


def of_flags(case, alarm):
    """A peer has no episodes, so each run of flags counts as one."""
    opens = alarm & np.diff(alarm, prepend=False)
    caught = sum(opens[first:end].any() for first, end, _ in case.events)
    return Outcome(case, alarm, int(opens.sum()), caught)


def started(history, tuning=TUNING):
    monitor = Monitor(tuning=tuning)
    if history is not None:
        monitor.fit_readings(history)
    return monitor


def of_tailchain(case, tuning=TUNING):
    """An event is caught if an episode opens or gains a sensor during it."""
    monitor, pieces, news = started(case.history, tuning), [], {}
    edges = {row for first, end, _ in case.events for row in range(first, min(end, first + 500))}
    cuts = sorted({0, len(case.stream), *edges, *(end for _, end, _ in case.events)})
    for first, end in pairwise(cuts):
        was_on = int(bool(pieces) and pieces[-1].rows["alarm"][-1])
        before = sum(len(episode.sensors) for episode in monitor.episodes)
        pieces.append(monitor.run_readings(case.stream[first:end]).results)
        if sum(len(episode.sensors) for episode in monitor.episodes) > before or (
            (alarm := pieces[-1].rows["alarm"]).any()
            and not (alarm.all() and was_on)
            and np.diff(alarm.astype(int), prepend=was_on).max() > 0
        ):
            news[first] = next(iter(pieces[-1].contributors().values()))[0].sensor
    caught = blamed_well = 0
    for first, end, sensors in case.events:
        if during := [sensor for row, sensor in news.items() if first <= row < end]:
            caught += 1
            blamed_well += during[0] in sensors
    rows = np.concatenate([piece.rows for piece in pieces])
    episodes = monitor.episodes
    return Outcome(case, rows["alarm"], len(episodes), caught, rows, blamed_well, episodes)


class Pool:
    def __init__(self, outcomes):
        self.outcomes = outcomes
        self.alarm = np.concatenate([each.alarm for each in outcomes])
        self.faulty = np.concatenate([each.case.faulty for each in outcomes])
        self.healthy = np.concatenate([each.case.healthy for each in outcomes])

    @property
    def rows(self):
        return np.concatenate([each.rows for each in self.outcomes])

    def total(self, name):
        return sum(getattr(each, name) for each in self.outcomes)

    def headline(self, data):
        """The figures that the data set is usually judged by."""
        false_alarms = f"{self.alarm[self.healthy].mean():.1%}"
        if not self.faulty.any():
            return false_alarms
        if data not in ("SKAB", "SMD"):
            return f"{self.alarm[self.faulty].mean():.1%}, {false_alarms}"
        f1 = 2 * (self.alarm & self.faulty).sum() / (self.alarm.sum() + self.faulty.sum())
        events = sum(len(each.case.events) for each in self.outcomes)
        caught = f", {self.total('caught') / events:.0%}" if events else ""
        return f"{f1:.3f}, {false_alarms}{caught}"
