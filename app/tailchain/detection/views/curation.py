"""Making a clean, complete reference out of rows as they came."""

import numpy as np

from tailchain.detection.arrays import Bools, Floats, Ints
from tailchain.detection.columns import quantiles
from tailchain.detection.search.neighbours import Index
from tailchain.detection.tuning import INSTANT, Tuning
from tailchain.detection.views.detector import Sample
from tailchain.detection.views.scatter import Scatter, noise_floor, resolutions
from tailchain.detection.views.space import whitenings
from tailchain.detection.views.training import centre_of, centred
from tailchain.detection.views.view import fence

_COMPANY = 15  # regular rows that it takes to cover a mode
_COMMON_SPIKES = 0.04
_PASSES = 3


def without_wild_rows(values: Floats, room: float) -> Floats:
    """Wild is further from a sensor's central range than `room` times its width."""
    low, high = quantiles(values, [0.02, 0.98])
    margin = np.where(high > low, room * (high - low), np.inf)
    tame = ((low - margin <= values) & (values <= high + margin)).all(axis=1)
    return values[tame] if tame.mean() > 0.5 else values


def fill_holes(sample: Sample) -> Sample:
    """Copy each missing value from the row that is nearest on the other sensors."""
    absent = np.isnan(sample.values)
    if not absent.any():
        return sample
    tables = sample.tables.copy()
    values = tables[INSTANT]
    spread = np.nanstd(values, axis=0)
    scaled = np.nan_to_num((values - np.nanmean(values, axis=0)) / np.where(spread > 0, spread, 1))
    settled = np.asarray(~np.isnan(tables).all(axis=2))
    for sensor in np.flatnonzero(absent.any(axis=0)):
        holes, donors = absent[:, sensor], np.flatnonzero(~absent[:, sensor] & sample.regular)
        others = scaled * (np.arange(scaled.shape[1]) != sensor)
        nearest = donors[Index(others[donors], "euclidean").search(others[holes], 1)[1][:, 0]]
        tables[:, holes, sensor] = np.where(settled[:, holes], tables[:, nearest, sensor], np.nan)
        values[holes, sensor] = values[nearest, sensor]
    return Sample(tables, sample.regular)


def _points(sample: Sample, fitted_on: Bools, tuning: Tuning) -> Floats:
    centre = centre_of(sample.values.compress(fitted_on, 0))
    values = centred(sample.values, centre)
    own = values.compress(fitted_on, 0)
    resolution, blocks = resolutions(own), np.zeros(len(own), np.int64)
    covariances = Scatter(own, blocks, resolution, tuning.most_modes).covariances()
    floor = np.diag(noise_floor(centre, resolution) ** 2)
    return whitenings(covariances, floor, len(blocks), resolution)[0].project(values)


def lone_spikes(values: Floats, rows: Ints) -> Bools:
    """Which of some rows of an unbroken series leap away from it, and straight back."""
    if not len(rows):
        return np.zeros(0, np.bool_)
    before, own, after = (values[np.clip(rows + by, 0, len(values) - 1)] for by in (-1, 0, 1))
    leap = np.minimum(np.abs(own - before), np.abs(own - after))
    usual = np.quantile(np.nan_to_num(np.abs(own - before)), 0.9, axis=0)
    spikes: Bools = (leap > np.maximum(2 * usual, 2 * np.abs(after - before))).any(axis=1)
    return spikes


def curate(sample: Sample, k: int, spikes: Bools, tuning: Tuning) -> Bools:
    """Keep the regular rows but for outliers, and those others that stand for a rare mode.

    Unless they are common, `spikes` cannot vouch for one another: a machine stays in a mode.
    """
    keep = sample.regular.copy()
    spikes = spikes & (spikes[keep].mean() < _COMMON_SPIKES)
    for _ in range(_PASSES):  # A wild value stretches the space, and so hides milder ones.
        trusted = keep & ~spikes
        points = _points(sample, trusted, tuning)
        members = points.compress(trusted, 0)
        index = Index(members, "euclidean")
        distances = np.zeros(len(sample))
        own = index.search(members, max(_COMPANY, k) + 1)[0][:, 1:]  # The nearest is itself.
        distances[trusted] = own[:, k - 1]
        distances[keep & spikes] = index.search(points[keep & spikes], k)[0][:, -1]
        limit = fence(distances[keep])
        keep &= distances <= limit
        if distances[trusted].max() < 2 * limit:
            break

    # A rare mode is thinly covered by the regular rows, but dense once the others are counted.
    others = np.flatnonzero(~keep & ~spikes)
    reach = index.search(points[others], own.shape[1])[0][:, -1]
    uncovered = reach > quantiles(own[:, -1], [0.99])
    others, reach = others[uncovered], reach[uncovered]
    if len(others):
        pool = Index(points.take(np.append(np.flatnonzero(keep), others), 0), "euclidean")
        company = pool.search(points[others], k + 1)[0][:, -1]
        keep[others[company < np.minimum(reach / 2, 2 * limit)]] = True
    return keep
