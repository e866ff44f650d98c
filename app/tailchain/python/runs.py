"""Everything that a `Monitor` has run, so that pieces give what the whole would have."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from tailchain.monitor.identity import first_occurrences, identify
from tailchain.monitor.readings import Readings
from tailchain.monitor.replay import Replay
from tailchain.monitor.results import Results, Status, contributions_of
from tailchain.monitor.run import Run, run_recording


class Runs:
    def __init__(self, replay: Replay) -> None:
        self._replay = replay
        self._runs: list[Run] = []
        self.latest_time: int | None = None

    def whole(self) -> Run | None:
        if not self._runs:
            return None
        self._runs = [_joined(self._runs)]
        return replace(self._runs[0], episodes=self._replay.episodes)

    def add(self, readings: Readings, progress: Callable[[int], None]) -> Run:
        """A reading that was run before, as when a notebook's cell runs twice, is a duplicate."""
        latest = self.latest_time
        past = self.whole() if latest is not None and (readings.times <= latest).any() else None
        if past is None:
            return self._run(readings, progress)
        known = len(past.readings)
        identities = np.concatenate([identify(past.readings), identify(readings)])
        sources = first_occurrences(identities)[known:]
        new = sources >= known
        sources[new] = known + np.arange(new.sum())
        run = _joined([past, self._run(readings[np.flatnonzero(new)], progress)])
        rows = run.results.rows[sources]
        rows["status"][~new] = Status.duplicate
        contributions = contributions_of(run.results.contributions, sources)
        results = replace(run.results, rows=rows, contributions=contributions)
        return replace(run, readings=readings, results=results)

    def _run(self, readings: Readings, progress: Callable[[int], None]) -> Run:
        run = run_recording(self._replay, readings, progress)
        if len(readings):
            self._runs.append(run)
            latest = int(readings.times.max())
            self.latest_time = latest if self.latest_time is None else max(latest, self.latest_time)
        return run


def _joined(runs: Sequence[Run]) -> Run:
    if len(runs) == 1:
        return runs[0]
    sensors = tuple(dict.fromkeys(name for run in runs for name in run.readings.sensors))
    times = np.concatenate([run.readings.times for run in runs])
    values, contributions, start = np.full((len(times), len(sensors)), np.nan), [], 0
    for run in runs:
        columns = [sensors.index(name) for name in run.readings.sensors]
        values[start : start + len(run.readings), columns] = run.readings.values
        contributions.append(run.results.contributions.copy())
        contributions[-1]["row"] += start
        start += len(run.readings)
    rows = np.concatenate([run.results.rows for run in runs])
    results = Results(rows, np.concatenate(contributions), runs[-1].results.sensors)
    return replace(runs[-1], readings=Readings(sensors, times, values), results=results)
