"""How some rows differ from those that a mixture was fitted to."""

from typing import Any, NamedTuple

import numpy as np

from tailchain.detection.arrays import Bools, Floats
from tailchain.detection.columns import medians
from tailchain.detection.residuals.mixture import Mixture
from tailchain.detection.views.explain import MAX_BLAMED
from tailchain.monitor.learning.reference import Columns
from tailchain.monitor.results import MAX_CONTRIBUTORS, Contributor

_WORTH_SAYING = 1.5  # spreads
_BESIDE_THE_LARGEST = 0.4


class Comparison(NamedTuple):
    """By row and sensor."""

    values: Floats
    expected: Floats
    residuals: Floats  # in spreads; zero where there is no value

    @property
    def sizes(self) -> Floats:
        """Each sensor's typical departure."""
        sizes: Floats = np.abs(medians(self.residuals))
        return sizes

    @property
    def root_mean_squares(self) -> Floats:
        """Each sensor's departure, counting noise and spikes too."""
        found: Floats = np.sqrt((self.residuals**2).mean(axis=0))
        return found

    def largest(self, columns: Columns) -> tuple[Contributor, ...]:
        sizes = np.where(columns.context, 0, self.sizes)
        return self.named(columns, sizes * (sizes >= _WORTH_SAYING))

    def named(self, columns: Columns, sizes: Floats) -> tuple[Contributor, ...]:
        """The sensors of largest size, each with its values where that shows."""
        picks = np.argsort(-sizes, kind="stable")[:MAX_CONTRIBUTORS]
        picks = picks[sizes[picks] > _BESIDE_THE_LARGEST * sizes.max()]
        found = []
        for sensor in picks.tolist():
            departures = np.abs(self.residuals[:, sensor])
            rows = (departures >= sizes[sensor] / 2) & (departures > 0)
            value = float(np.median(self.values[rows, sensor]))
            change = float(np.median((self.values - self.expected)[rows, sensor]))
            share = round(float(sizes[sensor] ** 2 / (sizes[picks] ** 2).sum()), 4)
            found.append(Contributor(columns.names[sensor], share, value, value - change))
        return tuple(found)


def are_few(moved: Any, sensors: int) -> Any:
    """A few sensors that leave the others are a fault. Many at once may be a season or a load."""
    return moved <= min(max(sensors / 3, 2), MAX_BLAMED - 1)


def compare(mixture: Mixture, values: Floats, together: Bools | None = None) -> Comparison:
    """Sensors that changed `together` may vouch for one another, so are also set aside at once."""
    prediction = mixture.predict(values)
    expected, residuals = prediction.expected, np.nan_to_num(prediction.residuals(values))
    if together is not None and together.sum() > 1:
        prediction = mixture.predict(values, together)
        jointly = np.nan_to_num(prediction.residuals(values))
        larger = together & (np.abs(jointly) > np.abs(residuals))
        expected = np.where(larger, prediction.expected, expected)
        residuals = np.where(larger, jointly, residuals)
    return Comparison(values, expected, residuals)
