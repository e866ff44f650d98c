"""A date is given for a real trend, as a range that holds the truth, and for nothing else."""

import numpy as np
import pytest

from tailchain.monitor.trends.growth import find_growth
from tests.trends.fans import fan, outlook, ramp, watched

DAYS = np.arange(-119.0, 1)
LIMITS = {"vibration": 4.0}  # 1.4 above its usual


def vibration(change, **settings):
    replay = watched(fan(0, 30), fan(30, 100, vibration=change), **{"limits": LIMITS} | settings)
    return outlook(replay)["vibration"]


def test_steady_wear_gets_a_range_around_the_true_day():
    trend = vibration(ramp(40, 0.015))
    ahead, truth = trend.days_to_limit, 1.4 / 0.015 - 60
    assert trend.worsening
    assert trend.per_day == pytest.approx(0.015, rel=0.2)
    assert truth / 2 < ahead.earliest < truth < ahead.latest < 2 * truth
    assert trend.near_limit


def test_a_limit_below_is_reached_by_falling():
    falling = ramp(40, -0.015)
    assert vibration(falling, limits={"vibration": 1.2}).days_to_limit.likely < 45
    assert vibration(falling).days_to_limit is None


@pytest.mark.parametrize(
    "change",
    [
        0,
        lambda days: 0.8 * (days > 70),
        lambda days: 0.8 * (days > 96),
        lambda days: ramp(30, 0.025)(days).clip(max=0.8),
        lambda days: 20.0 * (days.astype(int) == 98),
    ],
    ids=["healthy", "a step", "a recent step", "levelled off", "one wild day"],
)
def test_what_is_no_trend_gets_no_date(change):
    trend = vibration(change)
    assert (trend.worsening, trend.per_day, trend.days_to_limit) == (False, None, None)


def test_a_deviation_that_does_not_matter_gets_no_date():
    trend = vibration(ramp(40, 0.015), least_deviations={"vibration": 1.0})
    assert (trend.size < 1, trend.days_to_limit) == (True, None)


def test_a_limit_far_beyond_the_trends_reach_gets_no_date():
    trend = vibration(ramp(40, 0.015), limits={"vibration": 40})
    assert (trend.worsening, trend.days_to_limit) == (True, None)


def test_a_limit_that_is_passed_is_reached_now():
    trend = vibration(lambda days: 2 * (days > 80))
    assert (trend.days_to_limit.latest, trend.near_limit) == (0, True)


def test_the_limit_that_comes_first_leads_however_large_another_trend_is():
    live = fan(30, 100, vibration=ramp(40, 0.015), current=lambda days: 0.4 * (days > 80))
    limits = LIMITS | {"current": watched(fan(0, 30), live).trends().outlook[1].actual - 0.01}
    first, second = watched(fan(0, 30), live, limits=limits).trends().outlook[:2]
    assert (first.sensor, first.days_to_limit.latest) == ("current", 0)
    assert second.near_limit
    assert second.size > first.size


@pytest.mark.parametrize("shape", [lambda t: (t + 80).clip(0) / 80, lambda t: np.exp(t / 35)])
def test_the_range_holds_at_least_four_times_in_five(shape):
    held = []
    for noise in np.random.default_rng(0).normal(0, 0.15, (100, len(DAYS))):
        if growth := find_growth(DAYS, shape(DAYS) + noise):
            early, late = np.quantile(growth.days_until(shape(np.array(30.0))), [0.1, 0.9])
            held.append(early <= 30 <= late < 120)
    assert len(held) >= 75
    assert np.mean(held) >= 0.8


def test_noise_that_wanders_is_seldom_a_trend():
    noise = np.random.default_rng(0).normal(size=(200, len(DAYS)))
    for day in range(1, len(DAYS)):
        noise[:, day] += 0.8 * noise[:, day - 1]
    assert sum(find_growth(DAYS, each) is not None for each in noise) <= 4
