import numpy as np
import pytest

from tailchain.detection.search.neighbours import Index

pytestmark = pytest.mark.parametrize("metric", ["euclidean", "manhattan"])


def slow_search(points, queries, k, metric, others=False):
    distances, indices = [], []
    for row, query in enumerate(queries):
        gaps = np.linalg.norm(points - query, ord=2 if metric == "euclidean" else 1, axis=1)
        if others:
            gaps[row] = np.inf
        nearest = np.argsort(gaps, kind="stable")[:k]
        distances.append(gaps[nearest])
        indices.append(nearest)
    return np.array(distances), np.array(indices)


@pytest.mark.parametrize(
    ("rows", "sensors", "k"),
    [(2, 1, 1), (64, 3, 63), (65, 2, 64), (700, 40, 15), (300, 5, 130), (9000, 2, 5)],
)
@pytest.mark.kernel
def test_distances_match_the_slow_search(metric, rows, sensors, k):
    rng = np.random.default_rng(rows)
    points, queries = rng.normal(size=(rows, sensors)), 2 * rng.normal(size=(77, sensors))
    distances, indices = Index(points, metric).search(queries, k)
    np.testing.assert_allclose(distances, slow_search(points, queries, k, metric)[0], atol=2e-5)
    gaps = points[indices] - queries[:, None]
    actual = np.linalg.norm(gaps, ord=2 if metric == "euclidean" else 1, axis=2)
    np.testing.assert_allclose(distances, actual, atol=2e-5)


@pytest.mark.parametrize(
    ("rows", "levels", "k"),
    [pytest.param(500, 3, 10, marks=pytest.mark.kernel), (200, 1, 70), (4500, 12, 7)],
)
def test_ties_go_to_the_earlier_point_and_a_point_is_not_its_own_neighbour(metric, rows, levels, k):
    points = np.random.default_rng(0).integers(levels, size=(rows, 3)).astype(float)
    distances, indices = Index(points, metric).search_self(k)
    slow_distances, slow_indices = slow_search(points, points, k, metric, others=True)
    np.testing.assert_array_equal(indices, slow_indices)
    np.testing.assert_allclose(distances, slow_distances)


def test_ties_across_several_shelves_go_to_the_earlier_point(metric):
    points = np.random.default_rng(0).integers(-2, 2, size=(13_000, 2)).astype(float)
    queries = np.vstack([points[:30], points[:30] + 0.5])
    found = Index(points, metric).search(queries, 7)[1]
    np.testing.assert_array_equal(found, slow_search(points, queries, 7, metric)[1])


@pytest.mark.kernel
def test_a_result_does_not_depend_on_its_batch(metric):
    rng = np.random.default_rng(1)
    index, queries = Index(rng.normal(size=(1000, 19)), metric), rng.normal(size=(101, 19))
    together = index.search(queries, 9)
    alone = [index.search(query[None], 9) for query in queries]
    for part in (0, 1):
        np.testing.assert_array_equal(together[part], np.vstack([one[part] for one in alone]))


@pytest.mark.kernel
def test_huge_queries_get_finite_growing_distances(metric):
    index = Index(np.random.default_rng(2).normal(size=(300, 8)), metric)
    sizes = 10.0 ** np.arange(2, 200)
    distances = index.search(sizes[:, None] * np.ones(8), 5)[0][:, -1]
    assert np.all(np.diff(distances) > 0)
    np.testing.assert_allclose(distances[-1], sizes[-1] * (8 if metric == "manhattan" else 8**0.5))


@pytest.mark.parametrize(("offset", "unit"), [(1e9, 1.0), (0.0, 1e-30), (0.0, 1e30)])
@pytest.mark.kernel
def test_offsets_and_units_lose_nothing(metric, offset, unit):
    points = np.random.default_rng(3).normal(size=(200, 4))
    index = Index(points * unit + offset, metric)
    expected = slow_search(points, points, 3, metric, others=True)[0]
    np.testing.assert_allclose(index.search_self(3)[0] / unit, expected, atol=1e-5)
    np.testing.assert_allclose((index.points - offset) / unit, points, atol=1e-5)


@pytest.mark.kernel
def test_a_query_that_is_not_finite_spoils_only_itself(metric):
    index = Index(np.arange(10.0)[:, None], metric)
    distances, indices = index.search(np.array([[np.nan], [2.0], [np.inf]]), 2)
    np.testing.assert_array_equal(distances, [[np.nan] * 2, [0, 1], [np.nan] * 2])
    assert indices.max() < 10


def test_points_with_no_sensors_are_all_equally_near(metric):
    distances, indices = Index(np.zeros((300, 0)), metric).search_self(2)
    assert not distances.any()
    assert indices[:4].tolist() == [[1, 2], [0, 2], [0, 1], [0, 1]]


def test_impossible_searches_are_refused(metric):
    index = Index(np.zeros((5, 2)), metric)
    assert index.search(np.zeros((0, 2)), 3)[0].shape == (0, 3)
    with pytest.raises(ValueError, match="5 neighbours"):
        index.search_self(5)
    with pytest.raises(ValueError, match="3 dimensions"):
        index.search(np.zeros((1, 3)), 1)
    with pytest.raises(ValueError, match="finite"):
        Index(np.array([[0.0], [np.nan], [1.0]]), metric)
