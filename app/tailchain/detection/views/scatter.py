"""How healthy readings spread: within their operating modes, and block by block in time."""

from collections import deque

import numpy as np

from tailchain.detection.arrays import Bools, Floats, Ints

_MODE_GAP = 0.15  # of a sensor's range, with next to no readings in it
_SMALLEST_MODE = 10
_CONSTANT_TOLERANCE = 1e-6  # relative: a change this small is rounding in the sender
# Any two trends correlate. A relation is believed only if it leaves next to nothing unexplained.
_BELIEVED, _DOUBTED = 0.05, 0.15


class Scatter:
    """Sums for each block of time, so that the covariance without any one block costs little."""

    def __init__(self, values: Floats, blocks: Ints, resolution: Floats, most_modes: int) -> None:
        modes = find_modes(values, resolution, most_modes)
        means = [values.compress(modes == each, 0).mean(axis=0) for each in range(modes.max() + 1)]
        residuals = np.subtract(values, np.take(means, modes, 0), order="C")
        parts = np.split(residuals, np.flatnonzero(np.diff(blocks)) + 1)
        self._blocks = np.unique(blocks)
        self._counts = np.array([len(part) for part in parts])
        self._sums = np.array([part.sum(axis=0) for part in parts])
        self._squares = np.array([part.T @ part for part in parts])
        # Without this, a sensor that is constant in some blocks can get a negative variance.
        self._rounding = np.diag(1e-12 * np.einsum("bii->i", self._squares) / len(values))

    @property
    def fewest_rows(self) -> int:
        """Without any one block. Every space allows for so few, or their distances would differ."""
        return int(self._counts.sum() - self._counts.max())

    def rows(self, without: int = -1) -> int:
        return int(self._counts[self._blocks != without].sum())

    def covariance(self, without: int = -1) -> Floats:
        kept, rows = self._blocks != without, self.rows(without)
        mean = self._sums[kept].sum(axis=0) / rows
        covariance: Floats = self._squares[kept].sum(axis=0) / rows - np.outer(mean, mean)
        covariance += self._rounding
        return covariance

    def wander(self, floor: Floats) -> Floats:
        """Covariance to add for sensors still on their way somewhere, whose range is not known.

        Sensors that wander together get room together, so their relation is still watched.
        """
        total = self.covariance() + np.diag(floor**2)
        unit = np.sqrt(total.diagonal())
        means = self._sums / np.sqrt(self._counts * self.rows())[:, None] / unit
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
    steps = np.diff(np.sort(np.ascontiguousarray(values.T, np.float32)))
    smallest = steps.min(axis=1, where=steps > 0, initial=np.inf).astype(np.float64)
    return np.where(np.isfinite(smallest), smallest, 0.0)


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
    ordered = np.sort(np.ascontiguousarray(values.T, np.float32))

    def side(offset: int) -> Floats:
        return ordered[:, _SMALLEST_MODE - 1 + offset :][:, :places]

    low, high, near = side(0), side(strays), _SMALLEST_MODE // 2
    gaps, extent = high - low, high[:, -1:] - low[:, :1]
    # Rows crowd on both sides of a true gap; in a long tail they are sparse anyway.
    sparseness = np.maximum(low - side(-near), side(strays + near) - high)
    least = np.maximum(3 * resolution[:, None], _MODE_GAP * extent)
    sensors, at = np.nonzero((gaps > least) & (gaps > 2 * sparseness))
    if not len(at):
        return None
    widest = (gaps[sensors, at] / extent[sensors, 0]).argmax()
    cell = sensors[widest], at[widest]
    upper: Bools = values[:, cell[0]] > low[cell] + gaps[cell] / 2
    one, other = values.compress(upper, 0), values.compress(~upper, 0)
    if not (len(one) and len(other)):
        return None
    apart = (one.mean(axis=0) - other.mean(axis=0)) ** 2 > 4 * (one.var(axis=0) + other.var(axis=0))
    # A gap in one sensor alone is more likely its coarse steps.
    return upper if apart.sum() >= 2 else None
