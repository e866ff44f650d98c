"""Counters, angles, no-data codes, slow sensors, rounding, and incidents in a history."""

import numpy as np
import pytest

from tailchain.errors import BadInput
from tailchain.monitor import actions
from tailchain.monitor.readings import to_datetime
from tests.monitor.machines import Asset, noise, shifted


def kinds(asset):
    return {each.sensor: each.kind for each in asset.summary.kinds}


def metered(rows, seed, start=5e6, excess=0):
    values = noise(rows, 4, seed) + 20
    values[:, 3] = start + np.cumsum(values[:, 0] + 0.2 * noise(rows, 1, seed + 1)[:, 0] + excess)
    return values


@pytest.mark.parametrize("cold", [False, True])
def test_a_counter_is_watched_by_its_rate_through_a_reset_and_a_dropout(cold):
    values = metered(3000, 0)
    values[2400:, 3] -= values[2400, 3]
    values[2200:2203, 3] = 0
    asset = Asset(None if cold else values[:1500], learning_seconds=0)
    rows = asset.send(values[0 if cold else 1500 :])
    assert kinds(asset) == {"s3": "counter"}
    assert not rows["alarm"][-600:].any()
    assert asset.send(metered(30, 2, values[-1, 3], excess=4))["alarm"].all()
    assert asset.condition.episode.sensors == ("s3",)


def test_a_row_number_is_not_watched_and_a_setting_overrules():
    values = noise(1200)
    values[:, 0] = np.arange(1200)
    asset = Asset(values[:1000])
    assert (kinds(asset), asset.summary.sensors) == ({"s0": "row_number"}, ("s1", "s2", "s3"))
    assert not kinds(Asset(metered(1000, 0), kinds={"s3": "plain"}))


@pytest.mark.parametrize(("low", "heading"), [(0, 0), (-180, 180), (0, None)])
def test_angles_wrap(low, heading):
    def machine(rows, seed, misalignment=0):
        values = noise(rows, 3, seed)
        wind = noise(rows, 1, seed + 1, memory=0.95)[:, 0] * (300 if heading is None else 25)
        values[:, :2] = (wind + (heading or 0))[:, None] + 2 * values[:, :2] + [0, misalignment]
        values[:, :2] = (values[:, :2] - low) % 360 + low
        return values

    asset = Asset(machine(2000, 0), kinds={"s0": "angle", "s1": "angle"} if heading is None else {})
    assert kinds(asset) == {"s0": "angle", "s1": "angle"}
    assert not asset.send(machine(1000, 2))["alarm"].any()
    assert asset.send(machine(300, 4, misalignment=25))["alarm"][5:].all()


def test_a_sensor_that_lives_close_to_a_code_is_watched():
    near = np.array([0, 0, 1e9, 2**31])
    asset = Asset(noise(2000) + near, frozen=True)
    assert not asset.send(noise(100, seed=1) + near)["alarm"].any()
    assert asset.send(shifted(noise(20, seed=2), 2, 30) + near)["alarm"].all()


@pytest.mark.parametrize("code", [-9999, 32767, 65535, -3276.8, 9999.99, 0, -4321])
def test_a_no_data_code_is_sensor_trouble_and_shapes_no_scale(code):
    history, live = noise(2000) + 60, noise(200, seed=1) + 60
    history[500:505, 1] = history[1500:1505, 1] = live[150:, 1] = code
    asset = Asset(history)
    assert not asset.send(live)["alarm"].any()
    assert asset.condition.missing_sensors == ("s1",)
    assert asset.send(shifted(noise(30, seed=2) + 60, 1, 10))["alarm"].all()


def test_a_sensor_may_pass_through_a_code_and_an_idle_machine_may_read_zero():
    values = noise(2500) + np.array([999, 50, 50, 50])
    values[::50, 0] = 999
    values[np.arange(2500) % 500 < 30, 1:3] = 0
    asset = Asset(values[:2000])
    assert not kinds(asset)
    assert not asset.send(values[2000:])["alarm"].any()
    assert asset.send(np.tile([999.0, 0, 50, 50], (5, 1)) + noise(5) * [1, 0, 1, 1])["alarm"].all()


