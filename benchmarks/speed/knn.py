"""Exact k-NN search beside faiss, scikit-learn and SciPy's k-d tree.

One thread each, k = 10, CPU time for each query, with the index already built. Each case is set
against whichever peer is fastest in it. A peer's queries are already in the type it prefers.
"""

import time

import faiss
import numpy as np
from scipy.spatial import cKDTree
from scipy.stats import gmean
from sklearn.neighbors import KDTree, NearestNeighbors
from threadpoolctl import threadpool_limits

from benchmarks.papers.common import SHARED
from benchmarks.speed import summary
from benchmarks.tables import print_table
from tailchain.detection.search.neighbours import Index

K, BATCH, PROBE = 10, 500, 24
ROUNDS, ROUND_SECONDS = 3, 0.03
HOPELESS = 8  # A peer this many times slower than another on a small probe is not timed further.
USUAL_ROWS, WIDTHS = 5000, (2, 8, 32, 256)
REAL_SETS = (
    *("dami/Wilt", "dami/PenDigits", "dami/ALOI"),
    *("chain/Shuttle", "chain/Optdigits", "chain/Musk"),
)


def data_sets(scales):
    """A name, then standardised rows in random order. The last BATCH of them are the queries."""
    rng = np.random.default_rng(0)
    for scale in scales:
        for sensors in WIDTHS:
            yield "Gaussian", rng.normal(size=(int(USUAL_ROWS * scale) + BATCH, sensors))
    yield "Gaussian", rng.normal(size=(10_000 + BATCH, 16))
    for name in REAL_SETS:
        if not (path := SHARED / "data" / "tabular" / f"{name}.npz").exists():
            print(f"Skipped {name}: {path} is missing.")
            continue
        values = rng.permutation(np.load(path)["X"].astype(float))
        values = values[:, values.std(axis=0) > 0]
        yield name.split("/")[1], (values - values.mean(axis=0)) / values.std(axis=0)


def searchers(points, queries, metric):
    """For each library, a search and its queries."""
    manhattan = metric == "manhattan"
    ours, scipy_tree = Index(points, metric), cKDTree(points)
    flat = faiss.IndexFlat(points.shape[1], faiss.METRIC_L1 if manhattan else faiss.METRIC_L2)
    flat.add(points.astype(np.float32))
    brute = NearestNeighbors(n_neighbors=K, algorithm="brute", metric=metric)
    brute.fit(points.astype(np.float32))
    found = {
        "ours": (lambda rows: ours.search(rows, K), queries),
        "faiss": (lambda rows: flat.search(rows, K), queries.astype(np.float32)),
        "scikit-learn": (brute.kneighbors, queries.astype(np.float32)),
        "SciPy": (lambda rows: scipy_tree.query(rows, K, p=1 if manhattan else 2), queries),
    }
    if points.shape[1] <= 32:
        tree = KDTree(points, metric=metric)
        found["scikit-learn tree"] = (lambda rows: tree.query(rows, K), queries)
    exact = found["SciPy"][0](queries[:4])[0]
    np.testing.assert_allclose(ours.search(queries[:4], K)[0], exact, rtol=1e-4, atol=1e-5)
    return found


def microseconds(search, queries, size):
    """Search successive batches of `size` for one round."""
    batches = [queries[at : at + size] for at in range(0, len(queries) - size + 1, size)]
    calls, more, start = 0, 1, time.process_time()
    while (spent := time.process_time() - start) < ROUND_SECONDS:
        for call in range(calls, calls + more):
            search(batches[call % len(batches)])
        calls, more = calls + more, 2 * more
    return spent / calls / size * 1e6


def race(found, size):
    """Our time, and the fastest peer with its time. Rounds alternate, so noise falls on all."""
    probes = {name: microseconds(*found[name], min(size, PROBE)) for name in found}
    limit = HOPELESS * min(spent for name, spent in probes.items() if name != "ours")
    best = {name: np.inf for name in found if probes[name] <= limit or name in ("ours", "faiss")}
    for _ in range(ROUNDS):
        leader = min(spent for name, spent in best.items() if name != "ours")
        for name in best:
            if best[name] <= 2 * leader or name == "ours":
                best[name] = min(best[name], microseconds(*found[name], size))
    ours, peer = best.pop("ours"), min(best, key=best.get)
    return ours, peer, best[peer]


def main(options):
    rows, ratios = [], {}
    with threadpool_limits(1):
        faiss.omp_set_num_threads(1)
        for name, values in data_sets(options.scales):
            points, queries = values[:-BATCH], values[-BATCH:]
            for metric in ("manhattan", "euclidean"):
                found = searchers(points, queries, metric)
                row = [f"{name} {len(points):,} × {points.shape[1]}", metric]
                for mode, size in (("single", 1), ("batch", BATCH)):
                    ours, peer, theirs = race(found, size)
                    ratios[f"{row[0]}, {metric}, {mode}"] = theirs / ours
                    row += [f"{ours:.1f}", f"{theirs:.1f} ({peer})", f"{theirs / ours:.1f}x"]
                rows.append(row)
    columns = ["Fastest peer", "Ratio"]
    header = ["Data", "Metric", "Single, µs", *columns, f"In a batch of {BATCH}, µs", *columns]
    print_table("Nearest neighbours", header, rows)
    worst = min(ratios, key=ratios.get)
    for scale in options.scales:  # Real sets have one size.
        others = tuple(
            f"Gaussian {int(USUAL_ROWS * each):,} " for each in {*options.scales} - {scale}
        )
        own = [ratio for case, ratio in ratios.items() if not case.startswith(others)]
        summary.note("k-NN, geometric mean", 4.7, scale, gmean(own))
    print(f"\nGeometric mean of {len(ratios)} cases: {gmean(list(ratios.values())):.1f}x.")
    print(f"Worst: {ratios[worst]:.2f}x ({worst}).")
