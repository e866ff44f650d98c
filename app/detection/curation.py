"""Making a clean, complete reference out of rows as they came."""

import numpy as np

from app.detection.arrays import Bools, Floats
from app.detection.detector import Sample
from app.detection.neighbours import Index
from app.detection.space import Scatter, resolutions
from app.detection.training import centred, noise_floor
from app.detection.views import fence

_COMPANY = 15  # rows it takes to make a mode, unless the machine stayed there for a while
PASSES = 3


def fill_holes(sample: Sample) -> Sample:
    """Copy each missing value from the row that is nearest on the other sensors."""
    absent = np.isnan(sample.values)
    if not absent.any():
        return sample
    values, smoothed = sample.values.copy(), sample.smoothed.copy()
    spread = np.nanstd(values, axis=0)
    scaled = np.nan_to_num((values - np.nanmean(values, axis=0)) / np.where(spread > 0, spread, 1))
    settled = ~np.isnan(smoothed).all(axis=1)
    for sensor in np.flatnonzero(absent.any(axis=0)):
        holes, donors = absent[:, sensor], np.flatnonzero(~absent[:, sensor])
        others = scaled * (np.arange(scaled.shape[1]) != sensor)
        nearest = donors[Index(others[donors], "euclidean").search(others[holes], 1)[1][:, 0]]
        values[holes, sensor] = values[nearest, sensor]
        smoothed[holes, sensor] = np.where(settled[holes], smoothed[nearest, sensor], np.nan)
    return Sample(values, smoothed, sample.regular)


def _points(sample: Sample, fitted_on: Bools) -> Floats:
    centre = np.median(sample.values[fitted_on], axis=0)
    values = centred(sample.values, centre)
    resolution = resolutions(values[fitted_on])
    blocks = np.zeros(int(fitted_on.sum()), np.int64)
    scatter = Scatter(values[fitted_on], blocks, noise_floor(centre, resolution), resolution)
    return scatter.space(np.zeros(len(centre))).project(values)


def curate(sample: Sample, k: int) -> Bools:
    """Keep the regular rows but for outliers, and those others that stand for a rare mode."""
    keep = sample.regular.copy()
    lasting = ~np.isnan(sample.smoothed[:, 0])
    company = max(_COMPANY, k)
    for _ in range(PASSES):  # A wild value stretches the space, and so hides milder ones.
        points, rows = _points(sample, keep), np.flatnonzero(keep)
        index = Index(points[rows], "euclidean")
        distances = index.search_self(company)[0]
        near, far = distances[:, k - 1], distances[:, -1]
        outliers = (near > fence(near)) | (far > fence(far)) & ~lasting[rows]
        keep[rows[outliers]] = False
        if near.max() < 2 * fence(near):
            break

    # A rare mode is thinly covered by the regular rows, but dense once the others are counted.
    candidates = np.flatnonzero(~keep)
    reach = index.search(points[candidates], company)[0][:, -1]
    uncovered = reach > np.quantile(far, 0.99)
    candidates, reach = candidates[uncovered], reach[uncovered]
    if len(candidates):
        pool = Index(points[np.append(np.flatnonzero(keep), candidates)], "euclidean")
        own = pool.search(points[candidates], company + 1)[0]
        own = np.where(lasting[candidates], own[:, k], own[:, -1])
        keep[candidates[(own < reach / 2) & (own <= fence(far))]] = True
    return keep
