"""Choosing the few readings that a chart draws, so that it looks as it would with all of them."""

import numpy as np

from tailchain.detection.arrays import Bools, Floats, Ints

_STRAY_SPANS = 20


def drawable(times: Ints) -> Ints:
    """Rows in time order, less the few whose wild timestamps would squash all the others.

    The last row always counts as sane: it may be the first after a long stop.
    """
    if not len(times):
        return np.arange(0)
    low, high = np.quantile(times, [0.01, 0.99], method="nearest").tolist()
    margin = _STRAY_SPANS * (high - low)
    sane = (times >= min(low - margin, times[-1])) & (times <= max(high + margin, times[-1]))
    rows = np.flatnonzero(sane)
    return rows[np.argsort(times[rows], kind="stable")]


def extremes(values: Floats, most: int) -> Ints:
    """About `most` rows: the ends, and the lowest and highest of each stretch. None is NaN."""
    rows = np.flatnonzero(np.isfinite(values))
    if len(rows) <= most:
        return rows
    length = -(-2 * len(rows) // most)
    stretches = np.pad(values[rows], (0, -len(rows) % length), "edge").reshape(-1, length)
    starts = np.arange(len(stretches)) * length
    lows, highs = starts + stretches.argmin(1), starts + stretches.argmax(1)
    kept: Ints = np.unique(np.r_[0, len(rows) - 1, lows, highs])
    return rows[kept]


def after_gaps(times: Ints) -> Ints:
    """The rows that follow a long hole in time. There are at most 30."""
    if len(times) < 3:
        return np.arange(0)
    steps = np.diff(times)
    return np.flatnonzero(steps > max(10 * np.median(steps), (times[-1] - times[0]) / 30)) + 1


def stretches(times: Ints, flags: Bools) -> Ints:
    """The first and last time of each unbroken run of flags, a row for each."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    return np.column_stack([times[edges[::2]], times[edges[1::2] - 1]])


def merged(spans: Ints, closest: float) -> Ints:
    """Join spans of time that lie too close together to be seen apart."""
    if not len(spans):
        return spans
    spans = spans[np.argsort(spans[:, 0])]
    reach = np.maximum.accumulate(spans[:, 1])
    apart = spans[1:, 0] - reach[:-1] > closest
    return np.column_stack([spans[np.append(True, apart), 0], reach[np.append(apart, True)]])
