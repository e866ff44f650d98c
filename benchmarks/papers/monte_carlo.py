"""The first paper's three simulations: fit to 200 inliers, then rank 200 more and 200 outliers."""

import warnings

import numpy as np
from pyod.models.abod import ABOD
from pyod.models.cof import COF
from scipy import stats
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import LocalOutlierFactor

from benchmarks.tables import print_table
from tailchain.detection.distributions.families import fit_family
from tailchain.detection.search.neighbours import Index

RUNS, SLOW_RUNS, ROWS, K = 500, 50, 200, 5
# The inliers, the outliers, and the published mean AUC of each of METHODS.
METHODS = ("KNN", "LOF", "ABOD", "COF", "CDF")
STUDIES = {
    "gamma": (
        stats.gamma(2, scale=2),
        stats.gamma(5, scale=2),
        (0.8481, 0.6267, 0.8066, 0.5039, 0.8907),
    ),
    "inverse_gaussian": (
        stats.invgauss(2, scale=2),
        stats.invgauss(5, scale=2),
        (0.5906, 0.5450, 0.5861, 0.5086, 0.5930),
    ),
    "skew_normal": (
        stats.skewnorm(4),
        stats.skewnorm(-4, 2),
        (0.6507, 0.5084, 0.6101, 0.5017, 0.7181),
    ),
}


def one_run(family, inliers, outliers, run):
    rng = np.random.default_rng(run)
    train = inliers.rvs((ROWS, 1), random_state=rng)
    test = np.vstack([source.rvs((ROWS, 1), random_state=rng) for source in (inliers, outliers)])
    index = Index(train, "manhattan")
    distances = index.search(test, K)[0][:, -1]
    scores = {
        "KNN": distances,
        "LOF": -LocalOutlierFactor(K, novelty=True).fit(train).score_samples(test),
        "CDF": -fit_family(family, train[:, 0]).logsf(test[:, 0]),
        "The value itself": test[:, 0],
        "CDF of KNN": -fit_family("log_normal", index.search_self(K)[0][:, -1]).logsf(distances),
    }
    if run < SLOW_RUNS:
        with warnings.catch_warnings(action="ignore"):
            scores["ABOD"] = ABOD(n_neighbors=K).fit(train).decision_function(test)
            scores["COF"] = COF(n_neighbors=K).fit(train).decision_function(test)
    labels = np.arange(2 * ROWS) >= ROWS
    return {name: roc_auc_score(labels, score) for name, score in scores.items()}


def main():
    columns, rows = (*METHODS, "The value itself", "CDF of KNN"), []
    for family, (inliers, outliers, published) in STUDIES.items():
        runs = [one_run(family, inliers, outliers, run) for run in range(RUNS)]
        cells = [f"{np.mean([run[name] for run in runs if name in run]):.3f}" for name in columns]
        for i, figure in enumerate(published):
            cells[i] += f" ({figure:.3f})"
        rows.append([family, *cells])
    print_table("Monte Carlo studies: mean AUC (published)", ["Study", *columns], rows)
