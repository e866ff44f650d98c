"""One full refit, beside scikit-learn's neighbours and LOF and SciPy's 17 fits."""

import time
import warnings

import numpy as np
from scipy import stats
from sklearn.neighbors import KNeighborsTransformer, LocalOutlierFactor
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from benchmarks.speed import summary
from benchmarks.speed.plant import NAMES, SENSORS, healthy
from benchmarks.tables import print_table
from tailchain.monitor.learning.fit import fit
from tailchain.monitor.learning.history import load_history
from tailchain.monitor.readings import SECOND, Readings
from tailchain.monitor.settings import AssetSettings
from tailchain.monitor.state import State

USUAL, SMALLEST_WINDOW, ROUNDS = AssetSettings(), 256, 3
LOF_K = LocalOutlierFactor().n_neighbors
ON_LOGS = (stats.norm, stats.t, stats.laplace, stats.logistic, stats.skewnorm)
ON_DISTANCES = (
    *(stats.expon, stats.chi2, stats.gamma, stats.weibull_min, stats.invgauss, stats.rayleigh),
    *(stats.wald, stats.pareto, stats.nakagami, stats.logistic, stats.powerlaw, stats.skewnorm),
)


def peer_fit(values):
    """One neighbour search serves both LOF and the distances."""
    points = StandardScaler().fit_transform(values)
    graph = KNeighborsTransformer(n_neighbors=LOF_K).fit_transform(points)
    LocalOutlierFactor(metric="precomputed").fit(graph)
    distances = graph.data.reshape(len(points), -1)[:, USUAL.k]
    with warnings.catch_warnings(action="ignore"):
        for families, sample in ((ON_LOGS, np.log(distances)), (ON_DISTANCES, distances)):
            for family in families:
                family.fit(sample)


def cpu_milliseconds(work, *arguments):
    started = time.process_time()
    work(*arguments)
    return 1000 * (time.process_time() - started)


def measure(scale):
    rows = max(int(USUAL.window_rows * scale), SMALLEST_WINDOW)
    settings = AssetSettings(window_rows=rows)
    readings = Readings(NAMES, np.arange(rows) * SECOND, healthy(rows, 3))
    state, window = load_history(State(), readings, settings)
    sides = (fit, window, state, settings), (peer_fit, window.values)
    ours, theirs = np.min([[cpu_milliseconds(*side) for side in sides] for _ in range(ROUNDS)], 0)
    ratio = summary.note("One full refit", 2, scale, theirs / ours)
    return f"{len(window):,} × {SENSORS}", f"{ours:,.0f}", f"{theirs:,.0f}", ratio


def main(options):
    header = ["Window", "Tailchain, ms", "scikit-learn and SciPy, ms", "Ratio"]
    with threadpool_limits(1):
        print_table("One full refit", header, map(measure, options.scales))
