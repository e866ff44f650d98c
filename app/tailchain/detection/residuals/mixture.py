"""A Gaussian mixture of healthy readings, which predicts any sensor from any of the others."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tailchain.detection.arrays import Bools, Floats, Ints, kernel
from tailchain.detection.tuning import Tuning

_ROWS_PER_SENSOR, _ROWS_BESIDES = 12, 40  # that each part needs
_ROUNDS = 10
_FREEDOM = 6.0  # each part is read as a Student t, so that a far reading leans on several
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
        _predict(points, *parts, self.extrapolation, self.widening, expected, spreads)
        return Prediction(expected * self.unit + self.centre, spreads * self.unit)

    def residuals(self, values: Floats) -> Floats:
        return self.predict(values).residuals(values)


def fit_mixture(values: Floats, floor: Floats, tuning: Tuning) -> Mixture:
    """`floor` is the least spread that each sensor may have."""
    count, sensors = values.shape
    centre = values.mean(axis=0)
    unit = np.hypot((values - centre).std(axis=0), floor)
    points = (values - centre) / unit
    parts = int(np.clip(count // (_ROWS_PER_SENSOR * sensors + _ROWS_BESIDES), 1, tuning.parts))
    ridge = np.diag(tuning.ridge + (sensors / count) ** 2 + (floor / unit) ** 2)
    if parts == 1:
        precision = np.linalg.inv(points.T @ points / count + ridge)
        means = np.zeros((1, sensors))
        return Mixture(
            centre, unit, means, precision[None], np.zeros(1), tuning.extrapolation, tuning.widening
        )
    found = _maximise(points, _first_labels(points, parts), ridge)
    return Mixture(centre, unit, *found, tuning.extrapolation, tuning.widening)


def _first_labels(points: Floats, parts: int) -> Ints:
    """A few rounds of k-means, from seeds that lie far apart."""
    nearest, seeds = np.full(len(points), np.inf), [0]
    for draw in np.random.default_rng(0).random(parts - 1):
        nearest = np.minimum(nearest, ((points - points[seeds[-1]]) ** 2).sum(axis=1))
        seeds.append(int(np.searchsorted(np.cumsum(nearest)[:-1], draw * nearest.sum())))
    means = points[seeds]
    for _ in range(5):
        labels: Ints = (points @ means.T - (means**2).sum(axis=1) / 2).argmax(axis=1)
        sizes = np.bincount(labels, minlength=parts)
        means = np.eye(parts).take(labels, 0).T @ points / np.maximum(sizes, 1)[:, None]
    return (np.cumsum(sizes > 0) - 1).take(labels)


def _maximise(points: Floats, labels: Ints, ridge: Floats) -> tuple[Floats, Floats, Floats]:
    """Expectation-maximisation. Each step is linear in the rows' products, so is one call."""
    count, sensors = points.shape
    belongs = np.eye(labels.max() + 1, dtype=np.float32)[:, labels]
    one, other = np.triu_indices(sensors)
    columns = np.ascontiguousarray(points.T, np.float32)
    products = np.vstack([columns[one] * columns[other], columns, np.ones_like(columns[:1])])
    scatter = np.empty((len(belongs), sensors, sensors))
    for _ in range(_ROUNDS):
        sums = (belongs @ products.T).astype(np.float64)
        sizes = sums[:, -1] + 1e-9
        means = sums[:, len(one) : -1] / sizes[:, None]
        scatter[:, one, other] = scatter[:, other, one] = sums[:, : len(one)]
        scatter -= sizes[:, None, None] * means[:, :, None] * means[:, None]
        # A small part leans on the shape that all have in common.
        pooled = sensors * scatter.sum(axis=0) / count
        covariances = (scatter + pooled) / (sizes + sensors)[:, None, None] + ridge
        precisions = np.linalg.inv(covariances)
        log_weights = np.log(sizes / count) - np.linalg.slogdet(covariances)[1] / 2
        pulls = (precisions @ means[:, :, None])[:, :, 0]
        squares = -precisions[:, one, other] * np.where(one == other, 0.5, 1)
        constants = log_weights - (pulls * means).sum(axis=1) / 2
        likelihoods = np.column_stack([squares, pulls, constants]).astype(np.float32) @ products
        belongs = np.exp(np.maximum(likelihoods - likelihoods.max(axis=0), -30))
        belongs /= belongs.sum(axis=0)
    return means, precisions, log_weights


