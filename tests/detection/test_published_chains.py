"""CCOD and PCOD against twins written from the paper, with its n × n matrix."""

import math

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from tailchain.detection.chains.ccod import cascade_chains
from tailchain.detection.chains.pcod import find_chains, published_chains
from tailchain.detection.chains.pool import make_pool
from tailchain.detection.search.neighbours import Index


def nearest_outside(matrix, point, excluded, count):
    return [x for x in np.argsort(matrix[point], kind="stable") if x not in excluded][:count]


def slow_pcod(matrix, k, gamma, starts):
    normal = set()
    for start in starts:
        if start in normal:
            continue
        chain, batch, links = {start}, [start], []
        while batch:
            following = []
            for point in batch:
                for other in nearest_outside(matrix, point, chain | set(following), k):
                    link = matrix[point, other]
                    if len(chain) == 1 or 1 / gamma <= link / np.mean(links) <= gamma:
                        following.append(other)
                        links.append(link)
            chain |= set(following)
            batch = following
        if len(chain) >= math.ceil(k * k / 5):
            normal |= chain
    return normal


def slow_ccod(matrix, k, gamma, starts):
    normal, merges = set(), 0
    for start in starts:
        if start in normal:
            continue
        chain, before, visited = [start], [], {start}
        while len(visited) < len(matrix):
            (other,) = nearest_outside(matrix, chain[-1], visited, 1)
            visited.add(other)
            if len(chain) < 2:
                chain.append(other)
                continue
            ratio = matrix[chain[-1], other] / matrix[chain[:-1], chain[1:]].mean()
            if ratio > gamma:
                break
            if len(chain) < k and ratio < 1 / gamma:
                before, chain = chain, [other]
                continue
            chain.append(other)
            if before and len(before) + len(chain) >= k:
                means = [matrix[part[:-1], part[1:]].mean() for part in (before, chain)]
                if 1 / gamma <= means[0] / means[1] <= gamma:
                    chain, merges = before + chain, merges + 1
                before = []
        if len(chain) >= k:
            normal |= set(chain)
    return normal, merges


def cloud(sensors, seed):
    rng = np.random.default_rng(seed)
    dense, sparse = rng.normal(size=(80, sensors)), 8 + 3 * rng.normal(size=(50, sensors))
    return np.vstack([dense, sparse, rng.uniform(-40, 40, (10, sensors))])


def chained(chains):
    return set(np.flatnonzero(chains.labels >= 0))


every_setting = pytest.mark.parametrize(
    ("sensors", "metric", "k", "gamma", "width"),
    [
        (2, "euclidean", 10, 1.4, 3),
        (2, "manhattan", 15, 2.0, 40),
        (2, "euclidean", 20, 3.6, 1),
        (7, "manhattan", 15, 1.2, 5),
        (7, "euclidean", 10, 1.6, 200),
    ],
)


def prepare(sensors, metric, width, seed):
    points = cloud(sensors, seed)
    matrix = cdist(points, points, "cityblock" if metric == "manhattan" else metric)
    starts = np.random.default_rng(seed).permutation(len(points))
    return make_pool(Index(points, metric), width), matrix, starts


@every_setting
@pytest.mark.parametrize("seed", range(2))
def test_published_pcod_matches_the_paper(sensors, metric, k, gamma, width, seed):
    pool, matrix, starts = prepare(sensors, metric, width, seed)
    assert chained(published_chains(pool, k, gamma, seed)) == slow_pcod(matrix, k, gamma, starts)
    assert not pool.taken.any()


@every_setting
@pytest.mark.parametrize("seed", range(2))
def test_ccod_matches_the_paper(sensors, metric, k, gamma, width, seed):
    pool, matrix, starts = prepare(sensors, metric, width, seed)
    assert chained(cascade_chains(pool, k, gamma, seed)) == slow_ccod(matrix, k, gamma, starts)[0]
    assert not pool.taken.any()


@pytest.mark.kernel
def test_ccod_merges_a_pre_chain_of_like_density():
    # One short link splits a line of ten points into two parts, each smaller than k.
    points = np.cumsum([0, 1, 1.01, 1.02, 1.03, 0.1, 1.04, 1.05, 1.06, 1.07, 50])[:, None]
    starts = np.random.default_rng(0).permutation(len(points))
    normal, merges = slow_ccod(cdist(points, points), 8, 2.0, starts)
    assert merges
    assert chained(cascade_chains(make_pool(Index(points, "euclidean"), 4), 8, 2.0)) == normal
    assert normal == set(range(10))


@pytest.mark.kernel
def test_ccod_takes_repeated_points_as_normal():
    points = np.vstack([np.repeat(np.eye(3), 30, axis=0), [[9.0, 9, 9]]])
    chains = cascade_chains(make_pool(Index(points, "euclidean"), 12), 10, 3.6)
    assert chained(chains) == set(range(90))


@pytest.mark.kernel
def test_the_repair_flags_far_points_that_the_published_method_takes_as_normal():
    rng = np.random.default_rng(0)
    angles = np.linspace(0, 2 * np.pi, 15, endpoint=False)
    points = np.vstack([rng.normal(size=(1000, 2)), 30 * np.c_[np.cos(angles), np.sin(angles)]])
    pool = make_pool(Index(points, "euclidean"), 15)
    assert np.sum(published_chains(pool, 15, 3.6).labels[1000:] < 0) <= 3
    assert np.all(find_chains(pool.distances, pool.indices, 3.6).labels[1000:] < 0)
