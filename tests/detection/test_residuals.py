"""The mixture, the averages and the record's thresholds, against slow and obvious twins."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter

from tailchain.detection.residuals.averages import follow
from tailchain.detection.residuals.mixture import fit_mixture
from tailchain.detection.thresholds import kept_to_budget
from tailchain.detection.tuning import TUNING


def power_curve(rows, seed):
    random = np.random.default_rng(seed)
    wind = random.uniform(0, 2, rows)
    power = np.minimum(wind, 1.4) ** 3 + 0.05 * random.normal(size=rows)
    return np.column_stack([wind, power, power + random.normal(size=rows), random.random(rows)])


def expected_slowly(mixture, row, sensor):
    """The textbook conditional mean, from each part's covariance."""
    point = (row - mixture.centre) / mixture.unit
    given = [at for at in range(len(row)) if at != sensor and not np.isnan(row[at])]
    weights, guesses = [], []
    parts = zip(mixture.means, mixture.precisions, mixture.log_weights, strict=True)
    for mean, precision, log_weight in parts:
        covariance = np.linalg.inv(precision)
        block, offset = covariance[np.ix_(given, given)], point[given] - mean[given]
        solved = np.linalg.solve(block, offset)
        size = np.exp(log_weight) * np.sqrt(np.linalg.det(covariance) / np.linalg.det(block))
        weights.append(size * (1 + offset @ solved / 6) ** (-(6 + len(given)) / 2))
        guesses.append(mean[sensor] + covariance[sensor, given] @ solved)
    return np.average(guesses, weights=weights) * mixture.unit[sensor] + mixture.centre[sensor]


@pytest.mark.kernel
def test_each_sensor_is_predicted_from_whichever_others_are_present():
    mixture, rows = fit_mixture(power_curve(600, 0), np.zeros(4), TUNING), power_curve(12, 1)
    assert len(mixture.means) > 1
    rows[np.random.default_rng(2).random(rows.shape) < 0.3] = np.nan
    slowly = [[expected_slowly(mixture, row, sensor) for sensor in range(4)] for row in rows]
    np.testing.assert_allclose(mixture.predict(rows).expected, slowly, atol=1e-8)


@pytest.mark.kernel
def test_a_mixture_finds_the_clouds_that_the_rows_came_from():
    random, shape = np.random.default_rng(3), np.array([[1.0, 0.8], [0.0, 0.6]])
    clouds = random.normal(size=(900, 2)) @ shape, random.normal([9, -9], size=(300, 2))
    mixture = fit_mixture(np.vstack(clouds), np.zeros(2), replace(TUNING, parts=2, ridge=0))
    for cloud, part in zip(clouds, np.argsort(mixture.means[:, 0]), strict=True):
        points = (cloud - mixture.centre) / mixture.unit
        covariance = np.linalg.inv(mixture.precisions[part])
        share = np.exp(mixture.log_weights[part]) * np.sqrt(np.linalg.det(covariance))
        np.testing.assert_allclose(mixture.means[part], points.mean(axis=0), atol=1e-4)
        np.testing.assert_allclose(covariance, np.cov(points.T), atol=5e-4)
        assert share == pytest.approx(len(cloud) / 1200, abs=1e-4)


def test_a_far_reading_of_many_sensors_is_predicted_without_overflow():
    rows = np.random.default_rng(4).normal(size=(1600, 60))
    mixture = fit_mixture(rows, np.zeros(60), TUNING)
    assert len(mixture.means) > 1
    assert np.isfinite(mixture.predict(rows[:3] * [[1], [1e6], [1e30]])).all()


def test_a_curved_relation_leaves_small_residuals_and_a_loss_shows():
    mixture, rows = fit_mixture(power_curve(2000, 0), np.zeros(4), TUNING), power_curve(2000, 1)
    assert (mixture.predict(rows).expected - rows)[:, 1].std() < 0.08
    assert 0.3 < mixture.residuals(rows)[:, 1].std() < 1.2
    windy = rows[rows[:, 0] > 1.5] * [1, 0.6, 1, 1]
    assert np.median(mixture.residuals(windy)[:, 1]) < -3


@pytest.mark.kernel
def test_averages_are_clipped_and_the_longer_needs_the_shorter():
    residuals = np.append(np.full(60, 50.0), np.zeros(60))[:, None]
    weights = np.tile([0.5, 0.02], (120, 1))
    means, band = np.zeros((2, 1), np.float32), np.zeros((2, 1))
    sizes = follow(means, residuals, weights, band, np.full((2, 1), np.inf), TUNING)
    clipped = residuals[:, 0].clip(max=TUNING.residual_clip)
    short, long = (lfilter([weight], [1, weight - 1], clipped) for weight in weights[0])
    np.testing.assert_allclose(sizes[1:, 0, 0], short, atol=1e-5)
    np.testing.assert_allclose(sizes[1:, 1, 0], np.minimum(long, TUNING.support * short), atol=1e-5)


def crossings(peaks, level):
    return int((np.diff((peaks >= level).astype(int), prepend=0) > 0).sum())


@pytest.mark.parametrize("seed", range(5))
def test_a_threshold_is_the_lowest_that_its_record_kept_to(seed):
    peaks = np.random.default_rng(seed).lognormal(0, 0.7, 800)
    limit = kept_to_budget(peaks, 12, 1.5, 2, TUNING)
    assert crossings(peaks, limit) <= 11 < crossings(peaks, limit / 1.021)


def test_peaks_far_beyond_the_healthy_ones_raise_no_threshold():
    peaks = np.random.default_rng(0).uniform(0.5, 1.2, 800)
    peaks[::10] = 20
    assert kept_to_budget(peaks, 3, 1.5, 2, TUNING) == 1.5
