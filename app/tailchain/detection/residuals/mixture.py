"""A Gaussian mixture of healthy readings, which predicts any sensor from any of the others."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tailchain.detection.arrays import Bools, Floats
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
        points = np.clip((values - self.centre) / self.unit, -_FARTHEST, _FARTHEST)
        points = np.ascontiguousarray(points if aside is None else np.where(aside, np.nan, points))
        expected, spreads = np.empty(points.shape), np.empty(points.shape)
        parts = self.means, self.precisions, self.log_weights
        predict(points, *parts, self.extrapolation, self.widening, expected, spreads)
        return Prediction(expected * self.unit + self.centre, spreads * self.unit)

    def residuals(self, values: Floats) -> Floats:
        return self.predict(values).residuals(values)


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
