"""The intrinsics of `simd` in plain NumPy, so that the search runs with NUMBA_DISABLE_JIT=1."""

import numpy as np

from tailchain.detection.arrays import Floats, Ints


def measure_block(
    blocks: Floats, block: int, queries: Floats, rows: tuple[int, ...], squared: bool, out: Ints,
    places: tuple[int, ...],
) -> None:  # fmt: skip
    for row, place in zip(rows, places, strict=True):
        out[place] = _added_up(blocks[block] - queries[row][:, None], squared)


def measure_boxes(
    boxes: Floats, shelf: int, queries: Floats, row: int, squared: bool, out: Ints
) -> None:
    query, low, high = queries[row][:, None], boxes[shelf, :, 0], boxes[shelf, :, 1]
    out[row] = _added_up(np.maximum(np.minimum(query, high), low) - query, squared)


def _added_up(gaps: Floats, squared: bool) -> Ints:
    total: Floats = (gaps * gaps if squared else np.abs(gaps)).sum(axis=0)
    return total.view(np.int32)


def lanes_within(values: Ints, row: int, limit: int) -> np.int64:
    mask: np.int64 = np.packbits(values[row] <= limit, bitorder="little").view("<i8")[0]
    return mask


def rank_bound(values: Ints, first: int, end: int, count: int) -> int:
    paired = np.sort(values[first:end].reshape(2 * (end - first), -1).min(axis=0))
    return int(paired[count - 1]) if count <= len(paired) else 2**31 - 1


def first_lane(mask: int) -> int:
    return (int(mask) & -int(mask)).bit_length() - 1
