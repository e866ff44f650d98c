"""Parallel chain outlier detection (PCOD), repaired and as published. See docs/papers.md.

A chain grows outwards from a start, taking points whose link to it is at most `gamma` times its
mean link. Points left in no chain of a useful size are outliers.
"""

import math
from dataclasses import dataclass

import numpy as np

from tailchain.detection.arrays import Floats, Ints, kernel
from tailchain.detection.chains.pool import Pool, nearest_free

CHAIN_K = 12
JOINING_SHARE = 0.993
GAMMA_RANGE = (1.05, 12.0)
PAPER_GAMMA = 3.6
_COARSE_SHARE = 0.25  # Data is coarse if more of its points than this are repeats.
_RETRY_FACTOR = 1.1  # A member of a failed chain is a start only if this much sparser.
_SHORTEST_LINK = 1e-30  # Stands in for a mean link of zero, and survives float32.


@dataclass(frozen=True)
class Chains:
    labels: Ints
    """The chain of each point, or -1 for an outlier."""
    mean_links: Floats
    """Each chain's mean link. Always positive: links between repeated points do not count."""
    sizes: Ints

    @classmethod
    def from_labels(cls, labels: Ints, mean_links: Floats) -> Chains:
        sizes = np.bincount(labels[labels >= 0])
        return cls(labels, np.maximum(mean_links[: len(sizes)], _SHORTEST_LINK), sizes)

    @property
    def reach(self) -> Floats:
        """Each point's chain's mean link, or 0 for an outlier."""
        return np.append(self.mean_links, 0.0)[self.labels]


