import numpy as np
import pytest

from tailchain.detection.chains.pcod import CHAIN_K, Graph, choose_gamma, find_chains, link_ratios
from tailchain.detection.search.neighbours import Index


def slow_repaired_pcod(distances, indices, gamma):
    count, k = distances.shape
    links = [list(zip(indices[point], distances[point], strict=True)) for point in range(count)]
    for point in range(count):
        for other, length in zip(indices[point], distances[point], strict=True):
            links[other].append((point, length))
    labels, means, tried = np.full(count, -1), [], np.zeros(count)
    for start in sorted(range(count), key=lambda point: distances[point].sum()):
        if labels[start] >= 0 or distances[start].mean() < 1.1 * tried[start]:
            continue
        chain, lengths, before = [start], list(distances[start]), 0
        while len(chain) > before:
            before = len(chain)
            for member in chain:
                for other, length in links[member]:
                    free = labels[other] < 0 and other not in chain
                    if free and length <= gamma * sum(lengths) / len(lengths):
                        chain.append(other)
                        lengths.append(length)
        tried[chain] = distances[start].mean()
        if len(chain) >= np.ceil(k * k / 5):
            labels[chain] = len(means)
            means.append(np.mean(lengths))
    return labels, means


def healthy(kind, rng, rows, sensors):
    noise = rng.normal(size=(rows, sensors))
    if kind == "modes":
        mode = rng.choice(3, (rows, 1), p=[0.6, 0.3, 0.1])
        return noise * np.array([1, 0.3, 2])[mode] + np.array([0, 10, 25])[mode]
    return {"gaussian": noise, "skewed": np.exp(0.7 * noise), "coarse": np.round(2 * noise)}[kind]


@pytest.mark.parametrize("gamma", [1.1, 1.6, 3.6])
@pytest.mark.parametrize("sensors", [2, 9])
@pytest.mark.kernel
def test_chains_match_the_slow_twin(gamma, sensors):
    points = healthy("modes", np.random.default_rng(sensors), 400, sensors)
    graph = Index(points, "euclidean").search_self(10)
    chains = find_chains(*graph, gamma)
    labels, means = slow_repaired_pcod(*graph, gamma)
    np.testing.assert_array_equal(chains.labels, labels)
    np.testing.assert_allclose(chains.mean_links, means)
    assert chains.sizes.tolist() == [np.sum(labels == chain) for chain in range(len(means))]


@pytest.mark.parametrize("kind", ["gaussian", "skewed", "modes", "coarse"])
@pytest.mark.parametrize("sensors", [2, 4, 16, 64])
def test_new_healthy_readings_join_and_far_ones_never_do(kind, sensors):
    shares = []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        points = healthy(kind, rng, 4000, sensors)
        points = (points - points.mean(axis=0)) / points.std(axis=0)
        part, whole = Index(points[:2000], "euclidean"), Index(points[:2500], "euclidean")
        graph = Graph(*part.search_self(CHAIN_K))
        gamma = choose_gamma(graph, *part.search(points[2000:2500], CHAIN_K))
        reach = find_chains(*whole.search_self(CHAIN_K), gamma).reach
        shares.append(
            np.mean(link_ratios(reach, *whole.search(points[2500:], CHAIN_K), CHAIN_K) <= gamma)
        )
        far = points[2500:2600].copy()
        far[np.arange(100), rng.integers(sensors, size=100)] = rng.choice([-30, 30], 100)
        assert np.all(link_ratios(reach, *whole.search(far, CHAIN_K), CHAIN_K) > gamma)
    assert np.mean(shares) >= 0.98


@pytest.mark.kernel
def test_identical_points_make_a_chain_that_nothing_else_joins():
    index = Index(np.vstack([np.zeros((100, 2)), [[5.0, 5.0]]]), "euclidean")
    chains = find_chains(*index.search_self(CHAIN_K), 3.6)
    assert chains.labels.tolist() == [0] * 100 + [-1]
    ratios = link_ratios(
        chains.reach, *index.search(np.array([[0.0, 0], [1, 0], [5, 5]]), CHAIN_K), CHAIN_K
    )
    assert (ratios <= 3.6).tolist() == [True, False, False]


@pytest.mark.kernel
def test_a_point_with_no_chained_neighbour_has_an_infinite_ratio():
    ratios = link_ratios(np.array([0.0, 2.0]), np.array([[0.0], [3.0]]), np.array([[0], [1]]), 1)
    assert ratios.tolist() == [np.inf, 1.5]


def test_a_few_identical_far_points_among_varied_ones_are_outliers():
    points = np.vstack([np.random.default_rng(0).normal(size=(500, 3)), np.full((20, 3), 40.0)])
    labels = find_chains(*Index(points, "euclidean").search_self(CHAIN_K), 3.6).labels
    assert np.all(labels[500:] == -1)
