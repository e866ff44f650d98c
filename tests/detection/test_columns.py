"""Statistics of a table's columns, against NumPy's own."""

import numpy as np
import pytest

from tailchain.detection.columns import group_means, medians, quantiles


@pytest.mark.parametrize("shape", [(1,), (2, 1), (101,), (250, 7)])
@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.uint16])
def test_quantiles_are_numpys_and_leave_the_table_alone(shape, dtype):
    values = np.random.default_rng(0).uniform(0, 40, shape).astype(dtype)
    before, shares = values.copy(), [0, 0.025, 0.5, 0.999, 1]
    expected = np.quantile(values.astype(float), shares, axis=0)
    np.testing.assert_allclose(quantiles(values, shares), expected, rtol=1e-14)
    np.testing.assert_allclose(medians(values), expected[2], rtol=1e-14)
    np.testing.assert_array_equal(values, before)


@pytest.mark.kernel
def test_each_group_gets_the_mean_of_its_own_rows():
    random = np.random.default_rng(1)
    values, groups = random.normal(size=(3, 90)).T, random.choice([0, 1, 3], 90)
    means = group_means(groups, values, 5)
    for group in (0, 1, 3):
        np.testing.assert_allclose(means[group], values[groups == group].mean(axis=0))
    assert not means[[2, 4]].any()