def test_a_slow_sensor_is_watched_at_its_own_pace_and_missed_when_it_stops():
    def machine(rows, seed, by=0):
        values = shifted(noise(rows, seed=seed), 2, by)
        values[np.arange(rows) % 15 > 0, 2] = np.nan
        return values

    asset = Asset(machine(3000, 0))
    assert not asset.send(machine(1500, 1))["alarm"].any()
    assert asset.condition.missing_sensors == ()
    assert asset.send(machine(150, 2, by=30))["alarm"].all()
    asset.send(machine(300, 3, by=np.nan))
    assert asset.condition.missing_sensors == ("s2",)


@pytest.mark.parametrize("every", [3, 10, 60])
def test_a_slow_sensor_that_freezes_stays_stuck_and_is_no_fault(every):
    def machine(rows, seed):
        return noise(rows, 1, seed, memory=0.99) + 0.3 * noise(rows, 4, seed + 1)

    history, live = machine(6000, 10), machine(6000, 12)
    live[500:, 2] = live[480, 2]
    history[np.arange(6000) % every > 0, 2] = live[np.arange(6000) % every > 0, 2] = np.nan
    asset = Asset(history)
    assert not asset.send(live)["alarm"].any()
    assert asset.condition.stuck_sensors == ("s2",)


@pytest.mark.parametrize("trouble", ["stuck", "missing"])
def test_vanes_are_watched_against_each_other_when_the_first_fails(trouble):
    def mast(rows, seed, misalignment=0):
        values = noise(rows, 5, seed + 1)
        wind = np.cumsum(8 * noise(rows, 1, seed), axis=0)
        values[:, :3] = (wind + 3 * values[:, :3] + [0, 0, misalignment]) % 360
        return values

    asset, healthy, faulty = Asset(mast(6000, 10)), mast(8000, 12), mast(100, 14, 45)
    healthy[500:, 0] = faulty[:, 0] = healthy[500, 0] if trouble == "stuck" else np.nan
    assert not asset.send(healthy)["alarm"].any()
    assert getattr(asset.condition, f"{trouble}_sensors") == ("s0",)
    assert asset.send(faulty)["alarm"][5:].all()


def test_a_change_of_precision_is_no_fault():
    def machine(rows, seed):
        values = noise(rows, seed=seed) * [1, 0.00003, 1, 1] + [50, 2.97, 7, 7]
        values[:, 1] += 0.005 * (values[:, 0] - 50)
        return values

    asset = Asset(machine(2000, 0))
    assert not asset.send(machine(2000, 1).round(2))["alarm"].any()
    assert asset.send(shifted(machine(30, 2), 1, 0.1).round(2))["alarm"].all()


@pytest.mark.parametrize("decimals", [1, 2, 4])
def test_a_constant_may_lose_decimals_but_not_move(decimals):
    def machine(rows, seed, setpoint):
        return np.column_stack([noise(rows, 3, seed), np.full(rows, setpoint)])

    asset, rounded = Asset(machine(1000, 0, 12.3456789)), round(12.3456789, decimals)
    assert not asset.send(machine(1000, 1, rounded))["alarm"].any()
    assert not asset.condition.drift
    asset = Asset(machine(1000, 0, 12.3456789))
    assert asset.send(machine(10, 2, rounded + 2 * 0.1**decimals))["alarm"].all()


def test_a_constant_that_moves_further_lies_further():
    values = noise(1000) * [0, 1, 1, 1] + 2
    asset = Asset(values, frozen=True)
    near, far = (asset.send(np.array([[value, 2.0, 2, 2]]))["distance"][0] for value in (3, 300))
    assert far > near > asset.summary.alarm_distance


@pytest.mark.parametrize("first", [700, 785])  # within a block of time, and across two
def test_an_incident_in_the_history_is_listed_and_hides_no_repeat(first):
    history = noise(2000)
    history[first : first + 30, 1] += 12
    asset = Asset(history)
    (span,) = asset.summary.suspect_spans
    seconds = np.array([span.start.timestamp(), span.end.timestamp()]) - asset.time / 1e6 + 2000
    assert seconds == pytest.approx([first, first + 30], abs=35)
    assert span.differences[0].sensor == "s1"
    assert asset.send(shifted(noise(30, seed=1), 1, 12))["alarm"].all()

    asset.send(noise(100, seed=2))
    with pytest.raises(BadInput, match="no history in that span"):
        asset.apply(actions.Include(start=to_datetime(0), end=to_datetime(1)))
    asset.apply(actions.Include(start=span.start, end=span.end))
    assert not asset.send(shifted(noise(15, seed=3), 1, 12))["alarm"].any()
    assert asset.summary.suspect_spans == ()
