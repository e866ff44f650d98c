"""Fitting a detector to healthy rows."""

import numpy as np

from app.detection.arrays import Bools, Floats
from app.detection.chains import CHAIN_K, choose_gamma, find_chains
from app.detection.detector import Detector, Sample
from app.detection.families import fit_families
from app.detection.neighbours import Index
from app.detection.space import Scatter, resolutions
from app.detection.tail import choose_tail
from app.detection.views import calibrate, fence, hold_out, time_blocks

FLOOR = 0.29  # the standard deviation of rounding, in steps
SMOOTH_FLOOR = 0.15
MARGIN = 1.0
SLOW_MARGIN = 0.7
SHARE_SLACK = 1.0
OWN_SLACK = 0.0
SF = 0.0
PRIOR = 0.0
SLOW_SPIKY = 8.0
_CONSTANT_TOLERANCE = 1e-6  # relative: a change this small is rounding in the sender
_FEWEST_SMOOTHED = 100


def fewest_rows(k: int) -> int:
    return max(40, 2 * k)


def noise_floor(centre: Floats, resolution: Floats, steps: float = FLOOR) -> Floats:
    constant = _CONSTANT_TOLERANCE * np.abs(centre) + 1e-12
    return np.where(resolution > 0, np.maximum(steps * resolution, 1e-100), constant)


def centred(values: Floats, centre: Floats) -> Floats:
    """Rounded as the detector stores them. Centring first keeps a large offset's signal."""
    return (values - centre).astype(np.float32).astype(np.float64)


def train(sample: Sample, k: int, metric: str, *, families: bool = True, youth=1.0) -> Detector:
    regular = sample.regular
    centre = np.sort(sample.values[regular], axis=0)[regular.sum() // 2]
    values, smoothed = centred(sample.values, centre), centred(sample.smoothed, centre)
    resolution = resolutions(values[regular])
    blocks = time_blocks(int(regular.sum()))[np.maximum(np.cumsum(regular) - 1, 0)]

    scatter = Scatter(values[regular], blocks[regular], noise_floor(centre, resolution), resolution)
    slack = scatter.slack() * youth
    held_out = hold_out(values, blocks, regular, scatter, slack, max(k, CHAIN_K), metric)
    distances = held_out.distances[:, k - 1]
    usual = _usual(distances, regular)
    instant_view = calibrate(scatter.space(slack), distances[usual], MARGIN)
    distances = distances / instant_view.scale

    smoothed_view = None
    settled = ~np.isnan(smoothed).any(axis=1)
    smoothed[~settled] = np.nan
    asked = settled & regular
    if asked.sum() - np.bincount(blocks[asked], minlength=1).max() >= max(_FEWEST_SMOOTHED, k):
        floor = noise_floor(centre, resolution, SMOOTH_FLOOR)
        floor = np.sqrt(floor**2 + scatter.variance * (SHARE_SLACK * slack + SF**2 + SLOW_SPIKY * scatter.spiky))
        scatter = Scatter(smoothed[asked], blocks[asked], floor, resolution, PRIOR * scatter.covariance)
        slack = scatter.slack() * OWN_SLACK
        slow = np.full(len(sample), np.nan)
        slow[settled] = hold_out(
            smoothed[settled], blocks[settled], asked[settled], scatter, slack, k, metric
        ).distances[:, -1]
        slow[~_usual(slow, asked)] = np.nan
        smoothed_view = calibrate(scatter.space(slack), slow[~np.isnan(slow)], SLOW_MARGIN)
        distances = np.fmax(distances, slow / smoothed_view.scale)

    graph = Index(instant_view.space.project_reference(values), metric).search_self(CHAIN_K)
    links = held_out.distances[usual, :CHAIN_K], held_out.indices[usual, :CHAIN_K]
    gamma = choose_gamma(*graph, *links)
    chains = find_chains(*graph, gamma)
    distances = distances[usual]
    return Detector(
        k=k,
        metric=metric,
        centre=centre,
        values=np.ascontiguousarray(values.T, np.float32),
        smoothed=np.ascontiguousarray(smoothed.T, np.float32),
        regular=regular,
        instant_view=instant_view,
        smoothed_view=smoothed_view,
        tail=choose_tail(distances, fit_families(distances) if families else []),
        held_out=distances.astype(np.float32),
        chain_labels=chains.labels.astype(np.int16),
        mean_links=chains.mean_links,
        gamma=gamma,
    )


def _usual(distances: Floats, asked: Bools) -> Bools:
    """A mode seen in one block only is far from the rest, yet says nothing about the tail."""
    return asked & (distances <= fence(distances[asked]))
