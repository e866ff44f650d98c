"""An asset over weeks and months: lasting faults, the budget, and warnings that nobody answers."""

import numpy as np
import pytest

from tailchain.monitor import actions
from tests.monitor.machines import Asset, noise, shifted

DAY = 24  # readings


def plant(days, seed):
    """Hourly: three sensors that follow one load, and two that follow nothing."""
    rows = int(days * DAY)
    load = 5 * noise(rows, 1, seed + 1000, memory=0.8)
    return load * [1, 2, -1, 0, 0] + noise(rows, 5, seed)


def commissioned(days=30, **settings):
    return Asset(plant(days, 0), period=3600, window_rows=512, **settings)


def test_a_small_lasting_shift_among_many_sensors_is_caught_and_named():
    def machine(days, seed):
        return noise(days * 144, 24, seed) + 5 * noise(days * 144, 1, seed + 1, memory=0.9)

    asset = Asset(machine(20, 0), period=600, window_rows=1024)
    rows = asset.send(shifted(machine(2, 2), 7, 1.7))
    assert rows["alarm"][144:].mean() > 0.9
    assert rows["p_value"][rows["alarm"].argmax()] < 0.001
    assert [episode.sensors for episode in asset.episodes] == [("s7",)]


def test_the_alarm_comes_on_exactly_past_one_distance_and_one_p_value():
    asset = commissioned(frozen=True)
    rows = asset.send(np.vstack([shifted(plant(2, n), n % 5, n % 4) for n in range(1, 30)]))
    beyond = rows["distance"] >= asset.summary.alarm_distance
    assert 0 < beyond.mean() < 1
    assert (beyond == (rows["p_value"] <= asset.model.limits.chance)).all()
    assert rows["alarm"][beyond].all()
    assert beyond[np.diff(rows["alarm"].astype(int), prepend=0) > 0].all()


def test_the_budget_sets_the_threshold_of_an_hourly_asset_too():
    limits = [commissioned(false_alarms_per_month=n).model.limits for n in (0.1, 1, 10, 1000)]
    assert (np.diff([each.alarm_distance for each in limits]) < 0).all()
    assert (np.diff([each.residuals.sum() for each in limits]) < 0).all()


def test_the_record_brings_a_spiky_asset_within_its_budget():
    def machine(days, seed):
        values, random = plant(days, seed), np.random.default_rng(seed)
        values[:, 3] += (random.random(len(values)) < 0.01) * random.lognormal(
            1.5, 0.6, len(values)
        )
        return values

    asset = Asset(machine(30, 0), period=3600, window_rows=512)
    asset.send(machine(240, 1))
    assert len(asset.episodes) <= 10  # of 58 spikes


@pytest.mark.parametrize(("period", "routine"), [(600, True), (1, False)])
def test_spikes_in_a_history_are_routine_only_if_they_come_day_after_day(period, routine):
    def machine(rows, seed):
        values = noise(rows, seed=seed)
        values[70::144, 2] += 40
        return values

    asset = Asset(machine(20 * 144, 0), period=period)
    assert asset.send(machine(3 * 144, 1))["alarm"].any() != routine
    assert asset.send(shifted(noise(1, seed=2), 1, 40))["alarm"].all()


@pytest.mark.parametrize(("size", "hours"), [(30, 1), (10, 3), (5, 12)])
def test_a_fault_pages_however_many_came_before(size, hours):
    asset = commissioned()
    for seed in range(1, 13):
        asset.send(plant(4, seed))
        assert asset.send(shifted(plant(1, seed + 50)[:hours], 3, size))["alarm"].any(), seed
    assert len(asset.episodes) >= 12


def test_a_confirmed_fault_leaves_the_record():
    def threshold(confirmed):
        asset = commissioned()
        for seed in range(1, 7):
            asset.send(np.vstack([plant(4, seed), shifted(plant(1, seed + 50)[:1], 3, 6 + seed)]))
            if confirmed:
                asset.apply(actions.Confirm(episode=asset.episodes[-1].id))
        asset.send(plant(8, 9))
        return asset.summary.alarm_distance

    assert threshold(confirmed=True) < 0.8 * threshold(confirmed=False)


def test_a_return_within_12_hours_continues_an_episode_and_other_sensors_do_not():
    asset = Asset(noise(2000), period=60)
    for seed in (1, 3, 5):
        asset.send(shifted(noise(20, seed=seed), 0, 9))
        assert not asset.send(noise(600, seed=seed + 1))["alarm"][60:].any()
        assert (asset.condition.state, asset.condition.paging) == ("warning", True)
    asset.send(shifted(noise(20, seed=7), 2, 9))
    assert [(each.sensors, each.end) for each in asset.episodes] == [
        (("s0",), None),
        (("s2",), None),
    ]
    asset.send(noise(800, seed=8))
    assert (asset.condition.state, asset.condition.paging) == ("normal", False)
    assert all(each.end == each.quiet_since for each in asset.episodes)


