"""Cascaded chain outlier detection (CCOD): Algorithm 1 of the paper. See docs/papers.md.

A chain walks from a random start to the nearest point it has not visited, again and again, until a
link is more than `gamma` times its mean link. Its points are normal if there are at least k.
Repeats of a point come along with it, and count towards neither the mean nor the size.
"""

import math

import numpy as np

from tailchain.detection.arrays import Floats, Ints, kernel
from tailchain.detection.chains.pcod import Chains
from tailchain.detection.chains.pool import Pool, nearest_free


def cascade_chains(pool: Pool, k: int, gamma: float, seed: int = 0) -> Chains:
    """Chains overlap. A point is labelled with the first that held it."""
    count = len(pool.indices)
    labels, mean_links = np.full(count, -1), np.empty(count)
    starts = np.random.default_rng(seed).permutation(count)
    _walk_chains(pool, starts, k, float(gamma), labels, mean_links)
    return Chains.from_labels(labels, mean_links)


@kernel
def _walk_chains(
    pool: Pool, starts: Ints, k: int, gamma: float, labels: Ints, mean_links: Floats
) -> None:
    path = np.empty(len(starts), np.int64)
    nearest, lengths = np.empty(1, np.int64), np.empty(1)
    found = 0
    for start in starts:
        if labels[start] >= 0:
            continue
        # The chain is path[first:end], and the pre-chain path[before:first].
        path[0], pool.taken[pool.slots[start]] = start, 1
        before, first, end = 0, 0, 1
        total, links, total_before, links_before, bridge = 0.0, 0, 0.0, 0, 0.0
        while links or end - first < k:  # k identical points are a chain, with nothing to go by.
            mean = total / links if links else math.inf
            if not nearest_free(pool, path[end - 1], gamma * mean, nearest, lengths):
                break
            length = lengths[0]
            if length > gamma * mean:
                break
            path[end], pool.taken[pool.slots[nearest[0]]] = nearest[0], 1
            end += 1
            if 0 < links < k - 1 and 0 < length < mean / gamma:
                before, first = first, end - 1
                total_before, links_before, bridge = total, links, length
                total, links = 0.0, 0
            elif length > 0:
                total, links = total + length, links + 1
                if before < first and links > 1 and links_before + links + 2 >= k:
                    if 1 / gamma <= total_before / links_before / (total / links) <= gamma:
                        first = before
                        total, links = total + total_before + bridge, links + links_before + 1
                    before = first
        normal, fresh = links + 1 >= k if links else end - first >= k, False
        for at in range(end):
            pool.taken[pool.slots[path[at]]] = 0
            if normal and at >= first and labels[path[at]] < 0:
                labels[path[at]], fresh = found, True
        if fresh:
            mean_links[found] = total / max(links, 1)
            found += 1
