"""What the days say of each sensor now: how far it has moved, and how soon it reaches its limit."""

import numpy as np

from tailchain.detection.arrays import Bools, Floats
from tailchain.monitor.settings import AssetSettings
from tailchain.monitor.trends.growth import Growth, find_growth, noise_of, without_spikes
from tailchain.monitor.trends.summary import NEAR_DAYS, DaysToLimit, SensorTrend
from tailchain.monitor.trends.tables import Days

PRESENT_DAYS = 7
_FEWEST_DAYS = 3
_LOOK_BACK_DAYS = 365
_USUAL_DAYS = 30
_GONE_DAYS = 30
_REAL = 3.0  # times the scatter of such a mean in the baseline
_REACH = 3.0  # times its age: a trend says nothing of what lies farther ahead


def outlook(days: Days, sensors: tuple[str, ...], settings: AssetSettings) -> list[SensorTrend]:
    """For each sensor that has a trend, the one that most needs a person first."""
    if not len(days):
        return []
    days = days[days.bases == days.bases[-1]]
    found = []
    for column, name in enumerate(sensors[: days.counts.shape[1]]):
        counts, known = days.counts[:, column], ~np.isnan(days.deviations[:, column])
        if known.any() and name not in (*settings.ignore, *settings.context):
            known &= counts >= np.median(counts[known][-_USUAL_DAYS:]) / 4  # not a day's scrap
            if days.numbers[known][-1] > days.numbers[-1] - _GONE_DAYS:
                found.append(_trend_of(name, days, known, column, settings))
    return sorted(found, key=_urgency, reverse=True)


def _trend_of(
    name: str, days: Days, known: Bools, column: int, settings: AssetSettings
) -> SensorTrend:
    actual, deviations, spreads = (
        each[known, column].astype(float) for each in (days.actual, days.deviations, days.spreads)
    )
    times, expected = (
        (days.numbers[known] - days.numbers[known][-1]).astype(float),
        actual - deviations,
    )
    present = slice(-PRESENT_DAYS, None)
    steady = without_spikes(deviations) if len(times) >= _FEWEST_DAYS else deviations
    matters = settings.least_deviations.get(name) or float(np.median(spreads[present]))
    least = max(matters, _REAL * _scatter(steady, days.in_baseline[known]), 1e-30)
    moved = float(steady[present].mean())
    sign, growth = float(np.sign(moved)), None
    if abs(moved) >= least:
        recent = times > -_LOOK_BACK_DAYS
        growth = find_growth(times[recent], sign * steady[recent])

    ahead, limit = None, settings.limits.get(name)
    if limit is not None and abs(moved) >= least:
        room = sign * (limit - float(np.median(expected[-_USUAL_DAYS:])))
        if room > 0 and sign * (actual[present].mean() - limit) >= 0:
            ahead = DaysToLimit(limit, 0, 0, 0)
        elif room > 0 and growth:
            ahead = _days_to(limit, room, growth)
    return SensorTrend(
        sensor=name,
        actual=rounded(actual[present].mean()),
        expected=rounded(expected[present].mean()),
        deviation=rounded(deviations[present].mean()),
        size=round(min(abs(moved) / least, 1e6), 2),
        worsening=growth is not None,
        per_day=None if growth is None else rounded(sign * float(np.median(growth.paces))),
        days_to_limit=ahead,
        near_limit=ahead is not None and ahead.earliest <= NEAR_DAYS,
    )


def _scatter(deviations: Floats, in_baseline: Bools) -> float:
    """Of a mean over the present days, when nothing has changed."""
    count = min(PRESENT_DAYS, len(deviations))
    scatter = noise_of(deviations) / float(np.sqrt(count))
    if in_baseline.sum() >= 2 * PRESENT_DAYS:
        means = np.convolve(deviations[in_baseline], np.ones(count) / count, "valid")
        scatter = max(scatter, float(np.sqrt((means**2).mean())))
    return scatter


def _days_to(limit: float, room: float, growth: Growth) -> DaysToLimit | None:
    """`room` is the deviation at which the limit is reached, in the conditions of late."""
    ends = np.quantile(growth.days_until(room), [0.1, 0.5, 0.9], method="nearest")
    earliest, likely, latest = ends.round(1).tolist()
    if likely > min(_REACH * growth.age, _LOOK_BACK_DAYS):
        return None
    return DaysToLimit(limit, earliest, likely, latest if np.isfinite(latest) else None)


def _urgency(trend: SensorTrend) -> tuple[bool, float, bool, float]:
    """The alert and the morning's list name the first, so it must be the limit that comes first."""
    days_left = trend.days_to_limit.likely if trend.days_to_limit else np.inf
    return trend.near_limit, -days_left, trend.worsening, trend.size


def rounded(value: float) -> float:
    """To the digits that a day's row holds."""
    return float(f"{value:.7g}")
