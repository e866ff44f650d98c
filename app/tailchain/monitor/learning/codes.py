"""What a sensor has been seen to read when it has no data. The well-known codes never get here."""

import numpy as np

from tailchain.detection.arrays import Bools, Floats, Ints
from tailchain.detection.columns import by_column

IMPOSSIBLE = -1.0  # a code even when first met, if the sensor has always been positive
_FEWEST_REPEATS = 3
_MOST_AT_AN_END = 2
_WAYS_TO_PEEL = sorted(np.ndindex(_MOST_AT_AN_END + 1, _MOST_AT_AN_END + 1), key=sum)[:0:-1]
_MOST_SHARE = 0.1  # of the readings; a commoner value is a way of working, unless it is impossible
_MANY_VALUES, _SOME_VALUES = 10, 3


def no_data_codes(values: Floats) -> dict[int, list[float]]:
    """By column, the commonest last: exact values that stand apart from all the others."""
    found, columns = {}, by_column(values)
    ends = (end.reduce(columns, 1, initial=np.nan, keepdims=True) for end in (np.fmin, np.fmax))
    repeated = np.maximum(*((columns == end).sum(axis=1) for end in ends)) >= _FEWEST_REPEATS
    for column, own in enumerate(columns):
        if not repeated[column]:
            continue
        levels, counts = np.unique(own[~np.isnan(own)], return_counts=True)
        below = _impossible(levels)
        low, high = _far_ends(levels[below:], counts[below:])
        apart = [*range(below + low), *range(len(levels) - high, len(levels))]
        codes = [
            float(levels[at])
            for at in sorted(apart, key=counts.__getitem__)
            if counts[at] >= _FEWEST_REPEATS
            and (at < below or _alone(values, column, own == levels[at]))
        ]
        if codes:
            found[column] = codes
    return found


def _impossible(levels: Floats) -> int:
    """How many of the lowest are whole negative numbers, of a sensor that is never negative."""
    count = int(np.searchsorted(levels, 0))
    if not 0 < count <= _MOST_AT_AN_END or len(levels) - count <= _SOME_VALUES:
        return 0
    gap, *spacings = np.diff(levels[count - 1 : count + _SOME_VALUES + 1])
    return 0 if (levels[:count] % 1).any() or gap <= 2 * np.median(spacings) else count


def _far_ends(levels: Floats, counts: Ints) -> tuple[int, int]:
    """How many of the lowest and of the highest lie further from the rest than it is wide."""
    if len(levels) <= _MANY_VALUES + 1:
        return 0, 0
    taken = np.cumsum(counts)
    for low, high in _WAYS_TO_PEEL:
        first, last = low, len(levels) - high - 1
        before, rest = taken[first] - counts[first], counts[first : last + 1].sum()
        if rest > (1 - _MOST_SHARE) * taken[-1]:
            width = np.ptp(levels[np.searchsorted(taken, before + rest * np.array([0.005, 0.995]))])
            far_below = not low or levels[first] - levels[first - 1] > width
            if far_below and (not high or levels[last + 1] - levels[last] > width):
                return low, high
    return 0, 0


def _alone(values: Floats, column: int, rows: Bools) -> bool:
    """A machine or a pump that stands still moves other sensors too."""
    others = np.ma.masked_invalid(np.delete(values, column, axis=1))
    if code := values[rows, column][0]:  # One logger may give it for several sensors at once.
        others = np.ma.masked_equal(others, code)
    shifts = np.abs(others[rows].mean(axis=0) - others[~rows].mean(axis=0))
    return not (shifts > 1.5 * others[~rows].std(axis=0) + 1e-9).filled(False).any()
