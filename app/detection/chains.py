"""Parallel chain outlier detection (PCOD), repaired and deterministic. See docs/papers.md.

A chain grows outwards from its densest point, taking any point whose link to it is at most `gamma`
times its mean link. Points left in no chain of a useful size are outliers.
"""

import math
from dataclasses import dataclass

import numpy as np

from app.detection.arrays import Bools, Floats, Ints, kernel

CHAIN_K = 12
JOINING_SHARE = 0.993
GAMMA_RANGE = (1.05, 12.0)
_SHORTEST_LINK = 1e-30  # Stands in for a mean link of zero, and survives float32.


@dataclass(frozen=True)
class Chains:
    labels: Ints
    """The chain of each point, or -1 for an outlier."""
    mean_links: Floats
    """Each chain's mean link. Always positive: links between repeated points do not count."""
    sizes: Ints

    @property
    def reach(self) -> Floats:
        """Each point's chain's mean link, or 0 for an outlier."""
        return np.append(self.mean_links, 0.0)[self.labels]


def smallest_chain(k: int) -> int:
    """The paper's ⌈0.2k²⌉."""
    return -(-k * k // 5)


def find_chains(distances: Floats, indices: Ints, gamma: float) -> Chains:
    """Chain the points of a neighbour graph, as `Index.search_self` gives it."""
    return _Graph(distances, indices).chains(gamma)


def link_ratios(reach: Floats, distances: Floats, indices: Ints) -> Floats:
    """For each new point, its best link to a chained neighbour, in that chain's mean links.

    The point joins a chain if this is at most gamma. With no chained neighbour it is infinite.
    """
    with np.errstate(all="ignore"):
        ratios: Floats = np.fmin.reduce(distances / reach[indices], axis=1, initial=np.inf)
    return ratios


def choose_gamma(
    distances: Floats, indices: Ints, held_out_distances: Floats, held_out_indices: Ints
) -> float:
    """About the smallest gamma at which `JOINING_SHARE` of held-out healthy points join a chain."""
    graph = _Graph(distances, indices)
    low, high = GAMMA_RANGE
    for _ in range(7):
        gamma = math.sqrt(low * high)
        ratios = link_ratios(graph.chains(gamma).reach, held_out_distances, held_out_indices)
        if np.count_nonzero(ratios <= gamma) >= JOINING_SHARE * len(ratios):
            high = gamma
        else:
            low = gamma
    return high


class _Graph:
    """Links in both directions: in many dimensions, many ordinary points are nobody's neighbour."""

    def __init__(self, distances: Floats, indices: Ints) -> None:
        count, k = distances.shape
        distances = np.array(distances, np.float64, order="C")
        indices = np.array(indices, np.int64, order="C")
        self._smallest = max(min(smallest_chain(k), count // 2), 2)
        degrees = k + np.bincount(indices.ravel(), minlength=count)
        self._offsets = np.append(0, np.cumsum(degrees))
        self._targets = np.empty(2 * count * k, np.int64)
        self._lengths = np.empty(2 * count * k)
        _link_both_ways(distances, indices, self._offsets[:-1] + k, self._targets, self._lengths)

        totals, apart = distances.sum(axis=1), np.count_nonzero(distances, axis=1)
        self._starts = np.argsort(totals, kind="stable")
        # A point repeated more than k times has no link to measure by, so it takes the step
        # between other repeated points, which on coarse sensors is their resolution.
        repeated = np.flatnonzero((apart > 0) & (apart < k))
        steps = distances[repeated, k - apart[repeated]]
        step = np.median(steps) if len(steps) >= self._smallest else _SHORTEST_LINK
        self._first_links = np.where(apart > 0, totals / np.maximum(apart, 1), step)
        self._piled = apart == 0
        self._k = k

    def chains(self, gamma: float) -> Chains:
        count = len(self._starts)
        labels, mean_links = np.full(count, -1), np.empty(count)
        found = _grow_chains(
            self._offsets, self._targets, self._lengths, self._starts, self._first_links,
            self._piled, self._k, float(gamma), self._smallest, labels, mean_links,
        )  # fmt: skip
        return Chains(labels, mean_links[:found].copy(), np.bincount(labels[labels >= 0]))


@kernel
def _link_both_ways(
    distances: Floats, indices: Ints, free: Ints, targets: Ints, lengths: Floats
) -> None:
    """List each point's own k links, then those that lead to it, which start at `free[point]`."""
    k = indices.shape[1]
    for point in range(len(indices)):
        for rank in range(k):
            targets[free[point] - k + rank] = indices[point, rank]
            lengths[free[point] - k + rank] = distances[point, rank]
    for point in range(len(indices)):
        for rank in range(k):
            other = indices[point, rank]
            targets[free[other]], lengths[free[other]] = point, distances[point, rank]
            free[other] += 1


@kernel
def _grow_chains(
    offsets: Ints, targets: Ints, lengths: Floats, starts: Ints, first_links: Floats, piled: Bools,
    k: int, gamma: float, smallest: int, labels: Ints, mean_links: Floats,
) -> int:  # fmt: skip
    members = np.empty(len(starts), np.int64)
    found = 0
    for start in starts:
        if labels[start] >= 0:
            continue
        members[0], labels[start] = start, found
        total, links = first_links[start] * k, k
        size, swept = 1, 0
        while size > swept:  # The mean link moves, so links refused earlier get another try.
            swept, at = size, 0
            while at < size:
                for link in range(offsets[members[at]], offsets[members[at] + 1]):
                    other, length = targets[link], lengths[link]
                    if labels[other] < 0 and length * links <= gamma * total:
                        members[size], labels[other] = other, found
                        size += 1
                        total += length
                        links += length > 0
                at += 1
        if size >= smallest or piled[start]:
            mean_links[found] = total / links
            found += 1
        else:
            for at in range(size):
                labels[members[at]] = -1
    return found
