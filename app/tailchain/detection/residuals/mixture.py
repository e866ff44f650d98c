"""A Gaussian mixture of healthy readings, which predicts any sensor from any of the others."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tailchain.detection.arrays import Bools, Floats, kernel
from tailchain.detection.columns import by_column
from tailchain.detection.residuals.conditional import predict
from tailchain.detection.residuals.parts import find_parts
from tailchain.detection.tuning import Tuning

_ROWS_PER_SENSOR, _ROWS_BESIDES = 12, 40  # that each part needs
_FARTHEST = 1e9  # units


class Prediction(NamedTuple):
    expected: Floats
    spreads: Floats

    def residuals(self, values: Floats) -> Floats:
        return (values - self.expected) / self.spreads


@dataclass(frozen=True)
class Mixture:
    centre: Floats
    unit: Floats
    means: Floats  # by part and sensor, in units from the centre
    precisions: Floats
    log_weights: Floats  # with each part's normalising constant
    extrapolation: float
    widening: float

    def predict(self, values: Floats, aside: Bools | None = None) -> Prediction:
        """Each sensor from the others, leaving out those that are NaN or set `aside`."""
        points = np.array(values, np.float64, order="C")
        if aside is not None:
            np.copyto(points, np.nan, where=aside)
        found = Prediction(np.empty(values.shape), np.empty(values.shape))
        _predict_in_units(
            points, self.centre, self.unit, self.means, self.precisions, self.log_weights,
            self.extrapolation, self.widening, *found,
        )  # fmt: skip
        return found

    def residuals(self, values: Floats) -> Floats:
        return self.predict(values).residuals(values)


@kernel
def _predict_in_units(
    points: Floats, centre: Floats, unit: Floats, means: Floats, precisions: Floats,
    log_weights: Floats, extrapolation: float, widening: float, expected: Floats, spreads: Floats,
) -> None:  # fmt: skip
    """It uses up the `points`."""
    for row in range(len(points)):
        for sensor in range(len(unit)):
            units = (points[row, sensor] - centre[sensor]) / unit[sensor]
            points[row, sensor] = np.minimum(np.maximum(units, -_FARTHEST), _FARTHEST)
    predict(points, means, precisions, log_weights, extrapolation, widening, expected, spreads)
    for row in range(len(points)):
        for sensor in range(len(unit)):
            expected[row, sensor] = expected[row, sensor] * unit[sensor] + centre[sensor]
            spreads[row, sensor] *= unit[sensor]


def fit_mixture(values: Floats, floor: Floats, tuning: Tuning) -> Mixture:
    """`floor` is the least spread that each sensor may have."""
    count, sensors = values.shape
    columns = by_column(values)
    centre, unit = columns.mean(axis=1), np.hypot(columns.std(axis=1), floor)
    columns = (columns - centre[:, None]) / unit[:, None]
    parts = min(count // (_ROWS_PER_SENSOR * sensors + _ROWS_BESIDES), tuning.parts)
    ridge = tuning.ridge + (sensors / count) ** 2 + (floor / unit) ** 2
    if parts > 1:
        found = find_parts(columns, parts, ridge)
    else:
        precision = np.linalg.inv(columns @ columns.T / count + np.diag(ridge))
        found = np.zeros((1, sensors)), precision[None], np.zeros(1)
    return Mixture(centre, unit, *found, tuning.extrapolation, tuning.widening)
