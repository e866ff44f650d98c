"""Points cut, as in a k-d tree, into blocks of 64 with a bounding box each."""

import math
from typing import NamedTuple

import numpy as np

from tailchain.detection.arrays import Floats, Ints, kernel
from tailchain.detection.search.simd import LANES

_BOXED_PER_BLOCK = 4  # With few blocks, boxes in many sensors would cost more than they save.
_SAMPLE = 32  # Rows looked at to choose a cut.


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
    """Starts on a cache line, so that no vector load straddles two. Unused lanes stay infinite."""
    size = math.prod(shape)
    spare = np.full(size + 16, np.inf, np.float32)
    start = -spare.ctypes.data % 64 // 4
    return spare[start : start + size].reshape(shape)


@kernel
def _cut(points: Floats, rows: Ints, cuts: Floats) -> None:
    """Order `rows` by halving each run of blocks along its widest sensor."""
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
