"""One view of the readings, as they are or smoothed, calibrated on held-out blocks of time."""

import math
from dataclasses import dataclass

import numpy as np

from app.detection.arrays import Bools, Floats, Ints
from app.detection.neighbours import Index
from app.detection.space import Scatter, Space

BLOCKS = 5
FENCE = 0.15
_NEAREST_FENCE = 4.0
LEAST_STEP = 0.07
LEAST_SCALE = 0.5
RADIUS = 3.0
MOST_STEP = 0.5


@dataclass(frozen=True)
class View:
    space: Space
    scale: float  # the distance that one healthy reading in a hundred exceeds
    step: float  # how much further, in scales, each tenfold rarer distance is taken to lie

    def limit(self, chance: float) -> float:
        """The distance, in scales, that healthy readings exceed with at most about this chance.

        This goes far beyond the data, so it assumes an exponential tail whatever family fits.
        """
        growth = math.exp(self.step * max(math.log10(0.01 / chance), 0.3))
        return ((self.scale + RADIUS) * growth - RADIUS) / self.scale


@dataclass(frozen=True)
class HeldOut:
    """Each row's neighbours among the other blocks, in a space fitted without its own."""

    distances: Floats
    indices: Ints


def time_blocks(count: int) -> Ints:
    return np.arange(count) * BLOCKS // count


def hold_out(
    values: Floats, blocks: Ints, asked: Bools, scatter: Scatter, slack: Floats, k: int, metric: str
) -> HeldOut:
    """Search for the `asked` rows. A reading's neighbours in time would flatter its distance."""
    distances = np.full((len(values), k), np.nan)
    indices = np.zeros((len(values), k), np.int64)
    for block in np.unique(blocks[asked]):
        points = scatter.space(slack, without=block).project_reference(values)
        others, own = np.flatnonzero(blocks != block), asked & (blocks == block)
        distances[own], found = Index(points[others], metric).search(points[own], k)
        indices[own] = others[found]
    return HeldOut(distances, indices)


def fence(distances: Floats) -> float:
    """The distance past which rows are no part of the healthy tail, however heavy that is.

    A tail thins out steadily. Outliers lie beyond a stretch that is nearly empty.
    """
    ordered = np.sort(distances)
    limit = max(2 * float(ordered[int(0.9 * len(ordered))]), _NEAREST_FENCE)
    while True:
        inner, outer = np.searchsorted(ordered, (limit / 1.5, limit), "right")
        if outer - inner <= (len(ordered) - outer) * FENCE:
            return limit
        limit *= 1.2


def calibrate(space: Space, distances: Floats, margin: float) -> View:
    high, highest = np.quantile(distances, [0.9, 0.99])
    scale = max(float(highest), LEAST_SCALE)
    return View(space, scale, margin * min(max(math.log((highest + RADIUS) / (high + RADIUS)), LEAST_STEP), MOST_STEP))
