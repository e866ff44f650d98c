"""Which means say something of a sensor. Those of a counter, a code or a compass do not."""

from dataclasses import dataclass, replace

import numpy as np

from tailchain.detection.arrays import Floats
from tailchain.monitor.learning.angles import resultant
from tailchain.monitor.learning.summary import ModelSummary, SensorKind
from tailchain.monitor.settings import AssetSettings
from tailchain.monitor.trends.tables import Hours

_STEADY = 0.9  # the mean resultant of an angle that keeps within some 25° of one direction


def without_false_means(hours: Hours, sensors: tuple[str, ...], summary: ModelSummary) -> Hours:
    """Blank each mean that took in a no-data code, or an angle from both sides of its wrap."""
    means = hours.means.copy()
    for each in summary.kinds:
        at = sensors.index(each.sensor)
        low, high = hours.lows[:, at], hours.highs[:, at]
        if each.code is not None:
            means[(low == np.float32(each.code)) | (high == np.float32(each.code)), at] = np.nan
        if each.kind == "angle":
            means[high - low > each.turn / 2, at] = np.nan
    return replace(hours, means=means, lows=hours.lows[:, :0], highs=hours.highs[:, :0])


@dataclass(frozen=True)
class Trended:
    sensors: tuple[str, ...]
    ignored: tuple[str, ...]
    kinds: tuple[SensorKind, ...]
    directions: dict[str, float]  # of the angles that keep to one, as a vane's does

    @staticmethod
    def of(
        sensors: tuple[str, ...], summary: ModelSummary, settings: AssetSettings, baseline: Floats
    ) -> Trended:
        """The `baseline`'s hourly means decide, so that a large change cannot end its own trend."""
        directions = {}
        for each in (each for each in summary.kinds if each.kind == "angle"):
            known = baseline[:, sensors.index(each.sensor)]
            known = known[~np.isnan(known)]
            if resultant(known, each.turn) > _STEADY:
                directions[each.sensor] = float(np.median(known))
        return Trended(sensors, settings.ignore, summary.kinds, directions)

    def values(self, given: Floats) -> Floats:
        """With a column for every sensor, and NaN where there is no trend."""
        table = np.full((len(given), len(self.sensors)), np.nan)
        table[:, : given.shape[1]] = given
        table[:, np.isin(self.sensors, self.ignored)] = np.nan
        for each in self.kinds:
            column = table[:, self.sensors.index(each.sensor)]
            if each.sensor in self.directions:
                column -= each.turn * np.round((column - self.directions[each.sensor]) / each.turn)
            else:
                column[column == each.code if each.kind == "coded" else slice(None)] = np.nan
        return table
