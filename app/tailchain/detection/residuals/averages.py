"""Running averages of each sensor's residual, one for each residual view."""

import math
from functools import lru_cache

import numpy as np

from tailchain.detection.arrays import Floats, kernel
from tailchain.detection.tuning import ResidualView, Tuning

# Faster readings are sampled, since an average over hours gains little from more.
_SHORTEST_STEP = 120.0
_SPENT = 0.9  # of its threshold: all that an average keeps once the shorter one has fallen back


@kernel
def sampling_rate(period: float) -> float:
    """The share of readings that enter the averages."""
    return min(period / _SHORTEST_STEP, 1.0)


def spans(periods: Floats, tuning: Tuning) -> Floats:
    """For each period, how many sampled readings each view averages."""
    counts = np.empty((len(periods), len(tuning.residual_views)))
    _fill_spans(np.ascontiguousarray(periods, np.float64), _lengths(tuning.residual_views), counts)
    return counts


@lru_cache(maxsize=8)
def _lengths(views: tuple[ResidualView, ...]) -> Floats:
    return np.array([(each.seconds, each.readings) for each in views], np.float64)


@kernel
def _fill_spans(periods: Floats, lengths: Floats, counts: Floats) -> None:
    for row in range(len(periods)):
        for view in range(len(lengths)):
            seconds, readings = lengths[view]
            counts[row, view] = max(seconds / max(periods[row], _SHORTEST_STEP), readings)


def follow(
    means: Floats, residuals: Floats, weights: Floats, band: Floats, limits: Floats, tuning: Tuning
) -> Floats:
    """Advance `means` in place. Gives their sizes before the first row, and after each.

    `weights` are by row and view. A mean within the low and high end of its `band` has no size.
    """
    sizes = np.empty((len(residuals) + 1, *means.shape), np.float32)
    _follow(means, residuals, weights, band, limits, tuning.residual_clip, tuning.support, sizes)
    return sizes


@kernel
def _follow(
    means: Floats, residuals: Floats, weights: Floats, band: Floats, limits: Floats, clip: float,
    support: float, sizes: Floats,
) -> None:  # fmt: skip
    for row in range(-1, len(residuals)):
        for sensor in range(means.shape[1]):
            residual = residuals[row, sensor] if row >= 0 else np.nan
            shorter = 0.0
            for view in range(len(means)):
                if not np.isnan(residual):
                    step = max(-clip, min(clip, residual)) - means[view, sensor]
                    means[view, sensor] += weights[row, view] * step
                mean = means[view, sensor]
                beyond = mean - max(band[0, sensor], min(band[1, sensor], mean))
                size = abs(beyond)
                if view:  # so that a long average does not outlast its fault by days
                    size = max(min(size, support * (shorter if beyond > 0 else -shorter)), 0.0)
                    excess = abs(beyond) - _SPENT * limits[view, sensor]
                    if size < _SPENT * limits[view, sensor] and excess > 0 and row >= 0:
                        means[view, sensor] -= math.copysign(excess, beyond)  # nor echo it later
                sizes[row + 1, view, sensor], shorter = size, beyond
