import numpy as np
import pytest

from tests.monitor.machines import Asset, noise, shifted


def gaussian(random, rows, sensors):
    return random.normal(size=(rows, sensors)) @ (np.eye(sensors) + 0.3)


def skewed(random, rows, sensors):
    return random.lognormal(sigma=0.7, size=(rows, sensors))


def three_modes(random, rows, sensors):
    centres = 8 * random.normal(size=(3, sensors))
    mode = random.choice(3, rows, p=[0.6, 0.3, 0.1])
    return centres[mode] + random.normal(size=(rows, sensors)) * np.array([[1], [2], [0.5]])[mode]


def coarse(random, rows, sensors):
    return np.round(1.5 * random.normal(size=(rows, sensors)))


@pytest.mark.parametrize("sensors", [2, 8, 64])
@pytest.mark.parametrize("draw", [gaussian, skewed, three_modes, coarse])
def test_one_healthy_reading_in_a_hundred_has_a_small_p_value(draw, sensors):
    results = []
    for seed in range(5):
        values = draw(np.random.default_rng(seed), 8000, sensors)
        asset = Asset(values[:5000], frozen=True)
        results.append(asset.send(values[5000:7990]))
        far = values[7990:] + 30 * values.std(axis=0) * np.eye(sensors)[seed % sensors]
        assert not asset.send(far)["in_chain"].any()
    rows = np.concatenate(results)
    assert (0 if draw is coarse else 0.005) <= np.mean(rows["p_value"] < 0.01) <= 0.02
    assert rows["in_chain"].mean() >= 0.98
    assert rows["alarm"].mean() < 0.002


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_calibration_holds_when_readings_follow_one_another(metric):
    values = noise(30_000, 6, memory=0.95)
    rows = Asset(values[:10_000], metric=metric).send(values[10_000:])
    assert 0.003 <= np.mean(rows["p_value"] < 0.01) <= 0.02
    assert not rows["alarm"].any()


def test_p_values_fall_with_distance_and_never_reach_zero():
    asset = Asset(noise(2000), frozen=True)
    healthy = asset.send(noise(2000, seed=1))
    far = asset.send(shifted(np.zeros((29, 4)), 0, 2 * 10.0 ** np.arange(1, 30)))
    assert (np.diff(far["p_value"]) < 0).all()
    assert far["p_value"][-1] > 0
    rows = np.sort(np.concatenate([healthy, far]), order="distance")
    assert (np.diff(rows["p_value"]) <= 0).all()


def test_units_and_offsets_do_not_matter():
    values = noise(3000)
    rescaled = values * [1e-6, 1e6, 1, 0.01] + [0, 0, 1e9, -273]
    plain, other = (Asset(v[:2000], frozen=True).send(v[2000:]) for v in (values, rescaled))
    np.testing.assert_allclose(other["distance"], plain["distance"], rtol=1e-3)


def test_status_says_when_the_calibration_is_not_holding():
    asset = Asset(noise(2000), frozen=True)
    asset.send(noise(3000, seed=1))
    assert asset.condition.calibration.holding
    assert asset.condition.calibration.budget == "not_yet_verified"
    asset.send(1.3 * noise(5000, seed=2))
    assert asset.condition.calibration.holding is False
