"""Exact nearest neighbours.

The points are cut, as in a k-d tree, into blocks of 64 with a bounding box each. A query measures
its own block, then only those whose box is no further than its k-th neighbour so far.
"""

import math
from typing import Literal

import numpy as np

from app.detection.arrays import Floats, Ints, kernel
from app.detection.lanes import LANES, first_lane, lanes_within, measure_block, measure_boxes

Metric = Literal["euclidean", "manhattan"]

# Points are scaled by a power of two to within 2**32 of their centre, and a query beyond 2**56 is
# pulled in along its ray, so float32 squares neither overflow nor vanish.
_POINT_BITS = 32
_QUERY_LIMIT = 2.0**56
# A neighbour is one sortable key: the bits of its float32 distance, then its row.
_NOBODY = 0x7F7FFFFF << 32
_ROW_MASK = 0xFFFFFFFF
_GROUP = 32  # Queries that visit a block together while it is in cache.
_SAMPLE = 32  # Rows looked at to choose a centre or a cut.


class Index:
    """Finite points, searchable by distance. Of equally distant points, the earlier is nearer."""

    def __init__(self, points: Floats, metric: str) -> None:
        if metric not in ("euclidean", "manhattan"):
            raise ValueError(f"unknown metric {metric!r}")
        self.metric = metric
        self._squared = metric == "euclidean"
        self._count, sensors = points.shape
        sample = np.sort(points[:: max(1, self._count // _SAMPLE)], axis=0)
        self._centre = sample[len(sample) // 2].astype(np.float64)
        centred = points - self._centre
        extent = max(centred.max(initial=0.0), -centred.min(initial=0.0))
        if not math.isfinite(extent):
            raise ValueError("points must be finite")
        self._scale = 2.0 ** min(_POINT_BITS - math.frexp(extent)[1], 500)
        centred *= self._scale

        blocks = -(-self._count // LANES)
        self._rows = np.arange(blocks * LANES, dtype=np.int32)
        self._cuts = np.zeros((blocks, 2))
        self._blocks = _aligned_infinities(blocks, sensors, LANES)
        self._boxes = _aligned_infinities(-(-blocks // LANES), sensors, 2, LANES)
        scaled = np.ascontiguousarray(centred, dtype=np.float32)
        if sensors:
            _cut(scaled, self._rows, self._cuts)
        _pack(scaled, self._rows, self._blocks, self._boxes)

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

    def _centred_points(self) -> Floats:
        points = np.empty((len(self._rows), len(self._centre)))
        points[self._rows] = self._blocks.transpose(0, 2, 1).reshape(points.shape)
        points /= self._scale
        return points[: self._count]

    def _search(self, queries: Floats, centre: Floats, k: int, others: bool) -> tuple[Floats, Ints]:
        queries = np.ascontiguousarray(queries, np.float64)
        count, sensors = queries.shape
        if sensors != len(centre) or not 0 < k <= self._count - others:
            raise ValueError(
                f"cannot find {k} neighbours in {sensors} dimensions "
                f"among {self._count} points in {len(centre)}"
            )
        if not queries.flags.writeable:
            queries = queries.copy()  # Numba would compile a second kernel for a read-only array.
        distances, indices = np.empty((count, k)), np.empty((count, k), np.int64)
        _search(
            self._blocks, self._boxes, self._rows, self._cuts, centre, self._scale, self._squared,
            queries, others, distances, indices,
        )  # fmt: skip
        return distances, indices


def _aligned_infinities(*shape: int) -> Floats:
    """Starts on a cache line, so that no vector load straddles two. Unused lanes stay infinite."""
    size = math.prod(shape)
    spare = np.full(size + 16, np.inf, np.float32)
    start = -spare.ctypes.data % 64 // 4
    return spare[start : start + size].reshape(shape)


@kernel
def _cut(points: Floats, rows: Ints, cuts: Floats) -> None:
    """Order `rows` by halving each run of blocks along its widest sensor.

    `cuts[b]` gets the sensor and the value of the cut that falls just before block `b`.
    """
    values, ends = np.empty(len(points), np.float32), np.empty(len(cuts), np.int64)
    ends[0] = len(cuts)
    for first in range(len(cuts)):
        while ends[first] > first + 1:
            last = ends[first]
            middle = (first + last) // 2
            ends[first], ends[middle] = middle, last
            low, high = first * LANES, last * LANES if last < len(cuts) else len(points)
            sensor, widest, step = 0, -1.0, (high - low) // _SAMPLE
            for candidate in range(points.shape[1]):
                spread = 0.0
                for i in range(low, low + _SAMPLE // 2 * step, step):
                    opposite = rows[i + _SAMPLE // 2 * step]
                    spread += abs(points[rows[i], candidate] - points[opposite, candidate])
                if spread > widest:
                    sensor, widest = candidate, spread
            for i in range(low, high):
                values[i] = points[rows[i], sensor]
            # Quickselect, moving each row with its value.
            target, high = middle * LANES, high - 1
            while low < high:
                pivot, left, right = values[target], low, high
                while left <= right:
                    while values[left] < pivot:
                        left += 1
                    while values[right] > pivot:
                        right -= 1
                    if left <= right:
                        values[left], values[right] = values[right], values[left]
                        rows[left], rows[right] = rows[right], rows[left]
                        left, right = left + 1, right - 1
                if right < target:
                    low = left
                if target < left:
                    high = right
            cuts[middle, 0], cuts[middle, 1] = sensor, values[target]


@kernel
def _pack(points: Floats, rows: Ints, blocks: Floats, boxes: Floats) -> None:
    """Copy the points into their blocks, sensor by sensor, and box each block."""
    for block in range(len(blocks)):
        filled = LANES if block + 1 < len(blocks) else len(points) - block * LANES
        for sensor in range(points.shape[1]):
            low = high = points[rows[block * LANES], sensor]
            for lane in range(filled):
                value = points[rows[block * LANES + lane], sensor]
                blocks[block, sensor, lane] = value
                low = value if value < low else low
                high = value if value > high else high
            boxes[block // LANES, sensor, 0, block % LANES] = low
            boxes[block // LANES, sensor, 1, block % LANES] = high


@kernel
def _search(
    blocks: Floats, boxes: Floats, rows: Ints, cuts: Floats, centre: Floats, scale: float,
    squared: bool, queries: Floats, others: bool, distances: Floats, indices: Ints,
) -> None:  # fmt: skip
    count, sensors = queries.shape
    k = distances.shape[1]
    seeds = k // LANES + 1 if k // LANES < len(blocks) else len(blocks)

    # Thread the queries into a list for each block, so that those in a group lie close together.
    heads, following = np.empty(len(blocks), np.int64), np.empty(count, np.int64)
    for block in range(len(blocks)):
        heads[block] = -1
    for query in range(count):
        first, last = 0, len(blocks)
        while sensors and last > first + 1:
            middle = (first + last) // 2
            sensor = int(cuts[middle, 0])
            above = (queries[query, sensor] - centre[sensor]) * scale >= cuts[middle, 1]
            first, last = middle if above else first, last if above else middle
        first = first if first + seeds <= len(blocks) else len(blocks) - seeds
        following[query], heads[first] = heads[first], query

    room = count if count < _GROUP else _GROUP
    group = np.empty((room, sensors), np.float32)
    gaps = np.empty((room + 4, LANES), np.int32)
    measured, bounds = gaps[:4], gaps[4:]
    members, homes = np.empty(room, np.int64), np.empty(room, np.int64)
    wanted, visitors = np.empty(room, np.int64), np.empty(room, np.int64)
    home, query = 0, heads[0]

    for start in range(0, count, _GROUP):
        size = room if start + room <= count else count - start
        for i in range(size):
            while query < 0:
                home += 1
                query = heads[home]
            members[i], homes[i] = query, home
            extent, check = _QUERY_LIMIT / scale, 0.0
            for sensor in range(sensors):
                value = abs(queries[query, sensor] - centre[sensor])
                extent = value if value > extent else extent
                check += value * 0.0
            unit = extent / _QUERY_LIMIT + check
            distances[query, 0] = unit
            for sensor in range(sensors):
                value = (queries[query, sensor] - centre[sensor]) * (1 / unit)
                group[i, sensor] = value if check == 0 else 0.0
            for rank in range(k):
                indices[query, rank] = _NOBODY
            for block in range(home, home + seeds):
                measure_block(blocks, block, group, (i,), squared, measured)
                _keep(measured, np.int64(0), rows, block, indices, query, others)
            query = following[query]

        for turn in range(len(boxes)):
            shelf = (homes[0] // LANES + turn) % len(boxes)
            remaining = 0
            for i in range(size):
                measure_boxes(boxes, shelf, group, i, squared, bounds)
                wanted[i] = lanes_within(bounds, i, indices[members[i], k - 1] >> 32)
                for block in range(homes[i], homes[i] + seeds):
                    if block // LANES == shelf:
                        wanted[i] &= ~(1 << block % LANES)
                remaining |= wanted[i]
            while remaining:
                lane = first_lane(remaining)
                remaining &= remaining - 1
                block, queued, done = shelf * LANES + lane, 0, 0
                for i in range(size):
                    visitors[queued] = i
                    near = bounds[i, lane] <= indices[members[i], k - 1] >> 32
                    queued += wanted[i] >> lane & near
                while done < queued:
                    tile = 4 if done + 4 <= queued else 1
                    if tile == 4:
                        a, b = visitors[done], visitors[done + 1]
                        c, d = visitors[done + 2], visitors[done + 3]
                        measure_block(blocks, block, group, (a, b, c, d), squared, measured)
                    else:
                        measure_block(blocks, block, group, (visitors[done],), squared, measured)
                    for slot in range(tile):
                        member = members[visitors[done + slot]]
                        if lanes_within(measured, slot, indices[member, k - 1] >> 32):
                            _keep(measured, slot, rows, block, indices, member, others)
                    done += tile

        for i in range(size):
            member = members[i]
            unit = distances[member, 0]
            for rank in range(k):
                key = indices[member, rank]
                value = np.float64(np.int32(key >> 32).view(np.float32))
                distances[member, rank] = (math.sqrt(value) if squared else value) * unit
                indices[member, rank] = key & _ROW_MASK


@kernel
def _keep(
    measured: Ints, slot: int, rows: Ints, block: int, best: Ints, query: int, others: bool
) -> None:
    """Merge a measured block into a query's sorted keys."""
    last = best.shape[1] - 1
    closer = lanes_within(measured, slot, best[query, last] >> 32)
    while closer:
        lane = first_lane(closer)
        closer &= closer - 1
        row = rows[block * LANES + lane]
        key = np.int64(measured[slot, lane]) << 32 | row
        if key < best[query, last] and not (others and row == query):
            rank = last
            while rank and best[query, rank - 1] > key:
                best[query, rank] = best[query, rank - 1]
                rank -= 1
            best[query, rank] = key