@pytest.mark.parametrize("size", [3, 7])
def test_an_unanswered_warning_stands_as_drift_until_it_is_mended(size):
    asset = commissioned()
    rows = asset.send(shifted(plant(40, 1), 3, size))
    assert rows["alarm"][DAY : 3 * DAY].all()
    assert rows["drift"][8 * DAY :].all()
    assert not rows["alarm"][8 * DAY :].any()
    assert asset.episodes[0].standing
    assert asset.state.archive.log[0].action == "lapse"
    named = asset.summary.drift_sensors[0]
    assert (named.sensor, named.value - named.expected) == ("s3", pytest.approx(size, abs=0.8))

    assert asset.send(shifted(shifted(plant(1, 2), 3, size), 1, 10))["alarm"].all()
    assert asset.condition.episode.sensors == ("s1",)
    asset.send(shifted(plant(2, 3), 3, size))
    rows = asset.send(plant(30, 4))
    assert not any("s3" in each.sensors for each in asset.episodes[1:]), "going back never pages"
    assert not rows["drift"][8 * DAY :].any()


def test_a_mended_change_is_drift_again_only_if_much_of_it_returns():
    asset = commissioned()
    for seed, (days, size, drift) in enumerate([(30, 6, 1), (8, 0, 0), (14, 2.4, 0), (8, 6, 1)], 1):
        assert asset.send(shifted(plant(days, seed), 3, size))["drift"][-1] == drift


@pytest.mark.parametrize("sensors", [[3], [0, 1]])
def test_a_standing_change_pages_again_whenever_it_doubles(sensors):
    asset = commissioned()
    assert asset.send(shifted(plant(25, 1), sensors, 4))["drift"][-1]
    for size in (8, 16):
        assert asset.send(shifted(plant(3, size), sensors, size))["alarm"].mean() > 0.7


def test_accepting_a_standing_change_ends_its_drift():
    asset = commissioned()
    assert asset.send(shifted(plant(12, 1), 3, 5))["drift"][-1]
    asset.apply(actions.Accept(episode=1))
    rows = asset.send(shifted(plant(20, 2), 3, 5))
    assert not rows["drift"].any()
    assert not any("s3" in each.sensors for each in asset.episodes[1:])


@pytest.mark.parametrize(("size", "answer"), [(30, None), (5, actions.Confirm(episode=1))])
def test_a_critical_or_confirmed_episode_never_lapses(size, answer):
    asset = commissioned()
    asset.send(shifted(plant(1, 1), 3, size))
    if answer:
        asset.apply(answer)
    assert asset.send(shifted(plant(60, 2), 3, size))["alarm"].all()
    assert len(asset.episodes) == 1
    # Until someone confirms it, so long an alarm breaks the promise.
    assert (asset.condition.calibration.budget == "exceeded") == (answer is None)


def test_an_episode_with_a_work_order_never_lapses():
    asset = commissioned()
    asset.send(shifted(plant(1, 1), 3, 5))
    asset.apply(actions.Assign(episode=1, work_order="WO-17"))
    assert asset.send(shifted(plant(12, 2), 3, 5))["alarm"].all()


def test_a_season_that_moves_most_sensors_does_not_lock_the_alarm_on():
    asset = commissioned()
    rows = asset.send(plant(40, 1) + np.array([40, -40, 40, 40, 0]))
    assert rows["alarm"][: 2 * DAY].all()
    assert rows["alarm"][5 * DAY :].mean() < 0.05
    assert rows["drift"][10 * DAY :].all()


def test_a_sensor_stuck_for_a_year_is_never_learnt_and_is_watched_again_once_mended():
    asset = commissioned()
    for month in range(1, 13):
        asset.send(plant(30, month) * [1, 1, 1, 0, 1])
        assert asset.condition.stuck_sensors == ("s3",)
    assert not asset.send(plant(40, 13))["alarm"].any()
    assert asset.condition.stuck_sensors == ()
    assert asset.send(shifted(plant(1, 14), 3, 12))["alarm"].all()


def test_a_sensor_that_gives_its_no_data_code_for_months_stays_missing():
    history = plant(30, 0)
    history[100:105, 3] = history[400:405, 3] = -4321
    asset = Asset(history, period=3600, window_rows=512)
    for month in range(1, 5):
        asset.send(shifted(plant(30, month) * [1, 1, 1, 0, 1], 3, -4321))
        assert asset.condition.missing_sensors == ("s3",)


def test_a_no_data_code_is_remembered_after_its_readings_have_left_the_window():
    history = plant(120, 0) + 60
    history[100:105, 3] = history[400:405, 3] = 0
    asset = Asset(history, period=3600, window_rows=512)
    asset.send(plant(60, 1) + 60)
    assert not asset.send((plant(2, 2) + 60) * [1, 1, 1, 0, 1])["alarm"].any()
    assert asset.condition.missing_sensors == ("s3",)


