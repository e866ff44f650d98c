"""The space in which distances are measured: readings whitened by their healthy covariance.

Whitening makes units irrelevant and turns a broken correlation into a long distance.
"""

from dataclasses import dataclass

import numpy as np

from app.detection.arrays import Floats, Ints, kernel

MAX_MODES = 12
RIDGE = 1e-4  # no direction counts as quieter than this share of a sensor's variance
WANDER = 100.0
SPIKY = 4.0
SPIKY_GAIN = 1.0
SPIKY_SHARE = 0.0
WANDER_FROM = 0.1
WANDER_POWER = 2
_MODE_GAP = 0.15  # of a sensor's range, with next to no readings in it
_SMALLEST_MODE = 0.004
# A sensor that never moved has no unit, so any clear change in it counts the same, and is far.
_CONSTANT_REACH = 40.0
_FARTHEST = 1e30


@dataclass(frozen=True)
class Space:
    unit: Floats  # each sensor's scale
    reach: Floats  # how many units a sensor can count for
    matrix: Floats  # from scaled readings to the space

    def project(self, values: Floats) -> Floats:
        """Exactly the same for a row whatever batch it is in, which BLAS does not promise."""
        points = np.empty(values.shape)
        _project(values, self.unit, self.reach, self.matrix, points)
        return points

    def project_reference(self, values: Floats) -> Floats:
        return values @ (self.matrix / self.unit[:, None])


@kernel
def _project(values: Floats, unit: Floats, reach: Floats, matrix: Floats, points: Floats) -> None:
    sensors = len(unit)
    for row in range(len(values)):
        for axis in range(sensors):
            points[row, axis] = 0.0
        for sensor in range(sensors):
            scaled = max(-reach[sensor], min(reach[sensor], values[row, sensor] / unit[sensor]))
            for axis in range(sensors):
                points[row, axis] += scaled * matrix[sensor, axis]


class Scatter:
    """The spread of healthy rows within their operating modes, summed by block of time.

    `space(without=block)` then gives a space that has never seen that block, at little cost.
    """

    def __init__(self, values: Floats, blocks: Ints, floor: Floats, resolution: Floats, prior=0.0) -> None:
        """`floor` is the least spread a sensor may have; a `resolution` of zero marks a constant."""
        modes = find_modes(values, resolution)
        residuals = values.copy()
        for mode in range(modes.max() + 1):
            residuals[modes == mode] -= values[modes == mode].mean(axis=0)
        parts = np.split(residuals, np.flatnonzero(np.diff(blocks)) + 1)
        self._blocks = np.unique(blocks)
        self._counts = np.array([len(part) for part in parts])
        self._sums = np.array([part.sum(axis=0) for part in parts])
        self._squares = np.array([part.T @ part for part in parts])
        self._floor = floor
        self._prior = prior
        self.covariance = self._squares.sum(axis=0) / len(values)
        self._extreme = np.sort(np.abs(residuals), axis=0)[-1 - max(int(SPIKY_SHARE * len(values)), 1)]
        self._reach = np.where(resolution > 0, _FARTHEST, _CONSTANT_REACH)

    def slack(self) -> Floats:
        """The share of each sensor's variance that lies between blocks of time, from 0 to 1."""
        total = np.einsum("bii->i", self._squares) + self._counts.sum() * self._floor**2
        share: Floats = (self._sums**2 / self._counts[:, None]).sum(axis=0) / total
        spiky = (self._extreme / SPIKY) ** 2 * self._counts.sum() / total
        self.spiky = np.maximum(spiky - 1, 0)
        self.variance = total / self._counts.sum()
        return wander_slack(share)

    def space(self, slack: Floats, without: int = -1) -> Space:
        """`slack` is added to each sensor's variance, as a multiple of it."""
        kept = self._blocks != without
        count = self._counts[kept].sum()
        mean = self._sums[kept].sum(axis=0) / count
        covariance = self._squares[kept].sum(axis=0) / count - np.outer(mean, mean)
        variance = np.maximum(covariance.diagonal(), 0)
        np.fill_diagonal(covariance, variance * (1 + slack) + self._floor**2)
        covariance += self._prior
        unit = np.sqrt(covariance.diagonal())
        strengths, axes = np.linalg.eigh(covariance / np.outer(unit, unit))
        # With few rows for each sensor, the weakest directions look quieter than they are.
        ridge = RIDGE + (len(unit) / count) ** 4
        matrix = (axes / np.sqrt(np.maximum(strengths, 0) + ridge)) @ axes.T
        return Space(unit, self._reach, matrix)


def wander_slack(wander: Floats) -> Floats:
    """A sensor still on its way somewhere has not shown its range yet, so it is given room."""
    return WANDER * (np.maximum(wander - WANDER_FROM, 0) / (1 - WANDER_FROM)) ** WANDER_POWER


def resolutions(values: Floats) -> Floats:
    """Each sensor's smallest step, or zero if it never moved."""
    steps = np.diff(np.sort(values, axis=0), axis=0)
    smallest = np.where(steps > 0, steps, np.inf).min(axis=0)
    return np.where(np.isfinite(smallest), smallest, 0.0)


def find_modes(values: Floats, resolution: Floats) -> Ints:
    """Label well-separated operating modes, by cutting wherever a sensor leaves a wide gap.

    Otherwise the distance between modes would pass for noise, and hide faults in that direction.
    """
    count = len(values)
    labels = np.zeros(count, np.int64)
    smallest = max(int(_SMALLEST_MODE * count), 10)
    pending, modes = [0], 1
    while pending and modes < MAX_MODES:
        mode = pending.pop(0)
        rows = np.flatnonzero(labels == mode)
        strays = 1 + len(rows) // 100  # readings caught on the way from one mode to another
        if len(rows) < 2 * smallest + strays:
            continue
        ordered = np.sort(values[rows], axis=0)[smallest - 1 : len(rows) - smallest + 1]
        gaps = ordered[strays:] - ordered[:-strays]
        wide = (gaps > 3 * resolution) & (gaps > 0)
        # Rows crowd on both sides of a true gap; in a long tail they are sparse anyway.
        whole = np.sort(values[rows], axis=0)
        half = smallest // 2
        below = whole[smallest - 1 :][: len(gaps)] - whole[smallest - 1 - half :][: len(gaps)]
        above = whole[smallest - 1 + strays + half :][: len(gaps)] - ordered[strays:]
        wide &= gaps > 2 * np.maximum(below, above)
        share = np.divide(gaps, ordered[-1] - ordered[0], out=np.zeros_like(gaps), where=wide)
        at, sensor = np.unravel_index(share.argmax(), share.shape)
        if share[at, sensor] <= _MODE_GAP:
            continue
        upper = values[rows, sensor] > ordered[at, sensor] + gaps[at, sensor] / 2
        one, other = values[rows[upper]], values[rows[~upper]]
        apart = (one.mean(axis=0) - other.mean(axis=0)) ** 2 > 4 * (one.var(axis=0) + other.var(axis=0))
        if apart.sum() >= 2:  # A gap in one sensor alone is more likely its coarse steps.
            labels[rows[upper]] = modes
            pending += [mode, modes]
            modes += 1
    return labels
