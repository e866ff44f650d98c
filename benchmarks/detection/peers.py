"""Other detectors. Each scores a stream after a history, with 1 at the history's own limit."""

import numpy as np
from river import anomaly, preprocessing
from scipy.signal import lfilter
from sklearn.ensemble import HistGradientBoostingRegressor, IsolationForest

from tailchain.detection.search.neighbours import Index

_LIMIT = 0.995  # the quantile of the history's scores
_TREE_ROWS, _AVERAGED = 3000, 50


def _filled(history, stream):
    middle = np.nan_to_num(np.ma.median(np.ma.masked_invalid(history), axis=0).filled(0))
    return (np.where(np.isnan(each), middle, each) for each in (history, stream))


def _relative(score, history, stream):
    """The largest of one or more statistics, each over its limit."""
    limits = np.quantile(np.atleast_2d(score(history)), _LIMIT, axis=1, keepdims=True)
    return (np.atleast_2d(score(stream)) / np.maximum(limits, 1e-12)).max(axis=0)


def pca(history, stream):
    """Hotelling's T² and Q on 90% of the variance."""
    history, stream = _filled(history, stream)
    mean, spread = history.mean(axis=0), history.std(axis=0)
    spread[spread < 1e-9] = 1
    strengths, axes = np.linalg.eigh(np.atleast_2d(np.cov(((history - mean) / spread).T)))
    strengths, axes = strengths[::-1], axes[:, ::-1]
    kept = np.searchsorted(np.cumsum(strengths) / strengths.sum(), 0.9) + 1

    def statistics(values):
        squares = ((values - mean) / spread @ axes) ** 2
        return [squares[:, :kept] @ (1 / strengths[:kept]), squares[:, kept:].sum(axis=1)]

    return _relative(statistics, history, stream)


def boosted_trees(history, stream):
    """The wind industry's usual: trees for each sensor, and a moving average of their residuals."""
    if history.shape[1] < 2:
        return np.zeros(len(stream))
    held_out = np.arange(len(history)) * 20 // len(history) % 5 == 2
    levels = np.zeros(len(stream))

    def averaged(residuals):
        return np.abs(lfilter([1 / _AVERAGED], [1, 1 / _AVERAGED - 1], residuals))

    filled, later = _filled(history, stream)
    for sensor in range(history.shape[1]):
        known = ~np.isnan(history[:, sensor])
        rows = np.flatnonzero(known & ~held_out)
        if known.mean() < 0.5 or not (known & held_out).any() or np.ptp(history[rows, sensor]) == 0:
            continue
        rows, others = rows[:: len(rows) // _TREE_ROWS + 1], np.arange(history.shape[1]) != sensor
        trees = HistGradientBoostingRegressor(max_iter=40, learning_rate=0.2, max_leaf_nodes=15)
        trees.fit(filled[rows][:, others], history[rows, sensor])
        past = np.nan_to_num(history[held_out, sensor] - trees.predict(filled[held_out][:, others]))
        now = np.nan_to_num(stream[:, sensor] - trees.predict(later[:, others]))
        most = 8 * past.std() + 1e-12  # so that one wild value does not linger for days
        limit = np.quantile(averaged(past.clip(-most, most)), _LIMIT) + 1e-12
        levels = np.maximum(levels, averaged(now.clip(-most, most)) / limit)
    return levels


def isolation_forest(history, stream):
    history, stream = _filled(history, stream)
    forest = IsolationForest(random_state=0).fit(history)
    return _relative(lambda values: -forest.score_samples(values), history, stream)


def half_space_trees(history, stream):
    """River's defaults, learning as it goes."""
    model, scores = preprocessing.MinMaxScaler() | anomaly.HalfSpaceTrees(seed=0), []
    for row in np.vstack(list(_filled(history, stream))).tolist():
        reading = dict(enumerate(row))
        scores.append(model.score_one(reading))
        model.learn_one(reading)
    return _relative(np.asarray, scores[: len(history)], scores[len(history) :])


def plain_neighbours(history, stream, k=5):
    """The first paper's distance: min-max scaling, Manhattan, and leave-one-out on the history."""
    history, stream = _filled(history, stream)
    low, extent = history.min(axis=0), np.ptp(history, axis=0)
    extent[extent == 0] = 1
    index = Index((history - low) / extent, "manhattan")
    found = index.search_self(k), index.search((stream - low) / extent, k)
    return _relative(np.asarray, *(distances[:, -1] for distances, _ in found))


PEERS = {
    "PCA T²/Q": pca,
    "Boosted trees": boosted_trees,
    "Isolation Forest": isolation_forest,
    "Half-Space Trees": half_space_trees,
    "Plain k-NN": plain_neighbours,
}
