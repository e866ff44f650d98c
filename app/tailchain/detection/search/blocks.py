"""Points cut, as in a k-d tree, into blocks of 64 with a bounding box each."""

import math
from typing import NamedTuple

import numpy as np

from tailchain.detection.arrays import Floats, Ints, kernel
from tailchain.detection.search.simd import LANES

ROW_MASK = 0xFFFFFFFF
"""A key is a float32's bits and then a row, so keys are distinct and ties go to the earlier row."""
_BOXED_PER_BLOCK = 4  # With few blocks, boxes in many sensors would cost more than they save.
_SAMPLE = 32  # Rows looked at to choose a cut.
_SCRAMBLER = 2_654_435_761  # A large prime.


class Blocks(NamedTuple):
    blocks: Floats
    """Coordinates by block, sensor and lane."""
    boxes: Floats
    """Bounds by shelf of 64 blocks, sensor, end (low or high) and block."""
    rows: Ints
    """The row held in each slot, where a slot is block × 64 + lane. A block's least is first."""
    cuts: Floats
    """The sensor and the value of the cut that falls just before each block."""


def lay_out(points: Floats) -> Blocks:
    points = np.ascontiguousarray(points, dtype=np.float32)
    count, sensors = -(-len(points) // LANES), points.shape[1]
    layout = Blocks(
        _aligned_infinities(count, sensors, LANES),
        _aligned_infinities(-(-count // LANES), min(sensors, _BOXED_PER_BLOCK * count), 2, LANES),
        np.arange(count * LANES, dtype=np.int32),
        np.zeros((count, 2)),
    )
    if sensors:
        _cut(points, layout.rows, layout.cuts)
    _pack(points, layout.rows, layout.blocks, layout.boxes)
    return layout


def _aligned_infinities(*shape: int) -> Floats:
    """Unused lanes stay infinite."""
    lanes = aligned_rows(math.prod(shape[:-1])).view(np.float32).reshape(shape)
    lanes.fill(np.inf)
    return lanes


@kernel
def aligned_rows(count: int) -> Ints:
    """Rows of lanes that start on a cache line, so that no vector load straddles two."""
    spare = np.empty((count + 1) * LANES, np.int32)
    start = -np.int64(spare.ctypes.data) % 64 // 4
    return spare[start : start + count * LANES].reshape(count, LANES)


@kernel
def _cut(points: Floats, rows: Ints, cuts: Floats) -> None:
    """Order `rows` by halving each run of blocks along its widest sensor."""
    keys, ends = np.empty(len(points), np.int64), np.empty(len(cuts), np.int64)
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
                bits = np.int64(np.float32(points[rows[i], sensor]).view(np.int32))
                keys[i] = (bits ^ 0x7FFFFFFF if bits < 0 else bits) << 32 | rows[i]
            _select(keys, low, high, middle * LANES)
            for i in range(low, high):
                rows[i] = keys[i] & ROW_MASK
            cuts[middle, 0], cuts[middle, 1] = sensor, points[rows[middle * LANES], sensor]


@kernel
def _select(keys: Ints, low: int, high: int, target: int) -> None:
    """Quickselect among distinct keys. Swapping every one costs less than a missed branch."""
    draw = 1
    while high > low + 1:
        draw = draw * _SCRAMBLER % 2**31  # A fixed choice of pivot is slow on some orderly rows.
        pick = low + (draw * (high - low) >> 31)
        pivot, keys[pick] = keys[pick], keys[high - 1]
        below = low
        for i in range(np.uint64(low), np.uint64(high - 1)):
            key = keys[i]
            keys[i], keys[np.uint64(below)] = keys[np.uint64(below)], key
            below += key < pivot
        keys[high - 1], keys[below] = keys[below], pivot
        if below == target:
            return
        low, high = (below + 1, high) if below < target else (low, below)


@kernel
def _pack(points: Floats, rows: Ints, blocks: Floats, boxes: Floats) -> None:
    """Copy the points into their blocks, sensor by sensor, and box each block."""
    for block in range(len(blocks)):
        filled = LANES if block + 1 < len(blocks) else len(points) - block * LANES
        first = block * LANES
        for slot in range(first + 1, first + filled):
            if rows[slot] < rows[first]:
                rows[slot], rows[first] = rows[first], rows[slot]
        for sensor in range(points.shape[1]):
            low = high = points[rows[first], sensor]
            for lane in range(filled):
                value = points[rows[first + lane], sensor]
                blocks[block, sensor, lane] = value
                low = value if value < low else low
                high = value if value > high else high
            if sensor < boxes.shape[1]:
                boxes[block // LANES, sensor, 0, block % LANES] = low
                boxes[block // LANES, sensor, 1, block % LANES] = high
