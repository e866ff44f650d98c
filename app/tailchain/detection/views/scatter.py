"""How healthy readings spread: within their operating modes, and block by block in time."""

from collections import deque
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from tailchain.detection.arrays import Bools, Floats, Ints
from tailchain.detection.columns import by_column, group_means, group_sums

NO_BLOCK = -1
_MODE_GAP = 0.15  # of a sensor's range, with next to no readings in it
_SMALLEST_MODE = 10
_CONSTANT_TOLERANCE = 1e-6  # relative: a change this small is rounding in the sender
# Any two trends correlate. A relation is believed only if it leaves next to nothing unexplained.
_BELIEVED, _DOUBTED = 0.05, 0.15


class Scatter:
    """Sums for each block of time, so that the covariance without any one block costs little."""

    def __init__(self, values: Floats, blocks: Ints, resolution: Floats, most_modes: int) -> None:
        modes = find_modes(values, resolution, most_modes)
        residuals = values - group_means(modes, values, modes.max() + 1).take(modes, 0)
        counts = np.bincount(blocks)
        self._blocks = np.flatnonzero(counts)
        self._counts = counts[self._blocks]
        self._sums = group_sums(blocks, residuals, len(counts))[self._blocks]
        parts = (residuals[start:end] for start, end in pairwise([0, *self._counts.cumsum()]))
        self._squares = np.array([part.T @ part for part in parts])
        # Without this, a sensor that is constant in some blocks can get a negative variance.
        self._rounding = np.diag(1e-12 * np.einsum("bii->i", self._squares) / len(values))

    @property
    def fewest_rows(self) -> int:
        """Without any one block. Every space allows for so few, or their distances would differ."""
        return int(self._counts.sum() - self._counts.max())

    def covariances(self, without: Sequence[int] = (NO_BLOCK,)) -> Floats:
        """Without each of these blocks in turn."""
        kept = self._blocks != np.array(without)[:, None]
        weights = kept / (kept @ self._counts)[:, None]
        means, squares = weights @ self._sums, np.tensordot(weights, self._squares, 1)
        found: Floats = squares - means[:, None] * means[:, :, None] + self._rounding
        return found

    def wander(self, floor: Floats) -> Floats:
        """Covariance to add for sensors still on their way somewhere, whose range is not known.

        Sensors that wander together get room together, so their relation is still watched.
        """
        total = self.covariances()[0] + np.diag(floor**2)
        unit = np.sqrt(total.diagonal())
        means = self._sums / np.sqrt(self._counts * self._counts.sum())[:, None] / unit
        together = means * np.sqrt(_room((means**2).sum(axis=0)))
        precision = np.linalg.inv(total / np.outer(unit, unit) + 1e-6 * np.eye(len(unit)))
        unexplained = ((means @ precision) ** 2).sum(axis=0) / precision.diagonal()
        free = 1 / precision.diagonal()
        doubt = np.clip((free - _BELIEVED) / (_DOUBTED - _BELIEVED), 0, 1) ** 2
        alone = _room(unexplained) * free + doubt * (together**2).sum(axis=0)
        room: Floats = (together.T @ together + np.diag(alone)) * np.outer(unit, unit)
        return room


def _room(between_blocks: Floats) -> Floats:
    """From the share of variance between blocks. The small share that chance gives gets none."""
    return between_blocks**4


def resolutions(values: Floats) -> Floats:
    """Each sensor's smallest step, or zero if it never moved."""
    steps = np.diff(_in_order(values))
    steps[steps == 0] = np.inf
    smallest = np.fmin.reduce(steps, axis=1, initial=np.inf).astype(np.float64)
    return np.where(np.isfinite(smallest), smallest, 0.0)


def _in_order(values: Floats) -> Floats:
    """By sensor and rank."""
    ordered = by_column(values.astype(np.float32))
    ordered.sort()
    return ordered


def noise_floor(centre: Floats, resolution: Floats) -> Floats:
    """The least spread a sensor may have: that of rounding to its steps."""
    constant = _CONSTANT_TOLERANCE * np.abs(centre) + 1e-12
    return np.where(resolution > 0, resolution / np.sqrt(12), constant)


def find_modes(values: Floats, resolution: Floats, most: int) -> Ints:
    """Label well-separated operating modes, by cutting wherever a sensor leaves a wide gap.

    Otherwise the distance between modes would pass for noise, and hide faults in that direction.
    """
    labels = np.zeros(len(values), np.int64)
    pending, modes = deque([np.arange(len(values))]), 1
    while pending and modes < most:
        rows = pending.popleft()
        if (upper := _cut(values.take(rows, 0), resolution)) is not None:
            labels[rows[upper]] = modes
            pending += [rows[upper], rows[~upper]]
            modes += 1
    return labels


def _cut(values: Floats, resolution: Floats) -> Bools | None:
    strays = 1 + len(values) // 100  # readings caught on the way from one mode to another
    places = len(values) - 2 * _SMALLEST_MODE - strays + 2
    if places < 1:
        return None
    ordered = _in_order(values)

    def side(offset: int) -> Floats:
        return ordered[:, _SMALLEST_MODE - 1 + offset :][:, :places]

    low, high, near = side(0), side(strays), _SMALLEST_MODE // 2
    gaps, extent = high - low, high[:, -1:] - low[:, :1]
    least = np.maximum(3 * resolution[:, None], _MODE_GAP * extent)
    if (gaps.max(axis=1, keepdims=True) <= least).all():
        return None
    # Rows crowd on both sides of a true gap; in a long tail they are sparse anyway.
    sparseness = np.maximum(low - side(-near), side(strays + near) - high)
    sensors, at = np.nonzero((gaps > least) & (gaps > 2 * sparseness))
    if not len(at):
        return None
    widest = (gaps[sensors, at] / extent[sensors, 0]).argmax()
    cell = sensors[widest], at[widest]
    upper: Bools = values[:, cell[0]] > low[cell] + gaps[cell] / 2
    if upper.all() or not upper.any():
        return None
    sides = upper.astype(np.int64)
    means = group_means(sides, values, 2)
    variances = group_means(sides, (values - means.take(sides, 0)) ** 2, 2)
    apart = (means[0] - means[1]) ** 2 > 4 * variances.sum(axis=0)
    # A gap in one sensor alone is more likely its coarse steps.
    return upper if apart.sum() >= 2 else None
