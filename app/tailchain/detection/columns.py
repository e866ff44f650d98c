"""Statistics of each column of a table. NumPy is slow down the rows of a tall, narrow one."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tailchain.detection.arrays import Floats, Ints, kernel


def group_sums(groups: Ints, values: Floats, count: int) -> Floats:
    """By group and column. `groups` numbers the rows, from 0 to below `count`."""
    sums = np.zeros((count, values.shape[1]))
    _add_rows(np.ascontiguousarray(groups, np.int64), np.ascontiguousarray(values, float), sums)
    return sums


def group_means(groups: Ints, values: Floats, count: int) -> Floats:
    """Zero for a group with no rows."""
    sizes = np.bincount(groups, minlength=count)
    return group_sums(groups, values, count) / np.maximum(sizes, 1)[:, None]


@kernel
def _add_rows(groups: Ints, values: Floats, sums: Floats) -> None:
    for row in range(len(values)):
        group = np.uint64(groups[row])
        for column in range(values.shape[1]):
            sums[group, column] += values[row, column]


def by_column[Cell: np.generic](values: NDArray[Cell]) -> NDArray[Cell]:
    """By column and row, for NumPy to reduce along the last axis."""
    return np.ascontiguousarray(values.T)


def quantiles(values: Floats, shares: Sequence[float]) -> Floats:
    """As `np.quantile` down the rows, which takes several times as long as a sort. No NaN."""
    ordered = np.sort(by_column(values)).T
    last, found = len(ordered) - 1, []
    for share in shares:
        below = int(share * last)
        low, high = ordered[below].astype(float), ordered[min(below + 1, last)]
        found.append(low + (high - low) * (share * last - below))
    return np.array(found)


def medians(values: Floats) -> Floats:
    found: Floats = quantiles(values, [0.5])[0]
    return found
