"""Made-up machines, and a monitor to run them through."""

import numpy as np
from scipy.signal import lfilter

from tailchain.monitor.readings import SECOND, Readings
from tailchain.monitor.replay import Replay
from tailchain.monitor.run import run_recording
from tailchain.monitor.settings import AssetSettings

START = 1_800_000_000 * SECOND


def noise(rows, sensors=4, seed=0, memory=0.0):
    """Unit variance. `memory` is the correlation between one reading and the next."""
    white = np.random.default_rng(seed).normal(size=(rows + 1000, sensors))
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], white, axis=0)[1000:]


def names(count):
    return tuple(f"s{number}" for number in range(count))


class Asset(Replay):
    """Keeps time, so that a test reads as a story: these readings, then those."""

    def __init__(self, history=None, period=1.0, **settings):
        super().__init__(AssetSettings(**settings))
        self.period, self.time = int(period * SECOND), START
        if history is not None:
            self.load_history(self.stamp(history))
            self.refit_if_due()

    def stamp(self, values, times=None, sensors=None):
        if times is None:
            times = self.time + self.period * np.arange(len(values))
            self.time += self.period * len(values)
        return Readings(sensors or names(values.shape[1]), np.asarray(times), values)

    def send(self, values, times=None, sensors=None):
        self.last = run_recording(self, self.stamp(values, times, sensors))
        return self.last.results.rows

    @property
    def condition(self):
        return self.last.condition


def shifted(values, sensor, by):
    values = values.copy()
    values[:, sensor] += by
    return values
