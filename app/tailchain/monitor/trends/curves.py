"""Each sensor as a smooth function of the conditions, such as a turbine's power curve."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from tailchain.detection.arrays import Floats
from tailchain.detection.residuals.mixture import Prediction
from tailchain.detection.tuning import TUNING

_KNOTS, _ALL_KNOTS = 8, 64  # for one condition, and for all together
_MOST_PAIRED = 5
_STIFFNESSES = np.geomspace(1e-5, 1e2, 15)


@dataclass(frozen=True)
class _Terms:
    """A straight line in each condition, and bends that stop where the known ground does."""

    lowest: Floats
    ranges: Floats
    knots: Floats  # by knot and condition

    def scaled(self, conditions: Floats) -> Floats:
        return (conditions - self.lowest) / np.where(self.ranges > 0, self.ranges, np.inf)

    def straight(self, conditions: Floats) -> Floats:
        return np.column_stack([self.scaled(conditions), np.ones(len(conditions))])

    def bends(self, conditions: Floats) -> Floats:
        points = self.scaled(conditions).clip(0, 1)
        pairs = combinations(points.T if points.shape[1] <= _MOST_PAIRED else (), 2)
        kinks = np.abs(points[:, None] - self.knots).reshape(len(points), -1)
        return np.column_stack([kinks, *(one * other for one, other in pairs)])


@dataclass(frozen=True)
class Curves:
    terms: _Terms
    slopes: Floats  # by term and sensor
    bending: Floats
    spreads: Floats

    @staticmethod
    def fit(conditions: Floats, values: Floats, floor: Floats, *, linear: bool) -> Curves:
        """Each sensor bends only as far as that helps to predict rows that were left out."""
        lowest, ranges = conditions.min(axis=0), np.ptp(conditions, axis=0)
        count = min(_KNOTS, _ALL_KNOTS // (2 * len(lowest)))
        shares = (np.arange(count) + 1) / (count + 1)
        points = _Terms(lowest, ranges, shares).scaled(conditions)
        even = np.repeat(shares[:, None], len(lowest), axis=1)
        terms = _Terms(lowest, ranges, np.vstack([np.quantile(points, shares, axis=0), even]))
        straight, bends = terms.straight(conditions), terms.bends(conditions) * (not linear)
        solve = np.linalg.pinv(straight)
        left, curved = (each - straight @ (solve @ each) for each in (values, bends))
        basis, strengths, turn = np.linalg.svd(curved, full_matrices=False)
        parts = basis.T @ left
        gains = strengths / (strengths**2 + _STIFFNESSES[:, None] * len(values) / 100)
        kept = gains * strengths
        misfits = ((left**2).sum(axis=0) - (kept * (2 - kept)) @ parts**2).clip(0)
        free = np.maximum(len(values) - straight.shape[1] - 1.4 * kept.sum(axis=1), 1)
        errors = misfits * len(values) / free[:, None] ** 2  # generalised cross-validation
        bending = turn.T @ (gains[errors.argmin(axis=0)].T * parts)
        spreads = np.hypot(np.sqrt(errors.min(axis=0)), floor)
        return Curves(terms, solve @ (values - bends @ bending), bending, spreads)

    def predict(self, conditions: Floats) -> Prediction:
        """NaN where a condition is missing."""
        terms, points = self.terms, self.terms.scaled(conditions)
        expected = terms.straight(conditions) @ self.slopes + terms.bends(conditions) @ self.bending
        beyond = np.abs(points - points.clip(0, 1)) @ np.abs(self.slopes[:-1])
        return Prediction(expected, np.hypot(self.spreads, TUNING.extrapolation * beyond))