def smallest_chain(k: int) -> int:
    """The paper's ⌈0.2k²⌉."""
    return -(-k * k // 5)


def find_chains(distances: Floats, indices: Ints, gamma: float) -> Chains:
    """Chain the points of a neighbour graph, as `Index.search_self` gives it."""
    return Graph(distances, indices).chains(gamma)


def published_chains(pool: Pool, k: int, gamma: float, seed: int = 0) -> Chains:
    """The paper's Algorithm 2. Chains overlap; a point is labelled with the first that held it."""
    count = len(pool.indices)
    labels, mean_links = np.full(count, -1), np.empty(count)
    starts = np.random.default_rng(seed).permutation(count)
    _grow_chains(
        pool, pool.slots, pool.taken, np.empty(0, np.int64), np.empty(k, np.int64), np.empty(k),
        starts, np.zeros(count), np.full(count, smallest_chain(k)), 0, float(gamma),
        np.zeros(count), labels, mean_links,
    )  # fmt: skip
    return Chains.from_labels(labels, mean_links)


def link_ratios(reach: Floats, distances: Floats, indices: Ints, k: int) -> Floats:
    """For each new point, its best link to one of k neighbours, in that chain's mean links.

    The point joins a chain if this is at most gamma. With no chained neighbour it is infinite.
    """
    ratios = np.empty(len(distances))
    fill_link_ratios(reach, distances, indices, k, ratios)
    return ratios


@kernel
def fill_link_ratios(
    reach: Floats, distances: Floats, indices: Ints, k: int, ratios: Floats
) -> None:
    for point in range(len(ratios)):
        ratios[point] = np.inf
        for rank in range(k):
            mean_link = reach[indices[point, rank]]
            if mean_link > 0:
                ratios[point] = min(ratios[point], distances[point, rank] / mean_link)


def choose_gamma(graph: Graph, held_out_distances: Floats, held_out_indices: Ints) -> float:
    """About the smallest gamma at which `JOINING_SHARE` of held-out healthy points join a chain."""
    low, high = GAMMA_RANGE
    for _ in range(7):
        gamma = math.sqrt(low * high)
        reach = graph.chains(gamma).reach
        ratios = link_ratios(reach, held_out_distances, held_out_indices, graph.k)
        if np.count_nonzero(ratios <= gamma) >= JOINING_SHARE * len(ratios):
            high = gamma
        else:
            low = gamma
    return high


def typical_gamma(distances: Floats, indices: Ints) -> float:
    """A gamma for data with no known healthy part, from its neighbour graph alone.

    The paper found 3.6 in two dimensions. Links vary less as dimensions are added, so the slack
    above 1 shrinks in proportion to the dimension that the data really fills, judged by how fast
    distance grows with rank. Heavy tails widen it again: they show as points that are much sparser
    than their neighbours. Quartiles keep the outliers themselves out of both estimates.
    """
    radii = distances[:, -1]
    apart = distances[:, 0] > 0
    if np.count_nonzero(apart) < len(apart) / 4 or distances.shape[1] < 3:
        return PAPER_GAMMA
    growth = np.median(np.log(radii[apart, None] / distances[apart, :-1]).mean(axis=1))
    around = np.maximum(radii[indices[apart]].mean(axis=1), _SHORTEST_LINK)
    middle, upper = np.quantile(radii[apart] / around, [0.5, 0.75])
    gamma = max(1 + (PAPER_GAMMA - 1) * 2 * growth, middle * min(upper / middle, 2) ** 5)
    return float(np.clip(gamma, GAMMA_RANGE[0], PAPER_GAMMA))


class Graph:
    """Links in both directions: in many dimensions, many ordinary points are nobody's neighbour."""

    def __init__(self, distances: Floats, indices: Ints) -> None:
        count, k = distances.shape
        distances = np.array(distances, np.float64, order="C")
        indices = np.array(indices, np.int64, order="C")
        smallest = max(min(smallest_chain(k), count // 2), 2)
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
        step = np.median(steps) if len(steps) >= smallest else _SHORTEST_LINK
        self._first_links = np.where(apart > 0, totals / np.maximum(apart, 1), step)
        # On coarse sensors such a pile is an ordinary value, though the graph cannot see past it.
        coarse = np.mean(apart < k) > _COARSE_SHARE
        self._smallest = np.where(coarse & (apart == 0), 1, smallest)
        self.k = k

    def chains(self, gamma: float) -> Chains:
        count = len(self._starts)
        labels, mean_links = np.full(count, -1), np.empty(count)
        _grow_chains(
            None, np.arange(count), np.zeros(count, np.int32), self._offsets, self._targets,
            self._lengths, self._starts, self._first_links, self._smallest, self.k, float(gamma),
            np.zeros(count), labels, mean_links,
        )  # fmt: skip
        return Chains.from_labels(labels, mean_links)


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
    pool: Pool | None, slots: Ints, taken: Ints, offsets: Ints, targets: Ints, lengths: Floats,
    starts: Ints, first_links: Floats, smallest: Ints, first_weight: int, gamma: float,
    tried: Floats, labels: Ints, mean_links: Floats,
) -> None:  # fmt: skip
    """As published if given a pool; repaired, along the listed links, if not.

    Numba compiles each of the two without the other's branches.
    """
    members = np.empty(len(starts), np.int64)
    spent = np.zeros(len(starts), np.bool_)  # by place in `members`: it has no free link left
    found = 0
    for start in starts:
        if labels[start] >= 0 or (first_links[start] < tried[start] and smallest[start] > 1):
            continue
        members[0], spent[0], taken[slots[start]] = start, False, 1
        total, links = first_links[start] * first_weight, first_weight
        size, swept, at = 1, 0, 0
        while at < size:
            if pool is None:
                first = offsets[members[at]]
                last = first if spent[at] else offsets[members[at] + 1]
            else:
                # Each link taken can raise the mean, and with it the longest link allowed.
                slack = gamma * (1 + (gamma - 1) / max(links, 1)) ** len(targets)
                limit = slack * total / links if at else math.inf
                first, last = 0, nearest_free(pool, members[at], limit, targets, lengths)
            spent[at] = True
            # Unsigned indices spare Numba's check for negative ones, in the hottest loop of a fit.
            for link in range(np.uint64(first), np.uint64(last)):
                other = np.uint64(targets[link])
                if taken[np.uint64(slots[other])]:
                    continue
                length = lengths[link]
                joins = length * links <= gamma * total
                if pool is not None:
                    joins = at == 0 or (joins and length * links * gamma >= total)
                if joins:
                    members[size], spent[size], taken[slots[other]] = other, False, 1
                    size += 1
                    total += length
                    links += length > 0 or pool is not None
                else:
                    spent[at] = False
            at += 1
            if pool is None and at == size and size > swept:
                swept, at = size, 0  # The mean has moved, so refused links get another try.
        normal = size >= smallest[start]
        for at in range(size):
            taken[slots[members[at]]] = normal and pool is None
            if normal and labels[members[at]] < 0:
                labels[members[at]] = found
            # Without this, each member of a group too small would grow the same group again.
            tried[members[at]] = first_links[start] * _RETRY_FACTOR
        if normal:
            mean_links[found] = total / links
            found += 1
