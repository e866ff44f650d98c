"""Running a case through Tailchain, and pooling what any detector said over a data set."""

from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from benchmarks.detection.data import Case
from tailchain.monitor.replay import Replay
from tailchain.monitor.settings import AssetSettings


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


def of_tailchain(case):
    """An event is caught if an episode opens or gains a sensor during it."""
    replay = Replay(AssetSettings())
    if case.history is not None:
        replay.load_history(case.history)
    pieces, news = [], {}
    edges = {row for first, end, _ in case.events for row in range(first, min(end, first + 500))}
    cuts = sorted({0, len(case.stream), *edges, *(end for _, end, _ in case.events)})
    for first, end in pairwise(cuts):
        before = sum(len(episode.sensors) for episode in replay.episodes)
        own = list(replay.run(case.stream[first:end]))
        pieces += own
        if sum(len(episode.sensors) for episode in replay.episodes) > before:
            listed = next(c for piece in own for c in piece.contributors().values())
            news[first] = listed[0].sensor
    caught = blamed_well = 0
    for first, end, sensors in case.events:
        if during := [sensor for row, sensor in news.items() if first <= row < end]:
            caught += 1
            blamed_well += during[0] in sensors
    rows = np.concatenate([piece.rows for piece in pieces])
    episodes = replay.episodes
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
