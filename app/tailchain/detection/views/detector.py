"""The distance views of one set of sensors, and the chains of the first."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tailchain.detection.arrays import Bools, Floats, Ints, kernel
from tailchain.detection.chains.pcod import CHAIN_K, Chains, fill_link_ratios
from tailchain.detection.rounding import move_within_rounding
from tailchain.detection.search.block_search import search
from tailchain.detection.tuning import INSTANT, VIEWS
from tailchain.detection.views.space import project
from tailchain.detection.views.view import View

_ROUNDING_SEARCHES = 2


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


class CompiledView(NamedTuple):
    """A view, as the kernels need it."""

    number: int
    wanted: int  # neighbours
    scale: float
    chain_reach: Floats
    gamma: float
    unit: Floats
    reach: Floats
    matrix: Floats
    precision: Floats
    rows: Floats
    usable: Ints
    searched: tuple[Any, ...]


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
    def compiled(self) -> list[CompiledView]:
        reach, found = self.chains.reach, []
        for number, view in enumerate(self.views):
            space, wanted = view.space, max(self.k, CHAIN_K) if number == INSTANT else self.k
            found.append(CompiledView(
                number, wanted, float(view.scale), reach, float(self.gamma), space.unit,
                space.reach, space.matrix, space.precision, view.rows, view.usable,
                view.index.arguments(len(self.centre), wanted),
            ))  # fmt: skip
        return found

    def sample(self) -> Sample:
        return Sample(np.stack([view.rows for view in self.views]) + self.centre, self.regular)

    def score(self, tables: Floats) -> Scores:
        """The tables are as in a `Sample`, less `centre`."""
        scores = Scores.blank(tables.shape[1], self.k)
        tables = np.ascontiguousarray(tables, np.float64)
        for view in self.compiled[: len(tables)]:
            measure(view, tables, scores)
        return scores


@kernel
def _nearest(view: CompiledView, table: Floats, wanted: int) -> tuple[Floats, Ints]:
    points, links = np.empty(table.shape), np.empty((len(table), wanted))
    near = np.empty((len(table), wanted), np.int64)
    project(table, view.unit, view.reach, view.matrix, points)
    blocks, boxes, rows, cuts, centre, zoom, squared = view.searched
    others = wanted < 0  # never, but Numba would compile the search again for a literal False
    search(blocks, boxes, rows, cuts, centre, zoom, squared, points, others, links, near)
    return links, near


@kernel
def measure(view: CompiledView, tables: Floats, scores: Scores) -> None:
    """One view. It leaves those after it with no say, until they are measured too."""
    distances, neighbours, in_chain = scores
    count, k, number = len(distances), neighbours.shape[2], view.number
    links, near = _nearest(view, tables[number], view.wanted)
    for row in range(count):
        for later in range(number, distances.shape[1]):
            distances[row, later] = links[row, k - 1] / view.scale if later == number else np.nan
        for rank in range(k):
            neighbours[number, row, rank] = near[row, rank]
    if number == INSTANT:
        ratios = np.empty(count)
        fill_link_ratios(view.chain_reach, links, near, min(CHAIN_K, view.wanted), ratios)
        for row in range(count):
            in_chain[row] = ratios[row] <= view.gamma


@kernel
def undo_rounding(view: CompiledView, k: int, row: Floats, steps: Floats) -> None:
    """Move each value, within its rounding, to where the row lies nearest its neighbours."""
    given, usual = row.copy(), np.empty(len(row))
    for _ in range(_ROUNDING_SEARCHES):
        near = _nearest(view, row.reshape(1, -1), k)[1]
        for sensor in range(len(row)):
            total = 0.0
            for rank in range(k):
                total += view.rows[view.usable[near[0, rank]], sensor]
            usual[sensor] = total / k
        move_within_rounding(row, steps, usual, given, view.unit, view.precision)
