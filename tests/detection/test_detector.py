"""The detector's kernels against slow, obvious twins."""

import numpy as np
import pytest
from scipy import stats

from tailchain.detection.distributions.families import FAMILIES, fit_families
from tailchain.detection.distributions.tail import choose_tail, p_value
from tailchain.detection.tuning import INSTANT, TUNING
from tailchain.detection.views.detector import Sample
from tailchain.detection.views.explain import explain
from tailchain.detection.views.scatter import find_modes, resolutions
from tailchain.detection.views.training import train
from tests.monitor.machines import noise

MIXING = np.eye(5) + 0.5 * np.random.default_rng(0).normal(size=(5, 5))


def fitted(metric):
    tables = np.stack([noise(600, 5), 0.3 * noise(600, 5, 1)]) @ MIXING
    return train(Sample(tables, np.ones(600, bool)), 5, metric, 1e6, TUNING)


def in_space(view, values):
    return values / view.space.unit @ view.space.matrix


@pytest.mark.parametrize(("metric", "order"), [("euclidean", 2), ("manhattan", 1)])
@pytest.mark.kernel
def test_each_view_gives_its_kth_neighbour_distance(metric, order):
    detector, tables = fitted(metric), np.stack([noise(40, 5, 2), noise(40, 5, 3) / 3])
    table = detector.score(tables).distances
    assert len(detector.views) == 2
    for column, view in enumerate(detector.views):
        apart = in_space(view, tables[column])[:, None] - in_space(view, view.rows[view.usable])
        fifth = np.sort(np.linalg.norm(apart, order, axis=2))[:, 4]
        np.testing.assert_allclose(table[:, column], fifth / view.scale, rtol=1e-4)


@pytest.mark.kernel
def test_each_blamed_sensor_shortens_the_distance_most():
    detector = fitted("euclidean")
    values = noise(20, 5, 2) @ MIXING + np.array([0, 30, 0, -15, 0])
    view, neighbours = detector.views[INSTANT], detector.score(values[None]).neighbours[INSTANT]
    found = explain(detector, INSTANT, values, neighbours, np.ones(5, bool))
    directions = view.space.matrix

    def left_after(offset, sensors):
        basis = directions[sensors].T
        return np.sum((offset - basis @ np.linalg.lstsq(basis, offset)[0]) ** 2)

    for row, near in enumerate(neighbours[:, :5]):
        offset = in_space(view, values[row] - view.rows[near].mean(axis=0))
        picked = []
        for sensor in found.sensors[row][found.sensors[row] >= 0]:
            rest = set(range(5)) - set(picked)
            assert sensor == min(rest, key=lambda other: left_after(offset, [*picked, other]))
            picked.append(sensor)
        assert len(picked) >= 2


def test_a_family_is_chosen_when_one_fits_and_its_table_is_faithful():
    truth = stats.lognorm(0.3, scale=0.5)
    held_out = truth.rvs(4000, random_state=0)
    tail = choose_tail(held_out, fit_families(held_out), 3.0, 1e-6)
    assert tail.family in FAMILIES
    for chance in (0.5, 0.05, 0.01):
        found = p_value(tail.distances, tail.log_chances, truth.isf(chance))
        assert found == pytest.approx(chance, rel=0.2)


def test_a_mixture_gets_the_empirical_tail():
    random = np.random.default_rng(0)
    held_out = np.append(random.normal(0.1, 0.01, 3000), random.normal(0.8, 0.1, 1000))
    tail = choose_tail(held_out, fit_families(held_out), 3.0, 1e-6)
    assert tail.family == "empirical"
    distances = np.append(np.quantile(held_out, [0.5, 0.9, 0.99]), [3, 1e6])
    chances = np.array([p_value(tail.distances, tail.log_chances, each) for each in distances])
    np.testing.assert_allclose(chances[:3], [0.5, 0.1, 0.01], rtol=0.2)
    assert chances[3] == pytest.approx(1e-6), "the threshold lies at the budget's chance"
    assert 0 < chances[4] < chances[3]


def test_modes_are_found_and_coarse_steps_are_not_modes():
    truth = np.random.default_rng(0).choice(3, 1500)
    values = noise(1500, 3) + truth[:, None] * np.array([30, -20, 0])
    assert len(set(zip(truth, find_modes(values, resolutions(values), 12), strict=True))) == 3
    assert find_modes(values, resolutions(values), 12).max() == 2
    values[:, 1] = noise(1500, 1, 5)[:, 0]
    assert not find_modes(values, resolutions(values), 12).any()
