"""The fast way through text whose records differ only in their numbers and their times.

Most batches are like that, in any format. A decoder reads the first record with its real parser,
and gives the text around its cells as a pattern. If any record departs from the pattern, nothing
is returned and the real parser takes the whole body, so the two cannot disagree about an error.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tailchain.detection.arrays import Floats, Ints, kernel

FEWEST_RECORDS = 8

_COMMA, _MINUS, _POINT, _ZERO, _NINE = b",-.09"
_ENDS_CELL = np.isin(np.arange(256), list(b",}] \t\r\n"))
# Up to here both the digits and the power of ten are exact floats, so one division rounds rightly.
_MOST_DIGITS = 15
_POWERS = np.array([float(10**power) for power in range(_MOST_DIGITS + 1)])

DecodeArray = Callable[[bytes], list[Any]]


def read_uniform(
    body: bytes, pattern: Sequence[bytes], time_cell: int, numbers: DecodeArray, times: DecodeArray
) -> tuple[list[Any], Floats] | None:
    """Each record's time, and a table of its other cells.

    `pattern` is the text before each cell and after the last. `times` decodes a JSON array of the
    time cells, and `numbers` one of the cells that are anything but short, plain decimals.
    """
    literals = np.frombuffer(b"".join(pattern), np.uint8)
    ends = np.cumsum([len(literal) for literal in pattern])
    room = len(body) // (len(literals) + len(pattern) - 1)
    values, aside = np.empty((room, len(pattern) - 2)), np.empty((2, len(body) + 1), np.uint8)
    count, number_bytes, time_bytes = _scan(
        np.frombuffer(body, np.uint8), literals, ends, time_cell, values, aside
    )
    if not count:
        return None
    values = values[:count]
    try:
        stamps = times(b"[%b]" % aside[1, 1:time_bytes].tobytes())
        others = numbers(b"[%b]" % aside[0, 1:number_bytes].tobytes())
    except (ValueError, RecursionError):
        return None
    blank = np.isnan(values)
    if len(stamps) != count or len(others) != np.count_nonzero(blank):
        return None
    values[blank] = np.fromiter(others, np.float64, len(others))
    return stamps, values


@kernel
def _scan(
    text: Ints, literals: Ints, ends: Ints, time_cell: int, values: Floats, aside: Ints
) -> tuple[int, int, int]:
    """The number of records, or 0 on a departure, and how much of each row of `aside` is used.

    A cell that is set aside follows a comma there, and leaves NaN in `values`.
    """
    at = count = number_bytes = time_bytes = 0
    while at < len(text):
        if count == len(values):
            return 0, 0, 0
        first = 0
        for cell in range(len(ends)):
            size = ends[cell] - first
            if at + size > len(text):
                return 0, 0, 0
            for offset in range(size):
                if text[np.uint64(at + offset)] != literals[np.uint64(first + offset)]:
                    return 0, 0, 0
            at, first = at + size, ends[cell]
            if cell == len(ends) - 1:
                break
            end, value = _read_cell(text, at)
            if end == at:
                return 0, 0, 0
            if cell == time_cell:
                time_bytes = _set_aside(text, at, end, aside, 1, time_bytes)
            else:
                values[count, cell - (cell > time_cell)] = value
                if np.isnan(value):
                    number_bytes = _set_aside(text, at, end, aside, 0, number_bytes)
            at = end
        count += 1
    return count, number_bytes, time_bytes


@kernel
def _read_cell(text: Ints, start: int) -> tuple[int, float]:
    """Where the cell ends, and its value if it is a short decimal as JSON would write it."""
    negative = start < len(text) and text[start] == _MINUS
    first = end = start + negative
    whole, point, plain = 0, -1, True
    while end < len(text):
        byte = text[np.uint64(end)]
        if _ZERO <= byte <= _NINE:
            whole = 10 * whole + (int(byte) - _ZERO)
        elif byte == _POINT and point < 0:
            point = end
        elif _ENDS_CELL[byte]:
            break
        else:
            plain = False
        end += 1
    before, after = (end - first, 0) if point < 0 else (point - first, end - point - 1)
    if not (plain and before and before + after <= _MOST_DIGITS and (after or point < 0)):
        return end, np.nan
    if (before > 1 and text[first] == _ZERO) or (negative and not whole):
        return end, np.nan
    return end, (-whole if negative else whole) / _POWERS[after]


@kernel
def _set_aside(text: Ints, start: int, end: int, aside: Ints, row: int, used: int) -> int:
    aside[row, used] = _COMMA
    for offset in range(end - start):
        aside[row, np.uint64(used + 1 + offset)] = text[np.uint64(start + offset)]
    return used + 1 + end - start
