"""A plain table's rows as points: scaled, with gaps filled, and reduced by PCA."""

import numpy as np

from tailchain.detection.arrays import Bools, Floats, Ints
from tailchain.detection.search.neighbours import Index

_FEWEST_COMPONENTS = 3
_DONOR_ROWS = 2000
_ALIKE_ROWS = 5


def min_max(values: Floats) -> Floats:
    """Each column from 0 to 1. A constant or empty column is 0, and other gaps stay NaN."""
    low, high = np.fmin.reduce(values, axis=0), np.fmax.reduce(values, axis=0)
    varies = high > low
    return np.where(varies, (values - low) / np.where(varies, high - low, 1.0), 0.0)


def fill_gaps(points: Floats) -> Floats:
    """Fill each gap from the rows most alike in the other columns, so that it looks ordinary."""
    missing = np.isnan(points)
    incomplete = np.flatnonzero(missing.any(axis=1))
    if not len(incomplete):
        return points
    gaps = missing.sum(axis=1)
    fullest = np.flatnonzero(gaps <= np.quantile(gaps, 0.1, method="higher"))
    chosen = fullest[sample_rows(len(fullest), _DONOR_ROWS)]
    donors = np.where(missing[chosen], np.nanmedian(points, axis=0), points[chosen])
    filled = points.copy()
    patterns, kinds = np.unique(missing[incomplete], axis=0, return_inverse=True)
    groups = np.split(incomplete[np.argsort(kinds)], np.cumsum(np.bincount(kinds))[:-1])
    for absent, rows in zip(patterns, groups, strict=True):
        filled[np.ix_(rows, absent)] = _likely_values(donors, points[rows], absent)
    return filled


def sample_rows(count: int, most: int) -> Ints:
    """A fixed random sample, since a regular stride could fall in step with a machine's cycle."""
    return np.random.default_rng(0).permutation(count)[:most]


def _likely_values(donors: Floats, rows: Floats, absent: Bools) -> Floats:
    index = Index(donors[:, ~absent], "euclidean")
    alike = index.search(rows[:, ~absent], min(_ALIKE_ROWS, len(donors)))[1]
    # The lower median is a value that was really seen, which matters for coarse columns.
    return np.sort(donors[:, absent][alike], axis=1)[:, (alike.shape[1] - 1) // 2]


def principal_components(points: Floats, share: float) -> Floats:
    """The fewest components, but at least three, that keep `share` of the variance."""
    centred = points - points.mean(axis=0)
    variances, axes = np.linalg.eigh(centred.T @ centred)
    kept = np.searchsorted(np.cumsum(variances[::-1]), share * variances.sum()) + 1
    components: Floats = centred @ axes[:, ::-1][:, : max(kept, _FEWEST_COMPONENTS)]
    return components
