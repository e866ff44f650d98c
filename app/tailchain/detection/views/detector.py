"""A fitted detector for one set of sensors: two views, a tail and the chains."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tailchain.detection.arrays import Bools, Floats, Ints, kernel
from tailchain.detection.chains.pcod import CHAIN_K
from tailchain.detection.distributions.tail import Tail, p_value
from tailchain.detection.search.neighbours import Index
from tailchain.detection.views.view import View

# The columns of a score. LAG is how far the smoothed reading is from the reading itself.
INSTANT, SMOOTHED, DISTANCE, P_VALUE, IN_CHAIN, LAG = range(6)
_SMOOTHED_RUN = 4  # smoothed readings cross a threshold in runs, and a run is one alarm


@dataclass(frozen=True)
class Sample:
    """Healthy rows, oldest first."""

    values: Floats
    smoothed: Floats  # NaN in rows whose smoother had not settled
    regular: Bools  # evenly spread in time. The others only serve as neighbours, for rare modes.

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Bools | Ints) -> "Sample":
        return Sample(self.values[rows], self.smoothed[rows], self.regular[rows])


class Scores(NamedTuple):
    table: Floats  # a row for each reading, in the columns above; each view's distance in scales
    neighbours: tuple[Ints, Ints]  # in each view


@dataclass(frozen=True)
class Detector:
    k: int
    metric: str
    centre: Floats
    # The reference less its centre, in float32, a row for each sensor.
    values: Floats
    smoothed: Floats
    regular: Bools
    instant_view: View
    smoothed_view: View | None
    usual_lag: float  # in scales; a longer one means that the machine has changed its mode
    tail: Tail
    held_out: Floats  # the distances that the tail was fitted to
    chain_labels: Ints
    mean_links: Floats
    gamma: float

    @cached_property
    def settled_rows(self) -> Ints:
        return np.flatnonzero(~np.isnan(self.smoothed[0]))

    @cached_property
    def indexes(self) -> tuple[Index, Index | None]:
        instant = Index(self.instant_view.space.project_reference(self.values.T), self.metric)
        if self.smoothed_view is None:
            return instant, None
        points = self.smoothed_view.space.project_reference(self.smoothed.T[self.settled_rows])
        return instant, Index(points, self.metric)

    @cached_property
    def precision(self) -> Floats:
        return self.instant_view.space.matrix @ self.instant_view.space.matrix.T

    @cached_property
    def _reach(self) -> Floats:
        reach: Floats = np.append(self.mean_links, 0.0)[self.chain_labels] * self.gamma
        return reach

    def limits(self, chance: float) -> tuple[float, float]:
        """Each view's alarm threshold, in scales."""
        slow = self.smoothed_view or self.instant_view
        return self.instant_view.limit(chance), slow.limit(chance * _SMOOTHED_RUN)

    def sample(self) -> Sample:
        return Sample(self.values.T + self.centre, self.smoothed.T + self.centre, self.regular)

    def score(self, values: Floats, smoothed: Floats) -> Scores:
        """Both are given less `centre`. Rows of `smoothed` may be NaN."""
        instant, smoother = self.indexes
        points = self.instant_view.space.project(values)
        lasting = self.instant_view.space.project(smoothed)
        links, near = instant.search(points, max(self.k, CHAIN_K))
        slow_links, slow_near, slow_scale = links, near, np.nan
        if smoother is not None and self.smoothed_view is not None:
            slow_links, slow_near = smoother.search(
                self.smoothed_view.space.project(smoothed), self.k
            )
            slow_scale = self.smoothed_view.scale
        table = np.empty((len(values), 6))
        _tabulate(
            links, near, slow_links, smoothed, points, lasting, self.metric == "euclidean",
            self.k, self.instant_view.scale, slow_scale,
            self.tail.distances, self.tail.log_chances, self._reach, table,
        )  # fmt: skip
        return Scores(table, (near, slow_near))


@kernel
def _tabulate(
    links: Floats, near: Ints, slow_links: Floats, smoothed: Floats, points: Floats,
    lasting: Floats, euclidean: bool, k: int, scale: float, slow_scale: float,
    distances: Floats, log_chances: Floats, reach: Floats, table: Floats,
) -> None:  # fmt: skip
    for row in range(len(table)):
        instant = links[row, k - 1] / scale
        slow = np.nan if np.isnan(smoothed[row, 0]) else slow_links[row, k - 1] / slow_scale
        distance = slow if slow > instant else instant
        table[row, INSTANT], table[row, SMOOTHED], table[row, DISTANCE] = instant, slow, distance
        apart = 0.0
        for axis in range(points.shape[1]):
            step = abs(points[row, axis] - lasting[row, axis])
            apart += step * step if euclidean else step
        table[row, LAG] = (np.sqrt(apart) if euclidean else apart) / scale
        table[row, P_VALUE] = p_value(distances, log_chances, distance)
        table[row, IN_CHAIN] = 0.0
        for rank in range(CHAIN_K):
            if 0 < reach[near[row, rank]] >= links[row, rank]:
                table[row, IN_CHAIN] = 1.0
