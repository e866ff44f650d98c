"""Other detectors, each as it is usually set up. Each gives an alarm flag for every reading."""

import numpy as np
from river import anomaly, preprocessing
from sklearn.ensemble import IsolationForest

from tailchain.detection.distributions.families import fit_families
from tailchain.detection.search.neighbours import Index

TRAINING_LIMIT = 0.995
COLD_START_ROWS = 300  # a peer that needs history takes it from the head of the stream


def _split(case):
    if case.history is None:
        return case.stream.values[:COLD_START_ROWS], case.stream.values
    return case.history.values, case.stream.values


def pca(case):
    """Hotelling's T² and Q on 90% of the variance."""
    history, stream = _split(case)
    mean, spread = history.mean(axis=0), history.std(axis=0)
    spread[spread < 1e-9] = 1
    strengths, axes = np.linalg.eigh(np.atleast_2d(np.cov(((history - mean) / spread).T)))
    strengths, axes = strengths[::-1], axes[:, ::-1]
    kept = np.searchsorted(np.cumsum(strengths) / strengths.sum(), 0.9) + 1

    def statistics(values):
        squares = ((values - mean) / spread @ axes) ** 2
        return np.array([squares[:, :kept] @ (1 / strengths[:kept]), squares[:, kept:].sum(axis=1)])

    limits = np.quantile(statistics(history), TRAINING_LIMIT, axis=1, keepdims=True)
    return (statistics(stream) > limits).any(axis=0)


def isolation_forest(case):
    history, stream = _split(case)
    forest = IsolationForest(contamination=1 - TRAINING_LIMIT, random_state=0)
    return forest.fit(history).predict(stream) < 0


def half_space_trees(case):
    """River's defaults, learning as it goes, with its limit from the scores of the history."""
    history, stream = _split(case)
    model = preprocessing.MinMaxScaler() | anomaly.HalfSpaceTrees(seed=0)
    scores = []
    for row in np.vstack([history, stream]).tolist():
        reading = dict(enumerate(row))
        scores.append(model.score_one(reading))
        model.learn_one(reading)
    return np.array(scores[len(history) :]) > np.quantile(scores[: len(history)], TRAINING_LIMIT)


def paper_recipe(case, k=5):
    """Min-max scaling, leave-one-out Manhattan distances, the best family by R², p < 0.01."""
    history, stream = _split(case)
    low, extent = history.min(axis=0), np.ptp(history, axis=0)
    extent[extent == 0] = 1
    index = Index((history - low) / extent, "manhattan")
    best = max(fit_families(index.search_self(k)[0][:, -1]), key=lambda fit: fit.r2)
    return best.logsf(index.search((stream - low) / extent, k)[0][:, -1]) < np.log(0.01)


PEERS = {
    "PCA T²/Q": pca,
    "Isolation Forest": isolation_forest,
    "Half-Space Trees": half_space_trees,
    "First paper's recipe": paper_recipe,
}