def test_a_frozen_vane_is_stuck_wherever_its_twin_points():
    values = plant(90, 0)
    wind = 25 * noise(len(values), 1, 2000, memory=0.9)
    wind[30 * DAY :, 0] += np.linspace(0, 720, 60 * DAY)
    values[:, 3:] = (wind + 2 * values[:, 3:]) % 360
    values[30 * DAY :, 4] = values[30 * DAY, 4]
    vanes = {"s3": "angle", "s4": "angle"}
    asset = Asset(values[: 30 * DAY], period=3600, window_rows=512, kinds=vanes)
    noticed = asset.send(values[30 * DAY :])["time"][DAY]
    assert asset.condition.stuck_sensors == ("s4",)
    assert not any("s4" in each.sensors for each in asset.episodes if each.start > noticed)


def test_a_stuck_sensor_stays_stuck_through_nightly_stops():
    def with_stops(values):
        values[:, 4] = np.where(np.arange(len(values)) % DAY < 4, 0, values[:, 4] + 100)
        return values

    asset = Asset(with_stops(plant(30, 0)), period=3600, window_rows=512, running_when="s4 > 50")
    for month in range(1, 7):
        asset.send(with_stops(plant(30, month) * [1, 1, 1, 0, 1]))
        assert asset.condition.stuck_sensors == ("s3",)


def test_a_mode_of_last_spring_is_still_known():
    history = plant(60, 0)
    history[20 * DAY : 25 * DAY] += [20, -20, 20, 20, 20]
    asset = Asset(history, period=3600, window_rows=1024)
    asset.send(plant(330, 1))
    rows = asset.send(plant(3, 2) + np.array([20, -20, 20, 20, 20]))
    assert np.median(rows["distance"]) < asset.summary.alarm_distance
    assert rows["distance"].max() < 1.5 * asset.summary.alarm_distance


def test_unfamiliar_conditions_make_it_less_sure_but_not_blind():
    asset = Asset(noise(2000), context=("s0",))
    rows = asset.send(shifted(noise(100, seed=1), 0, 12))
    assert rows["unfamiliar"].all()
    assert not rows["alarm"].any()
    assert asset.send(shifted(shifted(noise(50, seed=2), 0, 12), 2, 30))["alarm"].all()
    assert asset.condition.episode.sensors == ("s2",)
    assert not asset.send(shifted(noise(50, seed=3), 0, 12))["alarm"][10:].any()


def test_a_wide_asset_with_little_history_is_quiet_and_not_blind():
    asset = Asset(noise(320, 200))
    rows = asset.send(noise(300, 200, seed=1))
    assert np.mean(rows["p_value"] < 0.01) <= 0.03
    assert not rows["alarm"].any()
    assert asset.send(shifted(noise(5, 200, seed=2), 9, 25))["alarm"].all()


def test_a_brief_large_fault_leaves_no_echo():
    asset = Asset(noise(20 * 144, memory=0.7), period=600, window_rows=512)
    for seed in range(1, 6):
        asset.send(shifted(noise(72, seed=seed, memory=0.7), 0, 9))
        assert not asset.send(noise(3 * 144, seed=seed + 10, memory=0.7))["alarm"][72:].any()


def test_a_loss_that_shows_only_under_load_is_not_learnt_between_its_alarms():
    def turbine(days, seed, yield_=1.0):
        wind = (
            np.where(np.arange(days * DAY) % (5 * DAY) < DAY, 9, 2.5)
            + noise(days * DAY, 1, seed)[:, 0]
        )
        return np.column_stack([wind, yield_ * 4 * wind]) + noise(days * DAY, 2, seed + 1) * [
            0.1,
            2,
        ]

    asset = Asset(turbine(60, 0), period=3600, window_rows=512)
    rows = asset.send(turbine(50, 2, yield_=0.75))
    assert rows["alarm"][:DAY].any()
    assert (rows["alarm"] | rows["drift"])[10 * DAY :].mean() > 0.8


def test_what_is_still_getting_worse_never_lapses():
    asset = commissioned()
    growth = 4 * 2 ** (np.arange(8 * DAY) / DAY)
    assert asset.send(plant(8, 1) + growth[:, None] * [3, -1, 1, 1, 1])["alarm"].all()
    assert [(each.severity, each.standing) for each in asset.episodes] == [("critical", False)]


def test_a_boiler_that_reaches_its_floor_in_its_first_summer_does_not_lock_on():
    hours = np.arange(200 * DAY)
    ambient = 10 - 12 * np.cos(hours * 2 * np.pi / 365 / DAY) + 4 * np.sin(hours * 2 * np.pi / DAY)
    ambient += 3 * noise(len(hours), 1, memory=0.98)[:, 0]
    demand = np.maximum(16 - ambient, 0)[:, None] * [2.5, 1] + [2, 40]
    values = np.column_stack([ambient, demand + noise(len(hours), 2, 1) * [0.5, 0.3]])
    asset = Asset(values[: 28 * DAY], period=3600, window_rows=512, context=("s0",))
    assert asset.send(values[28 * DAY :])["alarm"].mean() < 0.08
