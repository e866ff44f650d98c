"""One view of the readings, as they are or smoothed, calibrated on held-out blocks of time."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tailchain.detection.arrays import Bools, Floats, Ints
from tailchain.detection.columns import quantiles
from tailchain.detection.cores import beside
from tailchain.detection.search.neighbours import Index
from tailchain.detection.views.space import Space

BLOCKS = 5
_LEAST_SCALE = 0.5  # with few or coarse sensors, healthy distances may all be near zero
_CLOUD_RADIUS = 3.0  # from the middle of the healthy readings to where distances start to grow
_HEAVIEST = 0.5
_NEAREST_FENCE = 4.0
_EMPTY_SHARE = 0.15


@dataclass(frozen=True)
class View:
    rows: Floats  # the reference less its centre, in float32; NaN where this view has none
    metric: str
    space: Space
    scale: float  # the distance that one healthy reading in a hundred exceeds
    growth: float  # of the log of the radius, for each ten times rarer reading

    @cached_property
    def usable(self) -> Ints:
        """The row that each point of the index stands for."""
        return np.flatnonzero(~np.isnan(self.rows[:, 0]))

    @cached_property
    def index(self) -> Index:
        return Index(self.space.project_reference(self.rows.take(self.usable, 0)), self.metric)

    def distances_apart(self, table: Floats, blocks: Ints, own_blocks: Ints, k: int) -> Floats:
        """In scales, from each row of a table to the reference outside its block of time."""
        distances = np.full(len(table), np.nan)
        points, queries = self.index.points, self.space.project(table)
        for block in np.unique(blocks):
            others = Index(points[own_blocks[self.usable] != block], self.metric)
            distances[blocks == block] = others.search(queries[blocks == block], k)[0][:, -1]
        distances /= self.scale
        return distances

    def limit(self, chance: float) -> float:
        """The distance, in scales, that healthy readings exceed with about this chance.

        This goes far beyond the data, where a family's fit to the body means nothing. So it
        follows a power law from the measured tail, and is never nearer than a Gaussian's.
        """
        decades = math.log10(0.01 / chance)
        radius = (self.scale + _CLOUD_RADIUS) * math.exp(self.growth * decades)
        gaussian = self.scale + math.sqrt(_CLOUD_RADIUS**2 + 2 * math.log(10) * decades)
        return (max(radius, gaussian) - _CLOUD_RADIUS) / self.scale


class HeldOut(NamedTuple):
    """Each row's neighbours among the other blocks, in a space fitted without its own."""

    distances: Floats
    indices: Ints


def time_blocks(regular: Bools, *, staggered: bool = False) -> Ints:
    """Blocks with equally many regular rows. `staggered` ones start half a block later."""
    count = regular.sum()
    places = np.maximum(np.cumsum(regular) - 1, 0) * BLOCKS
    blocks: Ints = (places + staggered * count // 2) // count
    return blocks


def hold_out(
    values: Floats, blocks: Ints, usable: Bools, asked: Bools,
    spaces_without: Sequence[Space], k: int, metric: str,
) -> HeldOut:  # fmt: skip
    """Search for the `asked` rows. A reading's neighbours in time would flatter its distance."""
    distances = np.full((len(values), k), np.nan)
    indices = np.zeros((len(values), k), np.int64)
    searches = []
    for block in np.flatnonzero(np.bincount(blocks[asked])).tolist():
        points = spaces_without[block].project_reference(values)
        inside = blocks == block
        others, own = np.flatnonzero(usable & ~inside), np.flatnonzero(asked & inside)
        index = Index(points.take(others, 0), metric)
        searches.append((own, others, beside(index.search, points.take(own, 0), k)))
    for own, others, search in reversed(searches):
        distances[own], found = search()
        indices[own] = others.take(found)
    return HeldOut(distances, indices)


def fence(distances: Floats) -> float:
    """The distance past which rows are no part of the healthy tail, however heavy that is.

    A tail thins out steadily. Outliers lie beyond a stretch that is nearly empty.
    """
    ordered = np.sort(distances)
    limit = max(2 * float(ordered[int(0.9 * len(ordered))]), _NEAREST_FENCE)
    while True:
        inner, outer = np.searchsorted(ordered, (limit / 1.5, limit), "right")
        if outer - inner <= (len(ordered) - outer) * _EMPTY_SHARE:
            return limit
        limit *= 1.2


def without_strays(distances: Floats) -> Floats:
    """A mode seen in one block only is far from the rest, yet says nothing about the tail."""
    return np.where(distances <= fence(distances[~np.isnan(distances)]), distances, np.nan)


def measure_tail(distances: Floats) -> tuple[float, float]:
    """A view's scale, and the growth seen in the two rarest decades that the data reach."""
    levels = quantiles(distances[~np.isnan(distances)], [0.9, 0.99, 0.999])
    near, far = np.diff(np.log(levels + _CLOUD_RADIUS)).tolist()
    return max(float(levels[1]), _LEAST_SCALE), min(max(near, far), _HEAVIEST)
