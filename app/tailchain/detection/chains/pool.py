"""The nearest points not yet taken, which the published chain methods ask for at every step.

A neighbour graph answers most questions. When a point's listed neighbours are all taken, the blocks
are searched, so the answer is exact and no n × n matrix is needed.
"""

from typing import NamedTuple

import numpy as np

from tailchain.detection.arrays import Floats, Ints, kernel
from tailchain.detection.search.block_search import NOBODY, keep, key_distance
from tailchain.detection.search.blocks import ROW_MASK, Blocks
from tailchain.detection.search.neighbours import Index
from tailchain.detection.search.simd import (
    LANES,
    first_lane,
    lanes_within,
    measure_block,
    measure_boxes,
)


class Pool(NamedTuple):
    """Point `p` is taken when `taken[slots[p]]` is 1. Users leave nothing taken when they end."""

    distances: Floats
    indices: Ints
    slots: Ints
    taken: Ints
    layout: Blocks
    scale: float
    squared: bool


def make_pool(index: Index, width: int) -> Pool:
    """Any `width` of graph gives the same answers. A wider one needs fewer block searches."""
    distances, indices = index.search_self(min(width, len(index) - 1))
    slots = np.argsort(index.layout.rows)
    taken = np.zeros(len(slots), np.int32)
    return Pool(distances, indices, slots, taken, index.layout, index.scale, index.squared)


@kernel
def nearest_free(pool: Pool, point: int, limit: float, targets: Ints, lengths: Floats) -> int:
    """Fill `targets` and `lengths` with the free points nearest a taken one, and count them.

    Points further than `limit` may be left out.
    """
    found = 0
    for rank in range(pool.indices.shape[1]):
        if pool.distances[point, rank] > limit:
            return found
        other = pool.indices[point, rank]
        if not pool.taken[pool.slots[other]]:
            targets[found], lengths[found] = other, pool.distances[point, rank]
            found += 1
            if found == len(targets):
                return found
    return _search_free(pool, point, limit, targets, lengths)


@kernel
def _search_free(pool: Pool, point: int, limit: float, targets: Ints, lengths: Floats) -> int:
    blocks, boxes, rows, _ = pool.layout
    taken = pool.taken.reshape(-1, LANES)
    home, last = pool.slots[point] // LANES, len(targets) - 1
    query = np.empty((1, blocks.shape[1]), np.float32)
    for sensor in range(blocks.shape[1]):
        query[0, sensor] = blocks[home, sensor, pool.slots[point] % LANES]
    radius = limit * pool.scale * 1.0001
    bits = np.float32(radius * radius if pool.squared else radius).view(np.int32)
    empty = min(np.int64(bits + 1) << 32, NOBODY)
    best = np.full((1, last + 1), empty)
    bounds, measured = np.empty((1, LANES), np.int32), np.empty((1, LANES), np.int32)
    for turn in range(len(boxes)):
        shelf = (home // LANES + turn) % len(boxes)
        measure_boxes(boxes, shelf, query, 0, pool.squared, bounds)
        near = lanes_within(bounds, 0, best[0, last] >> 32)
        while near:
            lane = first_lane(near)
            near &= near - 1
            block = shelf * LANES + lane
            free = lanes_within(taken, block, 0)
            if free and np.int64(bounds[0, lane]) << 32 | rows[block * LANES] < best[0, last]:
                measure_block(blocks, block, query, (0,), pool.squared, measured, (0,))
                closer = free & lanes_within(measured, 0, best[0, last] >> 32)
                keep(measured, 0, closer, rows, block, best, 0, False)
    found = 0
    while found <= last and best[0, found] < empty:
        targets[found] = best[0, found] & ROW_MASK
        lengths[found] = key_distance(best[0, found], pool.squared) / pool.scale
        found += 1
    return found
