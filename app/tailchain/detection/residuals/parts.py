"""Finding a mixture's parts: k-means, and then expectation-maximisation."""

import numpy as np

from tailchain.detection.arrays import Floats, Ints, kernel
from tailchain.detection.columns import group_means
from tailchain.detection.residuals.inverse import invert

_K_MEANS_ROUNDS, _ROUNDS = 5, 10


def find_parts(columns: Floats, most: int, ridge: Floats) -> tuple[Floats, Floats, Floats]:
    """The means, precisions and log weights, of points given by sensor and row.

    Both steps are linear in the rows' products, so each is one multiplication.
    """
    labels = _first_labels(columns, most)
    parts, sensors = labels.max() + 1, len(columns)
    belongs = (labels == np.arange(parts)[:, None]).astype(np.float32)
    products = _products(columns.astype(np.float32))
    found = np.empty((parts, sensors)), np.empty((parts, sensors, sensors)), np.empty(parts)
    terms = np.empty((parts, len(products)), np.float32)
    for done in range(_ROUNDS):
        if done:
            np.matmul(terms, products, out=belongs)
            belongs -= belongs.max(axis=0)
            np.exp(belongs.clip(-30, 0, out=belongs), out=belongs)
            belongs /= belongs.sum(axis=0)
        _maximise(belongs @ products.T, ridge, *found, terms)
    return found


def _first_labels(columns: Floats, parts: int) -> Ints:
    """A few rounds of k-means, from seeds that lie far apart."""
    labels, nearest = np.zeros(columns.shape[1], np.int64), np.full(columns.shape[1], np.inf)
    points = np.ascontiguousarray(columns.T)
    means = points.take([0] * parts, 0)
    for part, draw in enumerate(np.random.default_rng(0).random(parts - 1)):
        _claim(columns, means, part, part + 1, nearest, labels)
        totals = np.cumsum(nearest)
        means[part + 1] = points[totals[:-1].searchsorted(draw * totals[-1])]
    for _ in range(_K_MEANS_ROUNDS):
        nearest.fill(np.inf)
        _claim(columns, means, 0, parts, nearest, labels)
        means = group_means(labels, points, parts)
    return (np.cumsum(np.bincount(labels) > 0) - 1).take(labels)


@kernel
def _claim(
    columns: Floats, means: Floats, first: int, end: int, nearest: Floats, labels: Ints
) -> None:
    """Give each row to one of these parts, if its mean is the `nearest` yet."""
    squares = np.empty(len(labels))
    for part in range(first, end):
        for row in range(len(labels)):
            squares[row] = 0.0
        for sensor in range(len(columns)):
            mean = means[part, sensor]
            for row in range(len(labels)):
                apart = columns[sensor, row] - mean
                squares[row] += apart * apart
        for row in range(len(labels)):
            nearer = squares[row] < nearest[row]
            labels[row] = part if nearer else labels[row]
            nearest[row] = squares[row] if nearer else nearest[row]


def _products(columns: Floats) -> Floats:
    """Of each pair of sensors, and then each sensor alone, and then none."""
    pairs = [each * columns[at:] for at, each in enumerate(columns)]
    return np.vstack([*pairs, columns, np.ones_like(columns[:1])])


@kernel
def _maximise(
    sums: Floats, ridge: Floats, means: Floats, precisions: Floats, log_weights: Floats,
    terms: Floats,
) -> None:  # fmt: skip
    """From each part's `sums` of the products, to their `terms` in its log-likelihood."""
    parts, sensors = means.shape
    pairs, count = sums.shape[1] - sensors - 1, 0.0
    sizes, pooled = np.empty(parts), np.zeros((sensors, sensors))
    for part in range(parts):
        sizes[part], pair = np.float64(sums[part, -1]) + 1e-9, 0
        count += sizes[part]
        for one in range(sensors):
            means[part, one] = sums[part, pairs + one] / sizes[part]
        for one in range(sensors):
            for other in range(one, sensors):
                scatter = sums[part, pair] - sizes[part] * means[part, one] * means[part, other]
                precisions[part, one, other] = scatter
                pooled[one, other] += scatter
                pair += 1

    for part in range(parts):
        matrix = precisions[part]
        for one in range(sensors):
            for other in range(one, sensors):
                # A small part leans on the shape that all have in common.
                scatter = matrix[one, other] + sensors * pooled[one, other] / count
                matrix[one, other] = matrix[other, one] = scatter / (sizes[part] + sensors)
            matrix[one, one] += ridge[one]
        log_weights[part] = constant = np.log(sizes[part] / count) - invert(matrix) / 2
        pair = 0
        for one in range(sensors):
            pull = 0.0
            for other in range(sensors):
                pull += matrix[one, other] * means[part, other]
            for other in range(one, sensors):
                terms[part, pair] = -matrix[one, other] * (0.5 if one == other else 1.0)
                pair += 1
            terms[part, pairs + one] = pull
            constant -= pull * means[part, one] / 2
        terms[part, -1] = constant
