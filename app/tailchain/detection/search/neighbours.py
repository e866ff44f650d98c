"""Exact nearest neighbours, in float32."""

import math
from typing import Any

import numpy as np

from tailchain.detection.arrays import Floats, Ints
from tailchain.detection.cores import share_rows
from tailchain.detection.search.block_search import search
from tailchain.detection.search.blocks import lay_out

# Points are centred, then scaled to within 2**32 of zero, so that squares neither overflow nor
# vanish. The centre is a median and the scale a power of two, so ties stay ties.
_POINT_BITS = 32
_CENTRE_SAMPLE = 32
_PAIRS_TO_SHARE = 1_000_000  # of a query and a point: about a millisecond's work


class Index:
    """Finite points, searchable by distance. Of equally distant points, the earlier is nearer."""

    def __init__(self, points: Floats, metric: str) -> None:
        if metric not in ("euclidean", "manhattan"):
            raise ValueError(f"unknown metric {metric!r}")
        self.metric = metric
        self.squared = metric == "euclidean"
        self._count = len(points)
        sample = np.sort(points[:: max(1, self._count // _CENTRE_SAMPLE)], axis=0)
        self._centre: Floats = sample[len(sample) // 2].astype(np.float64)
        centred = points - self._centre
        extent = max(centred.max(initial=0.0), -centred.min(initial=0.0))
        if not math.isfinite(extent):
            raise ValueError("points must be finite")
        self.scale: float = 2.0 ** min(_POINT_BITS - math.frexp(extent)[1], 500)
        centred *= self.scale
        self.layout = lay_out(centred)

    def __len__(self) -> int:
        return self._count

    @property
    def points(self) -> Floats:
        """The points in their first order, rebuilt from the float32 blocks."""
        return self._centred_points() + self._centre

    def search(self, queries: Floats, k: int) -> tuple[Floats, Ints]:
        """Each query's k nearest points, nearest first. A query that is not finite gets NaN."""
        return self._search(queries, self._centre, k, False)

    def search_self(self, k: int) -> tuple[Floats, Ints]:
        """Each point's k nearest among the other points."""
        return self._search(self._centred_points(), np.zeros_like(self._centre), k, True)

    def arguments(self, sensors: int, k: int) -> tuple[Any, ...]:
        """The first of the `search` kernel's, for a caller that is a kernel itself."""
        self._check(sensors, k)
        return (*self.layout, self._centre, self.scale, self.squared)

    def _check(self, sensors: int, k: int, others: bool = False) -> None:
        if sensors != len(self._centre) or not 0 < k <= self._count - others:
            raise ValueError(
                f"cannot find {k} neighbours in {sensors} dimensions "
                f"among {self._count} points in {len(self._centre)}"
            )

    def _centred_points(self) -> Floats:
        blocks, _, rows, _ = self.layout
        points = np.empty((len(rows), len(self._centre)))
        points[rows] = blocks.transpose(0, 2, 1).reshape(points.shape)
        points /= self.scale
        return points[: self._count]

    def _search(self, queries: Floats, centre: Floats, k: int, others: bool) -> tuple[Floats, Ints]:
        queries = np.ascontiguousarray(queries, np.float64)
        count, sensors = queries.shape
        self._check(sensors, k, others)
        if not sensors:  # Every point is as near as any other.
            ranks = np.tile(np.arange(k), (count, 1))
            return np.zeros((count, k)), ranks + (others & (ranks >= np.arange(count)[:, None]))
        if not queries.flags.writeable:
            queries = queries.copy()  # Numba would compile a second kernel for a read-only array.
        distances, indices = np.empty((count, k)), np.empty((count, k), np.int64)
        index = *self.layout, centre, self.scale, self.squared
        # The kernel knows a query's own point by its row, so those queries must stay together.
        if others or count * self._count < _PAIRS_TO_SHARE:
            search(*index, queries, others, distances, indices)
        else:
            share_rows(
                lambda rows: search(*index, queries[rows], False, distances[rows], indices[rows]),
                count,
            )
        return distances, indices
