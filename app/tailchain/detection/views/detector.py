"""The distance views of one set of sensors, and the chains of the first."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tailchain.detection.arrays import Bools, Floats, Ints, kernel
from tailchain.detection.chains.pcod import CHAIN_K, Chains, link_ratios
from tailchain.detection.tuning import INSTANT, VIEWS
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

    def __getitem__(self, rows: Bools | Ints) -> "Sample":
        return Sample(self.tables[:, rows], self.regular[rows])


class Scores(NamedTuple):
    distances: Floats  # by row and view, in scales; NaN where a view has no say
    neighbours: list[Ints]  # in each view
    in_chain: Bools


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
    def _reach(self) -> Floats:
        return self.chains.reach

    def sample(self) -> Sample:
        return Sample(np.stack([view.rows for view in self.views]) + self.centre, self.regular)

    def score(self, tables: Floats) -> Scores:
        """The tables are as in a `Sample`, less `centre`."""
        count, wanted = tables.shape[1], max(self.k, CHAIN_K)
        distances, neighbours = np.empty((count, len(VIEWS))), []
        for number in VIEWS:
            if number >= min(len(self.views), len(tables)):
                distances[:, number] = np.nan
                continue
            view, k = self.views[number], wanted if number == INSTANT else self.k
            links, near = view.index.search(view.space.project(tables[number]), k)
            _in_scales(links, self.k, view.scale, number, distances)
            neighbours.append(near)
            if number == INSTANT:
                in_chain = link_ratios(self._reach, links, near, CHAIN_K) <= self.gamma
        return Scores(distances, neighbours, in_chain)


@kernel
def _in_scales(links: Floats, k: int, scale: float, view: int, distances: Floats) -> None:
    """NumPy would take longer to start on one reading."""
    for row in range(len(links)):
        distances[row, view] = links[row, k - 1] / scale
