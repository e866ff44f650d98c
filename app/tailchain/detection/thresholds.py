"""Alarm thresholds: extrapolated while an asset is young, and raised by its own record."""

import numpy as np

from tailchain.detection.arrays import Floats, Ints
from tailchain.detection.tuning import Tuning

_FEWEST_STRETCHES = 6
_WHITE_PEAK = 1.5  # standard deviations of an average of independent readings
_PER_DECADE = 0.15  # a budget ten times smaller raises the least multiple by this share


def kept_to_budget(
    peaks: Floats, allowed: float, least: float, gap: float, tuning: Tuning
) -> float:
    """The lowest level from `least` up that a series of peaks crossed at most `allowed` times."""
    peaks = _without_faults(peaks, least, gap)
    levels = np.sort(peaks[peaks >= least])

    def reaching(series: Floats) -> Ints:
        return np.subtract(len(series), np.searchsorted(np.sort(series), levels))

    over = reaching(peaks)
    crossings = over - reaching(np.minimum(peaks[1:], peaks[:-1]))
    # The future crosses a level once oftener than a record of the same length did.
    too_low = (crossings > max(allowed - 1, 1)) | (over > max(tuning.most_time * len(peaks), 2))
    if not too_low.any() or len(peaks) < 2 * _FEWEST_STRETCHES:
        return least
    return float(1.02 * levels[too_low].max() * max(3 / allowed, 1) ** tuning.record_growth)


def _without_faults(peaks: Floats, least: float, gap: float) -> Floats:
    """A budget is no quota, so faults must raise no threshold.

    A healthy tail thins out steadily, whereas faults have few peaks just below them.
    """
    over = peaks >= least
    runs = np.cumsum(over & np.diff(over, prepend=False)) * over
    heights = np.zeros(runs.max(initial=0) + 1)
    np.maximum.at(heights, runs[over], peaks[over])
    ordered = np.sort(np.append(peaks[~over], heights[1:]))
    ranks = np.arange(len(ordered))
    just_below = ranks - np.searchsorted(ordered, ordered / gap)
    apart = ordered[(ordered >= least) & (just_below < (len(ordered) - ranks) / 2)]
    return np.where(heights[runs] >= apart.min(initial=np.inf), 0, peaks)


def residual_limits(
    peaks: Floats,
    calm_peaks: Floats,
    span: float,
    allowed: float,
    budget: float,
    tuning: Tuning,
) -> Floats:
    """One view's threshold for each sensor, infinite while its record is too short.

    The peaks are by stretch and sensor, and zero where a sensor was not watched.
    """
    counts = np.count_nonzero(calm_peaks, axis=0)
    known = counts >= _FEWEST_STRETCHES
    if not known.any():
        return np.full(len(counts), np.inf)
    ranks = len(calm_peaks) - 1 - ((1 - tuning.usual_quantile) * counts).astype(np.int64)
    usual = np.sort(calm_peaks, axis=0)[ranks, np.arange(len(counts))]
    usual = np.maximum(usual, _WHITE_PEAK / np.sqrt(2 * span - 1))
    usual = np.where(known, usual * (1 + tuning.youth / np.maximum(counts, 1)), np.inf)
    least = tuning.least_multiple * (1 - _PER_DECADE * np.log10(budget))
    notable = np.where(peaks >= tuning.least_spreads, peaks, 0)
    multiple = kept_to_budget(
        (notable / usual).max(axis=1), allowed, least, tuning.record_gap, tuning
    )
    limits: Floats = np.maximum(usual * multiple, tuning.least_spreads)
    return limits
