import numpy as np
import pytest

from tailchain.detection.tuning import SMOOTHED
from tailchain.monitor.learning.window import Window
from tests.monitor.machines import Asset, noise, shifted


@pytest.mark.parametrize("memory", [0, 0.9])
def test_a_slow_ramp_raises_drift(memory):
    asset = Asset(noise(2048, memory=memory), window_seconds=2048)
    rows = asset.send(shifted(noise(20_480, 4, 1, memory), 2, np.linspace(0, 6, 20_480)))
    assert not rows["drift"][:2000].any()
    assert rows["drift"][-2000:].all()
    assert rows["alarm"].mean() < 0.01  # the window followed it
    assert asset.summary.drift_sensors[0].sensor == "s2"


def test_the_window_spans_days_and_stays_bounded():
    asset = Asset(period=5)
    asset.send(noise(100_000, 2))
    assert asset.summary.window_seconds > 4 * 86400
    assert len(Window.concatenate(asset.window)) < 2 * asset.settings.window_rows


def test_a_rare_mode_outlives_the_window():
    history = noise(20_000)
    history[7000:7060] += 25
    asset = Asset(history, window_seconds=20_000)
    asset.send(noise(50_000, seed=1))
    assert not asset.send(noise(60, seed=2) + 25)["alarm"].any()


def test_outliers_in_the_history_are_not_learnt():
    history = noise(3000)
    random = np.random.default_rng(1)
    history[::100, 0] = random.choice([-1, 1], 30) * random.uniform(15, 1000, 30)
    history[50::500, 1] = -9999
    asset = Asset(history)
    assert 0.003 < np.mean(asset.send(noise(9000, seed=2))["p_value"] < 0.01) < 0.02
    for sensor in (0, 1):
        assert asset.send(shifted(noise(50, seed=3), sensor, 6))["alarm"][20:].all()
        asset.send(noise(300, seed=4))


def test_the_onset_of_a_fault_is_not_learnt():
    asset = Asset(noise(1000))
    asset.send(shifted(noise(2000, seed=1), 0, np.minimum(np.arange(2000) / 30, 8)))
    reference = asset.model.detector.sample()
    assert np.nanmax(reference.tables[SMOOTHED, :, 0]) < 1


def test_a_cold_start_warms_up_then_learns_freely_for_a_day():
    asset = Asset(period=30)
    assert (asset.send(noise(150))["status"] == 1).all()
    assert asset.condition.warm_up_progress == 0.5
    assert not np.isnan(asset.send(noise(850, seed=1))["p_value"][150:]).any()
    new_mode = asset.send(noise(1000, seed=2) + 10)
    assert new_mode["alarm"][0]
    assert not new_mode["alarm"][700:].any()
    asset.send(noise(1500, seed=3))
    assert asset.condition.learning == "protected"
    assert asset.send(noise(3000, seed=4) - 10)["alarm"].all()


def test_a_frozen_asset_keeps_its_first_model():
    asset = Asset(noise(500), frozen=True)
    assert (asset.send(noise(5000, seed=1))["model_version"] == 1).all()


def test_a_passing_fault_is_not_drift():
    asset = Asset(noise(1000))
    short = asset.send(np.vstack([noise(300, seed=1), shifted(noise(250, seed=2), 0, 12)]))
    assert not short["drift"].any()
    assert asset.send(shifted(noise(3000, seed=3), 0, 12))["drift"][-1]
    assert not asset.send(noise(500, seed=4))["drift"][60:].any()


def test_a_long_fault_does_not_thin_the_healthy_rows():
    asset = Asset(noise(2000))
    assert asset.send(shifted(noise(100_000, seed=1), 0, 4))["alarm"][50:].all()
    assert asset.summary.reference_rows > 1900
    assert len(Window.concatenate(asset.window)) < 3 * asset.settings.window_rows


def test_a_long_fault_on_a_young_asset_leaves_rows_to_refit_on():
    asset = Asset()
    asset.send(noise(400))
    rows = asset.send(shifted(noise(3000, seed=1), 0, 30))
    assert rows["alarm"].all()
    assert rows["model_version"][-1] > rows["model_version"][1000]


def test_a_short_baseline_can_be_refitted_on_as_soon_as_it_is_pinned():
    asset = Asset(warm_up_readings=100, learning_seconds=0)
    versions = asset.send(noise(440))["model_version"]
    assert versions[-1] > versions[310]
