"""The kernels that search a `Blocks`.

A query measures its own block, then only those whose box is no further than its k-th neighbour so
far. Each neighbour is one sortable key, the bits of its distance and then its row, so the result
does not depend on the order in which blocks are visited.

Early on, most blocks seem to hold a neighbour, and sorting those in costs more than measuring. So
the blocks of a query's first shelf are held. Of each lane's least distance, the k-th
is close to the true k-th neighbour, and only points within it are sorted in.
"""

import math

import numpy as np

from tailchain.detection.arrays import Floats, Ints, kernel
from tailchain.detection.search.blocks import ROW_MASK, aligned_rows
from tailchain.detection.search.simd import (
    LANES,
    first_lane,
    lanes_within,
    measure_block,
    measure_boxes,
    rank_bound,
)

NOBODY = 0x7F7FFFFF << 32
"""The key of an empty place: the largest float32, which is still nearer than an unused lane."""
_QUERY_LIMIT = 2.0**56  # A query beyond this is pulled in along its ray, so squares stay finite.
_GROUP = 48  # Queries that visit a block together while it is in cache.


@kernel
def search(
    blocks: Floats, boxes: Floats, rows: Ints, cuts: Floats, centre: Floats, scale: float,
    squared: bool, queries: Floats, others: bool, distances: Floats, indices: Ints,
) -> None:  # fmt: skip
    """While it works, `indices` holds each query's keys, and `distances` its unit."""
    count, sensors = queries.shape
    k = distances.shape[1]
    # Enough blocks, from the query's own, to give it k neighbours to beat.
    seeds = k // LANES + 1 if k // LANES < len(blocks) else len(blocks)

    heads, following = np.empty(len(blocks), np.int64), np.empty(count, np.int64)
    _list_by_home(cuts, centre, scale, queries, len(blocks) - seeds, heads, following)

    room = count if count < _GROUP else _GROUP
    group = np.empty((room, sensors), np.float32)
    # The rows of `gaps`: each query's distances to the boxes, and then `depth` for each query,
    # which are its own block followed by those that it holds.
    depth = 1 + min(len(blocks), LANES)
    gaps = aligned_rows(room + room * depth)
    sources = np.empty(len(gaps), np.int64)
    members, homes, wanted, visitors, owns, ends = np.empty((6, room), np.int64)
    shortlist = np.empty((LANES, 2), np.int64)
    home, query = 0, heads[0]

    for start in range(0, count, _GROUP):
        size = room if start + room <= count else count - start
        for i in range(size):
            while query < 0:
                home += 1
                query = heads[home]
            own = room + i * depth
            members[i], homes[i], owns[i], ends[i] = query, home, own, own + 1
            distances[query, 0] = _place(queries, query, centre, scale, group, i)
            for rank in range(k):
                indices[query, rank] = NOBODY
            for block in range(home, home + seeds):
                measure_block(blocks, block, group, (i,), squared, gaps, (own,))
                limit = min(rank_bound(gaps, own, own + 1, k + others), indices[query, k - 1] >> 32)
                closer = lanes_within(gaps, own, limit)
                keep(gaps, own, closer, rows, block, indices, query, others)
            query = following[query]

        # Each remaining block is measured for the queries that it could still improve.
        for turn in range(len(boxes)):
            shelf = (homes[0] // LANES + turn) % len(boxes)
            remaining = 0
            for i in range(size):
                measure_boxes(boxes, shelf, group, i, squared, gaps)
                worst = indices[members[i], k - 1]
                wanted[i] = lanes_within(gaps, i, (worst >> 32) - 1)
                # A box that ties must have an earlier row. That skips most of a pile of repeats.
                tied = lanes_within(gaps, i, worst >> 32) ^ wanted[i]
                while tied:
                    lane = first_lane(tied)
                    tied &= tied - 1
                    if rows[(shelf * LANES + lane) * LANES] < worst & ROW_MASK:
                        wanted[i] |= np.int64(1) << lane
                for block in range(homes[i], homes[i] + seeds):
                    if block // LANES == shelf:
                        wanted[i] &= ~(np.int64(1) << block % LANES)
                remaining |= wanted[i]
            while remaining:
                lane = first_lane(remaining)
                remaining &= remaining - 1
                block, queued, done = shelf * LANES + lane, 0, 0
                for i in range(size):
                    visitors[np.uint64(queued)] = i  # Unsigned, so Numba checks for no wrapping.
                    queued += wanted[np.uint64(i)] >> lane & 1
                while done + 3 <= queued:  # More at a time would not fit in the registers.
                    a, b, c = visitors[done], visitors[done + 1], visitors[done + 2]
                    places = ends[np.uint64(a)], ends[np.uint64(b)], ends[np.uint64(c)]
                    measure_block(blocks, block, group, (a, b, c), squared, gaps, places)
                    done += 3
                for at in range(done, queued):
                    a = visitors[at]
                    measure_block(blocks, block, group, (a,), squared, gaps, (ends[a],))
                for at in range(queued):
                    visitor = np.uint64(visitors[np.uint64(at)])
                    place, member = ends[visitor], members[visitor]
                    if turn == 0:
                        sources[np.uint64(place)], ends[visitor] = block, place + 1
                        continue
                    closer = lanes_within(gaps, place, indices[member, k - 1] >> 32)
                    if closer:
                        keep(gaps, place, closer, rows, block, indices, member, others)
            for i in range(size if turn == 0 else 0):
                member = members[i]
                _sort_in(gaps, owns[i], ends[i], sources, shortlist, rows, indices, member, others)
                ends[i] = owns[i]

        for i in range(size):
            member = members[i]
            unit = distances[member, 0]
            for rank in range(k):
                key = indices[member, rank]
                distances[member, rank] = key_distance(key, squared) * unit
                indices[member, rank] = key & ROW_MASK


@kernel
def _sort_in(
    gaps: Ints, own: int, end: int, sources: Ints, shortlist: Ints, rows: Ints, best: Ints,
    query: int, others: bool,
) -> None:  # fmt: skip
    """Merge the blocks that a query holds, in the rows between `own` and `end`, into its keys."""
    k, listed = best.shape[1], 0
    limit = min(rank_bound(gaps, own, end, k + others), best[query, k - 1] >> 32)
    for place in range(own + 1, end):  # Listing them first saves a missed branch for most.
        closer = lanes_within(gaps, place, limit)
        shortlist[np.uint64(listed), 0], shortlist[np.uint64(listed), 1] = place, closer
        listed += closer != 0
    for at in range(listed):
        place = shortlist[at, 0]
        keep(gaps, place, shortlist[at, 1], rows, sources[place], best, query, others)


@kernel
def _list_by_home(
    cuts: Floats, centre: Floats, scale: float, queries: Floats, last_home: int, heads: Ints,
    following: Ints,
) -> None:  # fmt: skip
    """Thread the queries into a linked list for each block, so that groups lie close together."""
    for block in range(len(heads)):
        heads[block] = -1
    for query in range(len(queries)):
        first, last = 0, len(heads)
        while last > first + 1:
            middle = (first + last) // 2
            sensor = int(cuts[middle, 0])
            above = (queries[query, sensor] - centre[sensor]) * scale >= cuts[middle, 1]
            first, last = middle if above else first, last if above else middle
        home = first if first < last_home else last_home
        following[query], heads[home] = heads[home], query


@kernel
def _place(
    queries: Floats, query: int, centre: Floats, scale: float, group: Floats, i: int
) -> float:
    """Copy a query into `group[i]`, in the blocks' units. Returns the size of one such unit."""
    within = 0
    for sensor in range(len(centre)):
        value = (queries[query, sensor] - centre[sensor]) * scale
        group[i, sensor] = value
        within += abs(value) <= _QUERY_LIMIT
    if within == len(centre):
        return 1 / scale
    extent = 0.0
    for sensor in range(len(centre)):
        value = abs(queries[query, sensor] - centre[sensor])
        extent = extent if value <= extent else value if value < math.inf else math.inf
    unit = extent / _QUERY_LIMIT
    for sensor in range(len(centre)):
        value = (queries[query, sensor] - centre[sensor]) / unit
        group[i, sensor] = value if unit < math.inf else 0.0
    return unit if unit < math.inf else math.nan


@kernel
def key_distance(key: int, squared: bool) -> float:
    value = np.float64(np.int32(key >> 32).view(np.float32))
    return math.sqrt(value) if squared else value


@kernel
def keep(
    measured: Ints, slot: int | np.int64, lanes: int, rows: Ints, block: int, best: Ints,
    query: int, others: bool,
) -> None:  # fmt: skip
    """Merge some lanes of a measured block into a query's sorted keys."""
    last = best.shape[1] - 1
    while lanes:
        lane = first_lane(lanes)
        lanes &= lanes - 1
        row = rows[block * LANES + lane]
        key = np.int64(measured[slot, lane]) << 32 | row
        if key < best[query, last] and not (others and row == query):
            for rank in range(last + 1):  # Swapping all the way costs less than a missed branch.
                held = best[query, np.uint64(rank)]
                best[query, np.uint64(rank)] = held if held < key else key
                key = key if held < key else held
