"""A history as the monitor sees it, and the model that it gives."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tailchain.detection.arrays import Bools, Floats, Ints
from tailchain.errors import BadInput
from tailchain.monitor.learning.kinds import interpret
from tailchain.monitor.learning.model import Model
from tailchain.monitor.readings import SECOND, Readings
from tailchain.monitor.replay import Replay
from tailchain.monitor.settings import AssetSettings
from tailchain.monitor.state import State
from tailchain.monitor.stream.tracking import columns_of, track, with_sensors

_MOST_VALUES = 2_000_000  # of a longer history, a sample of the rows is studied


@dataclass(frozen=True)
class Study:
    settings: AssetSettings
    model: Model
    times: Ints  # of every row, in order
    sensors: tuple[str, ...]
    # These four are by sampled row, and all but the last by sensor too.
    given: Floats
    values: Floats  # as they are watched
    coded: Bools  # where a no-data code was given
    stopped: Bools

    @cached_property
    def period(self) -> float:
        """The usual seconds between readings."""
        steps = np.diff(self.times)
        return float(np.median(steps[steps > 0])) / SECOND if steps.any() else 0.0

    @cached_property
    def kinds(self) -> dict[str, str]:
        return {each.sensor: each.kind for each in self.model.summary.kinds if each.kind != "coded"}

    @cached_property
    def moving(self) -> dict[str, Floats]:
        """The values of each plain, watched sensor that is not constant."""
        watched = set(self.model.summary.sensors) - self.kinds.keys()
        return {
            name: own
            for name, own in zip(self.sensors, self.values.T, strict=True)
            if name in watched and np.fmin.reduce(own) < np.fmax.reduce(own)
        }


def study(history: Iterable[Readings], settings: AssetSettings) -> Study:
    """It goes through the history twice."""
    replay, stamps = Replay(settings), []
    for part in history:
        replay.load_history(part)
        stamps.append(part.times)
    replay.refit_if_due()
    if (model := replay.model) is None:
        raise BadInput("the history holds no reading of the machine while it runs")
    sensors, times = replay.state.current.sensors, np.sort(np.concatenate(stamps))
    share = _MOST_VALUES / (len(times) * len(sensors))
    parts = [_sampled(part, sensors, model, settings, share) for part in history]
    return Study(settings, model, times, sensors, *map(np.concatenate, zip(*parts, strict=True)))


def _sampled(
    part: Readings, sensors: tuple[str, ...], model: Model, settings: AssetSettings, share: float
) -> tuple[Floats, Floats, Bools, Bools]:
    state = with_sensors(State(), sensors)
    tracked = track(state.clock, state.trackers, sensors, part, settings, model.tuning)
    rows = np.flatnonzero(np.random.default_rng(0).random(len(part)) < share)
    columns = columns_of(sensors, part.sensors)
    given = np.where(columns >= 0, part.values[rows][:, columns], np.nan)
    tables = tracked.values[rows][None]
    coded = ~np.isnan(given) & (np.isnan(tables[0]) | tracked.held[rows])
    for each in model.summary.kinds:
        if each.kind == "coded":
            coded[:, sensors.index(each.sensor)] |= (
                given[:, sensors.index(each.sensor)] == each.code
            )
    periods = tracked.rows["period"][rows]
    interpret(model.summary.kinds, sensors, tables, tracked.rates[rows], periods)
    return given, tables[0], coded, tracked.rows["stopped"][rows]
