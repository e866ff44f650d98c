"""The distance views of one set of sensors, and the chains of the first."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tailchain.detection.arrays import Bools, Floats, Ints, kernel
from tailchain.detection.chains.pcod import CHAIN_K, Chains, fill_link_ratios
from tailchain.detection.search.block_search import search
from tailchain.detection.tuning import INSTANT, VIEWS
from tailchain.detection.views.space import project
from tailchain.detection.views.view import View


@dataclass(frozen=True)
class Sample:
    """Healthy rows, oldest first."""

    tables: Floats  # by view, row and sensor. Past the first view, a whole row may be NaN.
    regular: Bools  # evenly spread in time. The others only serve as neighbours, for rare modes.

    @property
    def values(self) -> Floats:
        values: Floats = self.tables[INSTANT]
        return values

    def __len__(self) -> int:
        return len(self.regular)

    def __getitem__(self, rows: Bools | Ints) -> Sample:
        return Sample(self.tables[:, rows], self.regular[rows])


class Scores(NamedTuple):
    distances: Floats  # by row and view, in scales; NaN where a view has no say
    neighbours: Ints  # by view and row: the nearest k
    in_chain: Bools

    @staticmethod
    def blank(count: int, k: int) -> Scores:
        neighbours = np.empty((len(VIEWS), count, k), np.int64)
        return Scores(np.empty((count, len(VIEWS))), neighbours, np.empty(count, np.bool_))


@dataclass(frozen=True)
class Detector:
    k: int
    metric: str
    centre: Floats
    floor: Floats  # the least spread that each sensor may have
    regular: Bools
    views: tuple[View, ...]  # as many of `VIEWS` as had enough rows
    held_out: Floats  # each held-out row's largest distance, in scales
    chains: Chains
    gamma: float
    usual_lag: float  # of the smoothed values, in the first view; a longer one is a change of mode

    @cached_property
    def _arguments(self) -> list[tuple[Any, ...]]:
        """For `_measure`, by view."""
        reach, found = self.chains.reach, []
        for number, view in enumerate(self.views):
            space, wanted = view.space, max(self.k, CHAIN_K) if number == INSTANT else self.k
            index = view.index.arguments(len(self.centre), wanted)
            own = number, wanted, view.scale, reach, self.gamma
            found.append((*own, space.unit, space.reach, space.matrix, *index))
        return found

    def sample(self) -> Sample:
        return Sample(np.stack([view.rows for view in self.views]) + self.centre, self.regular)

    def score(self, tables: Floats) -> Scores:
        """The tables are as in a `Sample`, less `centre`."""
        scores = Scores.blank(tables.shape[1], self.k)
        self.fill(np.ascontiguousarray(tables, np.float64), scores)
        return scores

    def fill(self, tables: Floats, scores: Scores) -> None:
        """The same, into arrays that the caller has."""
        for arguments in self._arguments[: len(tables)]:
            _measure(tables, *scores, *arguments)


@kernel
def _measure(
    tables: Floats, distances: Floats, neighbours: Ints, in_chain: Bools,
    view: int, wanted: int, scale: float, chain_reach: Floats, gamma: float,
    unit: Floats, reach: Floats, matrix: Floats,
    blocks: Floats, boxes: Floats, rows: Ints, cuts: Floats, centre: Floats, zoom: float,
    squared: bool,
) -> None:  # fmt: skip
    """One view. It leaves those after it with no say, until they are measured too."""
    count, k = len(distances), neighbours.shape[2]
    points, links = np.empty((count, len(unit))), np.empty((count, wanted))
    near, ratios = np.empty((count, wanted), np.int64), np.empty(count)
    project(tables[view], unit, reach, matrix, points)
    others = view < 0  # never, but Numba would compile the search again for a literal False
    search(blocks, boxes, rows, cuts, centre, zoom, squared, points, others, links, near)
    for row in range(count):
        for later in range(view, distances.shape[1]):
            distances[row, later] = links[row, k - 1] / scale if later == view else np.nan
        for rank in range(k):
            neighbours[view, row, rank] = near[row, rank]
    if view == INSTANT:
        fill_link_ratios(chain_reach, links, near, min(CHAIN_K, wanted), ratios)
        for row in range(count):
            in_chain[row] = ratios[row] <= gamma
