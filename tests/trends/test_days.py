"""Each sensor's days: true means, against a baseline that wear cannot move."""

from dataclasses import replace

import numpy as np
import pytest

from tailchain.monitor import actions
from tailchain.monitor.readings import SECOND, to_datetime
from tailchain.monitor.replay import Replay
from tailchain.monitor.settings import AssetSettings
from tailchain.monitor.trends.tables import KEPT_DAYS
from tailchain.store.schema.codec import encode
from tests.trends.fans import CONTEXT, DAY, column, fan, outlook, ramp, run, watched


def daily_means(readings, sensor, rows=slice(None)):
    days, values = readings.times[rows] // (DAY * SECOND), readings.values[rows, sensor]
    return [values[days == day].mean() for day in np.unique(days)]


@pytest.mark.parametrize("context", [CONTEXT, ()])
def test_wear_is_measured_through_load_season_and_refits(context):
    wear = ramp(60, 0.01)
    live = fan(60, 160, vibration=wear)
    replay = watched(fan(0, 60), live, context=context, frozen=False)
    assert replay.summary.version > 5
    truth = wear(np.arange(160) + 0.5)
    assert np.abs(column(replay, "vibration") - truth).max() < 0.12
    assert np.ptp(column(replay, "bearing", "actual")) > 10
    assert np.abs(column(replay, "bearing")[-30:].mean()) < 0.4
    assert [name for name, each in outlook(replay).items() if each.size >= 1] == ["vibration"]


def test_symptoms_that_move_together_do_not_hide_one_another():
    found = outlook(watched(fan(0, 30), fan(30, 40, vibration=1, bearing=4)))
    assert found["vibration"].deviation == pytest.approx(1, abs=0.05)
    assert found["bearing"].deviation == pytest.approx(4, abs=0.2)


def test_a_fast_sender_gets_true_means_over_running_time_alarms_included():
    live = fan(1, 2.2, period=2, vibration=lambda days: 3 * ((days > 1.2) & (days < 1.5)))
    live.values[30_000:35_000] = 0
    settings = {"running_when": "speed > 0", "settling_seconds": 0, "frozen": False}
    replay = watched(fan(0, 1, period=20), live, **settings)
    assert replay.episodes
    running = live.values[:, 0] > 0
    assert column(replay, "vibration", "actual")[1:] == pytest.approx(
        daily_means(live, 3, running), rel=1e-6
    )
    assert column(replay, "vibration", "readings")[1:].sum() == running.sum()
    assert column(replay, "vibration")[1] == pytest.approx(3 * 0.3 * 43_200 / 38_200, abs=0.03)


def test_batches_and_looks_along_the_way_change_nothing():
    live = fan(20, 26, period=600, vibration=ramp(21, 0.1))
    whole, split = watched(fan(0, 20), live), watched(fan(0, 20))
    for start in range(0, len(live), 97):
        run(split, live[start : start + 97]).trends()
    assert split.trends().rows("a") == whole.trends().rows("a")


def test_late_readings_join_their_own_day():
    live = fan(20, 30)
    order = np.r_[0:60, 110:240, 60:110]
    late = column(watched(fan(0, 20), live[order]), "vibration", "actual")
    assert late[20:] == pytest.approx(daily_means(live, 3), rel=1e-6)


def test_a_stray_timestamp_from_the_future_does_not_end_the_trend():
    live = fan(20, 40, vibration=ramp(20, 0.05))
    live.times[100] += 9000 * DAY * SECOND
    replay = watched(fan(0, 20), live)
    assert len(column(replay, "vibration")) == 40
    assert outlook(replay)["vibration"].deviation == pytest.approx(0.825, abs=0.03)


def test_a_no_data_code_is_not_averaged_in():
    history, live = fan(0, 20, period=600), fan(20, 24, period=600)
    history.values[::150, 4] = live.values[::100, 4] = -50
    assert np.abs(column(watched(history, live), "bearing")).max() < 0.4


@pytest.mark.parametrize("shift", [15, 60])
def test_a_vane_has_a_trend_even_past_its_wrap_and_a_compass_has_none(shift):
    def with_angles(readings, shift):
        noise = np.random.default_rng(shift).normal(size=(2, len(readings)))
        angles = (310 + shift + 3 * noise[0]) % 360, 8 * noise[1].cumsum() % 360
        values = np.column_stack([readings.values, *angles])
        return replace(readings, sensors=(*readings.sensors, "vane", "compass"), values=values)

    history, live = with_angles(fan(0, 20, period=600), 0), fan(20, 28, period=600)
    kinds = {"vane": "angle", "compass": "angle"}
    found = outlook(watched(history, with_angles(live, shift), kinds=kinds))
    assert found["vane"].deviation == pytest.approx(shift, abs=0.5)
    assert "compass" not in found


def test_an_overhaul_keeps_the_old_days_and_measures_new_ones_afresh():
    worn = fan(20, 50, vibration=ramp(20, 0.03))
    replay = watched(fan(0, 20), worn, frozen=False)
    before = column(replay, "vibration")
    replay.apply(actions.Overhaul(run_in_seconds=0))
    assert not replay.trends().outlook
    after = column(run(replay, fan(50, 100, vibration=-0.5)), "vibration")
    assert after[:50] == pytest.approx(before, abs=1e-5)
    assert np.abs(after[-30:]).max() < 0.1
    assert outlook(replay)["vibration"].size < 1


def test_an_excluded_span_is_no_part_of_the_baseline():
    history = fan(0, 30, vibration=lambda days: 0.3 * (days < 12))
    replay = watched(history, frozen=False)
    start, end = map(to_datetime, history.times[[0, 12 * 24]].tolist())
    replay.apply(actions.Exclude(start=start, end=end))
    assert abs(column(run(replay, fan(30, 37)), "vibration")[30:].mean()) < 0.03


def test_two_years_are_kept_in_bounded_space():
    replay = watched(fan(0, 60, period=4 * 3600), fan(60, 800, period=4 * 3600))
    assert len(column(replay, "vibration")) == KEPT_DAYS
    sizes = [len(encode(replay.window[0]))]
    run(replay, fan(800, 900, period=4 * 3600)).trends()
    assert sizes == [len(encode(replay.window[0]))]


def test_a_sensor_that_the_baseline_lacks_has_no_trend():
    history = fan(0, 20)
    history = replace(history, sensors=history.sensors[:4], values=history.values[:, :4])
    assert set(outlook(watched(history, fan(20, 25)))) == {"current", "vibration"}


def test_there_is_no_trend_before_a_model():
    assert run(Replay(AssetSettings()), fan(0, 3)).trends().rows("a") == []
