import numpy as np
import pytest

from tailchain.errors import BadInput
from tailchain.monitor.results import Status
from tailchain.monitor.settings import AssetSettings
from tests.monitor.machines import Asset, names, noise, shifted


def test_the_rest_are_scored_and_calibrated_when_a_sensor_is_missing():
    asset = Asset(noise(3000, 5) + noise(3000, 1, seed=9))
    values = noise(6000, 5, seed=1) + noise(6000, 1, seed=8)
    values[:, 1] = np.nan
    rows = asset.send(values)
    assert 0.003 < np.mean(rows["p_value"] < 0.01) < 0.025
    assert not rows["alarm"].any()
    assert asset.condition.missing_sensors == ("s1",)
    asset.send(shifted(values[:50], 3, 12))
    assert asset.condition.episode.sensors == ("s3",)


def test_holes_scattered_through_history_and_readings():
    values = noise(4000, 5)
    values[np.random.default_rng(0).random(values.shape) < 0.05] = np.nan
    rows = Asset(values[:2000], frozen=True).send(values[2000:])
    assert 0.002 < np.mean(rows["p_value"] < 0.01) < 0.025
    assert not rows["alarm"].any()


def test_a_reading_with_nothing_usable_gets_nulls():
    rows = Asset(noise(500)).send(np.array([[np.nan, np.inf, -np.inf, 1e308]]))
    assert np.isnan(rows["p_value"][0])
    assert (rows["in_chain"][0], rows["model_version"][0]) == (-1, 0)


def test_a_stuck_sensor_is_sensor_trouble_not_machine_trouble():
    def machine(seed):
        return noise(3000, 1, seed, memory=0.99) + 0.3 * noise(3000, 4, seed + 1)

    asset, values = Asset(machine(0)), machine(2)
    values[500:, 2] = values[500, 2]
    assert not asset.send(values)["alarm"].any()
    assert asset.condition.stuck_sensors == ("s2",)


def test_a_sensor_frozen_outside_its_range_stays_an_alarm():
    values = noise(300, seed=1) + 20
    values[:, 0] = 0
    assert Asset(noise(1000) + 20).send(values)["alarm"].all()


@pytest.mark.parametrize(("sensor", "value"), [(0, 5.5), (1, 1.0), (2, 6.0)])
def test_constant_and_three_level_sensors(sensor, value):
    def machine(rows, seed):
        values = noise(rows, 5, seed)
        values[:, 0], values[:, 1] = 5.0, 0.0
        values[:, 2] = np.random.default_rng(seed).choice(3, rows, p=[0.05, 0.9, 0.05])
        return values

    asset = Asset(machine(2000, 0))
    rows = asset.send(machine(5000, 1))
    assert np.isfinite(rows["distance"]).all()
    assert not rows["alarm"].any()
    assert asset.condition.stuck_sensors == ()
    changed = machine(300, 2)
    changed[:, sensor] = value
    assert asset.send(changed)["alarm"][20:].all()
    assert asset.condition.episode.sensors == (f"s{sensor}",)


def test_an_asset_whose_sensors_never_move():
    asset = Asset(np.ones((500, 2)))
    rows = asset.send(np.ones((1000, 2)))
    assert (rows["p_value"] > 0.5).all()
    assert rows["in_chain"].all()
    assert asset.send(np.array([[1.0, 2.0]]))["alarm"].all()


def working_days(days, seed, night):
    minute = np.arange(days * 1440) % 1440
    since_start = minute - 480
    running = (since_start >= 0) & (minute < 960)
    values = noise(len(minute), 3, seed) + np.array([1500, 70, 5])
    values[:, 1] -= 40 * np.exp(-np.maximum(since_start, 0) / 3)  # warming through
    values[~running] = night + 0.1 * noise((~running).sum(), 3, seed + 1)
    return values, running


def test_a_stopped_machine_is_neither_learnt_nor_alarmed():
    settings = {"period": 60, "running_when": "s0 > 100", "settling_seconds": 900}
    asset = Asset(working_days(3, 0, night=20)[0], **settings)
    values, running = working_days(10, 2, night=-5)
    rows = asset.send(values)
    assert (rows["status"][~running] == Status.stopped).all()
    assert (rows["status"] == Status.scored).sum() == running.sum() - 10 * 15
    assert not rows["alarm"].any()
    assert asset.model.lowest[0] > 1400


def test_working_hours_need_no_rule():
    asset = Asset(working_days(7, 0, night=20)[0], period=60)
    asset.send(working_days(14, 2, night=20)[0])
    assert len(asset.episodes) <= 2  # of 14 mornings, each with a steep warm-up


def test_a_machine_silent_at_night_does_not_alarm_each_morning():
    values, running = working_days(20, 0, night=0)
    times = np.flatnonzero(running) * 60_000_000
    asset = Asset()
    assert not asset.send(values[running], times)["alarm"][5 * 480 :].any()


def test_sensors_are_added_and_ignored_without_losing_the_window():
    asset = Asset(noise(2000, 3))
    assert not asset.send(noise(1500, 4, seed=1))["alarm"].any()
    assert asset.summary.sensors == names(4)
    assert asset.summary.window_seconds > 2500
    assert asset.send(shifted(noise(50, 4, seed=2), 3, 12))["alarm"].all()
    asset.settings = AssetSettings(ignore=("s3",))
    assert not asset.send(shifted(noise(300, 4, seed=3), 3, 12))["alarm"][60:].any()
    assert asset.summary.window_seconds > 2500


def test_sensor_order_does_not_matter():
    values = noise(100, seed=1)
    straight = Asset(noise(500)).send(values)
    backwards = Asset(noise(500)).send(values[:, ::-1], sensors=names(4)[::-1])
    np.testing.assert_array_equal(straight, backwards)


def test_too_many_sensors_are_refused():
    with pytest.raises(BadInput, match="at most 1024 sensors"):
        Asset().send(np.zeros((1, 1025)))


def test_flickering_sensors_do_not_each_get_a_detector_of_their_own():
    values = noise(1000, 16, seed=1)
    values[np.random.default_rng(0).random((100, 16)).repeat(10, axis=0) < 0.3] = np.nan
    asset = Asset(noise(1000, 16), frozen=True)
    assert not asset.send(values)["alarm"].any()
    assert asset.model.held_detectors == 1


def test_a_sensor_that_goes_missing_on_a_moving_machine_raises_no_alarm():
    def machine(rows, seed):
        load = np.sin(np.arange(rows) / 40)[:, None]
        return load * [10, 20, -10, 5] + 0.3 * noise(rows, seed=seed)

    for first in (250, 300, 375):
        values = machine(500, 1)
        values[first:, 1] = np.nan
        assert not Asset(machine(2011, 0)).send(values)["alarm"].any()
