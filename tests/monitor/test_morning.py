"""Why an asset is on the morning's list, and in what order."""

from copy import deepcopy
from dataclasses import replace
from datetime import date

import numpy as np
import pytest

from tailchain import Monitor
from tailchain.monitor import actions
from tailchain.monitor.condition import describe
from tailchain.monitor.morning import need_of
from tailchain.monitor.trends.summary import DaysToLimit, LeadingTrend
from tests.monitor.machines import Asset, shifted
from tests.monitor.test_months import DAY, commissioned, plant

WEARING = LeadingTrend(
    "s4", 13, 10, 3, 3, True, 0.1, None, False, date(2027, 1, 1), (0.1, 0.4, 1.2, None, 2, 3)
)
NEAR = replace(WEARING, days_to_limit=DaysToLimit(14, 8, 10, 15), near_limit=True)


@pytest.fixture(scope="module")
def healthy():
    asset = commissioned()
    asset.send(plant(1, 9))
    return asset


@pytest.fixture
def asset(healthy):
    return deepcopy(healthy)


def need(asset, trend=None, idle=0):
    state = asset.state
    condition = describe(state.live, state.current, asset.summary, asset.settings, 0)
    return need_of("a", state, condition, asset.summary, trend, idle)


def test_an_unanswered_warning_is_new_and_then_stands_until_it_is_accepted(asset):
    assert need(asset) is None
    asset.send(shifted(plant(1, 1), 3, 5))
    found = need(asset)
    assert (found.reasons, found.sensor, found.episode) == (("new",), "s3", 1)
    assert found.age_seconds == pytest.approx(86400, rel=0.3)
    asset.send(shifted(plant(11, 2), 3, 5))
    found = need(asset)
    assert (found.reasons, found.about, found.episode) == (("unanswered",), "drift", 1)
    assert found.age_seconds == pytest.approx(12 * 86400, rel=0.05)
    assert found.value - found.expected == pytest.approx(5, abs=1)
    asset.apply(actions.AcceptDrift())
    asset.send(shifted(plant(1, 3), 3, 5))
    assert need(asset) is None


def test_an_episode_that_closed_overnight_is_listed_until_answered_or_old(asset):
    asset.send(np.vstack([shifted(plant(0.2, 1), 3, 30), plant(1.5, 2)]))
    assert asset.episodes[0].end
    assert (need(asset).reasons, need(asset).over) == (("new",), True)
    assert need(asset, idle=4 * 86400).reasons == ("unwatched",)
    asset.apply(actions.Confirm(episode=1))
    assert need(asset) is None


def test_what_is_in_hand_comes_back_when_it_turns_critical_or_nears_a_limit(asset):
    asset.send(shifted(plant(1, 1), 4, 5))
    asset.apply(actions.Assign(episode=1, owner="Shift B"))
    assert need(asset).reasons == need(asset, WEARING).reasons == ("in_hand",)
    assert (need(asset, NEAR).reasons[0], need(asset, NEAR).owner) == ("near_limit", "Shift B")
    asset.send(shifted(plant(4, 2), 4, 5))
    asset.send(shifted(plant(0.2, 3), 4, 60))
    assert need(asset).reasons == ("critical", "worsening", "unanswered")
    asset.apply(actions.Acknowledge(episode=1))
    assert need(asset).reasons == ("in_hand",)


def test_a_monitor_and_its_report_tell_of_wear_that_nears_a_limit():
    asset = Asset(period=3600)
    monitor = Monitor(asset="fan", window_rows=512, limits={"s3": 5}, false_alarms_per_month=0.001)
    monitor.fit_readings(asset.stamp(plant(30, 0)))
    monitor.run_readings(asset.stamp(plant(5, 1)))
    assert monitor.need is None
    assert "Nothing is new" in monitor.report()
    monitor.run_readings(asset.stamp(shifted(plant(50, 2), 3, np.linspace(0, 4, 50 * DAY))))
    found = monitor.need
    assert (found.asset, found.reasons[0], found.sensor) == ("fan", "near_limit", "s3")
    assert 20 < found.age_seconds / 86400 < 50
    assert "Near a limit" in monitor.report()

    monitor.run_readings(asset.stamp(shifted(plant(15, 3), 3, 5.5)))
    monitor.accept_drift()
    monitor.run_readings(asset.stamp(shifted(plant(3, 4), 3, 5.5)))
    assert monitor.need is None


def test_limits_go_by_how_soon_and_trends_by_size(asset):
    sooner = replace(NEAR, size=1.1, days_to_limit=DaysToLimit(14, 2, 3, 4))
    trends = [sooner, NEAR, replace(WEARING, size=9), WEARING]
    needs = [*(need(asset, each) for each in trends), need(asset, idle=86400)]
    assert sorted(needs, key=lambda each: each.rank) == needs
    assert need(asset, WEARING).age_seconds == 12 * 86400
    assert need(asset, replace(WEARING, worsening=False)) is None