@kernel
def _predict(
    points: Floats, means: Floats, precisions: Floats, log_weights: Floats, extrapolation: float,
    widening: float, expected: Floats, spreads: Floats,
) -> None:  # fmt: skip
    parts, sensors = means.shape
    absent, lacking = np.empty(sensors, np.int64), 0
    covariances = np.empty((parts, 0, 0))  # of the absent sensors, given the rest
    variances, priors = np.empty((parts, sensors)), np.empty((parts, sensors))
    offset, pulls = np.empty(sensors), np.empty(sensors)
    weights, guesses = np.empty((sensors, parts)), np.empty((sensors, parts))
    doubts = np.empty((sensors, parts))
    for row in range(len(points)):
        point, same = points[row], row > 0
        for sensor in range(sensors):
            same = same and np.isnan(point[sensor]) == np.isnan(points[row - 1, sensor])
        if not same:
            lacking = 0
            for sensor in range(sensors):
                if np.isnan(point[sensor]):
                    absent[lacking] = sensor
                    lacking += 1
            covariances = np.empty((parts, lacking, lacking))
            for part in range(parts):
                _leave_out(
                    precisions[part], log_weights[part], point, absent, covariances[part],
                    variances[part], priors[part],
                )  # fmt: skip

        for part in range(parts):
            precision = precisions[part]
            for sensor in range(sensors):
                pulls[sensor] = offset[sensor] = 0.0
            for sensor in range(sensors):
                if not np.isnan(point[sensor]):
                    offset[sensor] = step = point[sensor] - means[part, sensor]
                    for other in range(sensors):
                        pulls[other] += step * precision[sensor, other]
            # With the absent sensors at their likeliest, the pulls are those of the rest alone.
            for at in range(lacking):
                for other in range(lacking):
                    offset[absent[at]] -= covariances[part, at, other] * pulls[absent[other]]
            for at in range(lacking):
                for other in range(sensors):
                    pulls[other] += offset[absent[at]] * precision[absent[at], other]
            square = 0.0
            for sensor in range(sensors):
                square += pulls[sensor] * offset[sensor]
            for sensor in range(sensors):
                present = not np.isnan(point[sensor])
                miss = pulls[sensor] * variances[part, sensor] if present else 0.0
                others = max(square - miss * pulls[sensor], 0.0) + _FREEDOM
                freedom = _FREEDOM + sensors - lacking - present
                shift, far = offset[sensor] - miss, others / freedom
                weights[sensor, part] = priors[part, sensor] - freedom / 2 * np.log(others)
                guesses[sensor, part] = means[part, sensor] + shift
                doubt = variances[part, sensor] * min(far, 1 + widening * (far - 1))
                doubts[sensor, part] = doubt + (extrapolation * shift) ** 2 * max(1 - 2 / far, 0.0)

        for sensor in range(sensors):
            top, total, mean, variance = -np.inf, 0.0, 0.0, 0.0
            for part in range(parts):
                top = max(top, weights[sensor, part])
            for part in range(parts):
                weights[sensor, part] = weight = np.exp(weights[sensor, part] - top)
                total, mean = total + weight, mean + weight * guesses[sensor, part]
            mean /= total
            for part in range(parts):
                apart = guesses[sensor, part] - mean
                variance += weights[sensor, part] * (doubts[sensor, part] + apart * apart)
            expected[row, sensor], spreads[row, sensor] = mean, np.sqrt(variance / total)


@kernel
def _leave_out(
    precision: Floats, log_weight: float, point: Floats, absent: Ints, covariance: Floats,
    variances: Floats, priors: Floats,
) -> None:  # fmt: skip
    """One part's variances and log weights for predicting each sensor without the absent ones."""
    lacking = len(covariance)
    for at in range(lacking):
        for other in range(lacking):
            covariance[at, other] = precision[absent[at], absent[other]]
    for at in range(lacking):  # Gauss-Jordan inversion in place
        pivot, covariance[at, at] = covariance[at, at], 1.0
        log_weight -= np.log(pivot) / 2
        for column in range(lacking):
            covariance[at, column] /= pivot
        for other in range(lacking):
            if other != at:
                factor, covariance[other, at] = covariance[other, at], 0.0
                for column in range(lacking):
                    covariance[other, column] -= factor * covariance[at, column]
    for at in range(lacking):
        variances[absent[at]], priors[absent[at]] = covariance[at, at], log_weight
    for sensor in range(len(point)):
        if not np.isnan(point[sensor]):
            own, links = precision[sensor, sensor], precision[sensor]
            for at in range(lacking):
                for other in range(lacking):
                    own -= links[absent[at]] * covariance[at, other] * links[absent[other]]
            variances[sensor], priors[sensor] = 1 / own, log_weight - np.log(own) / 2
