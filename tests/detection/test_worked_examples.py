"""The worked examples in section 3.3 of "Distribution-Aware Outlier Detection"."""

import numpy as np

from tailchain.detection.distributions.families import fit_family
from tailchain.detection.search.neighbours import Index

A_TO_E = np.array([[0, 0, 0], [2, 2, 0], [2, 2, 2], [4, 4, 4], [7, 6, 5]], float)


def second_distances(points):
    return Index(points, "manhattan").search_self(2)[0][:, -1].tolist()


def densities_and_lof(points):
    distances, neighbours = Index(points, "manhattan").search_self(2)
    densities = 1 / np.maximum(distances, distances[neighbours, -1]).mean(axis=1)
    return densities, densities[neighbours].mean(axis=1) / densities


def test_one_dimension():
    assert second_distances(np.array([[1.0], [2], [3], [8], [9]])) == [2, 1, 2, 5, 6]


def test_lof_in_one_dimension_ties_the_outlier_with_an_inlier():
    densities, lof = densities_and_lof(np.array([[0.0], [1], [4]]))
    np.testing.assert_allclose(densities, [2 / 7, 0.25, 2 / 7])
    np.testing.assert_allclose(lof, [0.9375, 1.1428, 0.9375], atol=1e-4)


def test_three_dimensions_tie_an_outlier_with_two_inliers():
    assert second_distances(A_TO_E) == [6, 4, 6, 6, 12]


def test_lof_in_three_dimensions():
    densities, lof = densities_and_lof(A_TO_E)
    np.testing.assert_allclose(densities, [0.2, 0.1667, 0.2, 0.1111, 0.1111], atol=1e-4)
    # The paper has 0.69 for C. Its own densities give (0.1667 + 0.2) / 2 / 0.2, as for A.
    np.testing.assert_allclose(lof, [0.92, 1.2, 0.92, 1.4, 1.4], atol=0.005)


def test_a_cdf_orders_the_radii_but_cannot_break_the_ties_in_distance():
    radii = np.linalg.norm(A_TO_E, axis=1)
    assert np.all(np.diff(fit_family("rayleigh", radii).logsf(radii)) < 0)
    distances = np.array(second_distances(A_TO_E))
    a, _, c, d, _ = fit_family("rayleigh", distances).logsf(distances)
    assert a == c == d
