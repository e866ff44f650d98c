"""Fitting a detector to healthy rows."""

from collections.abc import Sequence

import numpy as np

from tailchain.detection.arrays import Floats
from tailchain.detection.chains.pcod import CHAIN_K, Chains, choose_gamma, find_chains
from tailchain.detection.distributions.families import fit_family
from tailchain.detection.distributions.tail import choose_tail
from tailchain.detection.search.neighbours import Index
from tailchain.detection.views.detector import Detector, Sample
from tailchain.detection.views.scatter import Scatter, noise_floor, resolutions
from tailchain.detection.views.space import Space, whitening
from tailchain.detection.views.view import View, hold_out, measure_tail, time_blocks, without_strays

_FEWEST_SMOOTHED = 100
_LAG_MARGIN = 1.6
_YOUNG_SECONDS = 7200  # room for wandering halves once the rows span this long
# Smoothed rows are few in effect, so their covariance leans on that of the plain rows.
PLAIN_WEIGHT = 0.05
SPIKY_WEIGHT = 3.0  # a slow sensor that spikes when healthy also shifts when healthy
# The share of the growth seen near the data that is assumed to go on far from it.
_INSTANT_GROWTH, _SMOOTHED_GROWTH = 0.75, 0.55
_HEAVY_FROM, HEAVY_WEIGHT = 0.25, 4.0  # a heavy instant tail warns of a heavy smoothed one


def fewest_rows(k: int) -> int:
    return max(40, 2 * k)


def centre_of(values: Floats) -> Floats:
    """Each sensor's median, as a value it really took, so that a constant becomes exactly zero."""
    middle = len(values) // 2
    return np.partition(np.ascontiguousarray(values.T), middle)[:, middle].copy()


def centred(values: Floats, centre: Floats) -> Floats:
    """Rounded as the detector stores them. Centring first keeps a large offset's signal."""
    return (values - centre).astype(np.float32).astype(np.float64)


def train(
    sample: Sample, k: int, metric: str, seconds: float, families: Sequence[str], *,
    chains: bool = True,
) -> Detector:  # fmt: skip
    """`seconds` is the running time that the rows are spread over."""
    regular, blocks = sample.regular, time_blocks(sample.regular)
    centre = centre_of(sample.values[regular])
    values, smoothed = centred(sample.values, centre), centred(sample.smoothed, centre)
    resolution = resolutions(values[regular])
    floor = noise_floor(centre, resolution)
    plain = Scatter(values[regular], blocks[regular], resolution)
    room = plain.wander(floor) / (1 + seconds / _YOUNG_SECONDS)

    def instant_space(without: int = -1) -> Space:
        covariance = plain.covariance(without)
        return whitening(covariance, room + np.diag(floor**2), plain.rows(without), resolution)

    held_out = hold_out(values, blocks, regular, instant_space, max(k, CHAIN_K), metric)
    distances = without_strays(held_out.distances[:, k - 1])
    usual = ~np.isnan(distances)
    scale, growth = measure_tail(distances)
    instant_view, smoothed_view = View(instant_space(), scale, _INSTANT_GROWTH * growth), None
    distances, usual_lag = distances / scale, np.inf

    # Outside the rows' own range, a smoothed value is the echo of an outlier that was taken out.
    settled = ((values.min(axis=0) <= smoothed) & (smoothed <= values.max(axis=0))).all(axis=1)
    smoothed[~settled] = np.nan
    asked = settled & regular
    if asked.sum() - np.bincount(blocks[asked], minlength=1).max() >= max(_FEWEST_SMOOTHED, k):
        slow = Scatter(smoothed[asked], blocks[asked], resolution)
        lasting = slow.covariance().diagonal() / (plain.covariance().diagonal() + floor**2)
        spiky = SPIKY_WEIGHT * plain.spikiness() * np.minimum(lasting, 1)
        slow_room = room + np.diag((floor / 2) ** 2 + spiky)

        def smoothed_space(without: int = -1) -> Space:
            covariance = slow.covariance(without) + PLAIN_WEIGHT * plain.covariance(without)
            return whitening(covariance, slow_room, slow.rows(without), resolution)

        found = hold_out(
            smoothed[settled], blocks[settled], asked[settled], smoothed_space, k, metric
        )
        slow_distances = without_strays(found.distances[:, -1])
        scale, own_growth = measure_tail(slow_distances)
        margin = 1 + HEAVY_WEIGHT * max(growth - _HEAVY_FROM, 0)
        smoothed_view = View(smoothed_space(), scale, _SMOOTHED_GROWTH * own_growth, margin)
        lags = instant_view.space.project_reference(values[asked] - smoothed[asked])
        lags = np.linalg.norm(lags, 2 if metric == "euclidean" else 1, axis=1)
        usual_lag = _LAG_MARGIN * float(np.quantile(lags, 0.95)) / instant_view.scale
        distances[settled] = np.fmax(distances[settled], slow_distances / scale)

    chained, gamma = Chains(np.full(len(sample), -1), np.empty(0), np.empty(0, np.int64)), 1.0
    if chains:
        graph = Index(instant_view.space.project_reference(values), metric).search_self(CHAIN_K)
        links = usual, slice(CHAIN_K)
        gamma = choose_gamma(*graph, held_out.distances[links], held_out.indices[links])
        chained = find_chains(*graph, gamma)
    distances = distances[usual]
    fits = (fit_family(name, distances) for name in families)
    return Detector(
        k=k,
        metric=metric,
        centre=centre,
        values=np.ascontiguousarray(values.T, np.float32),
        smoothed=np.ascontiguousarray(smoothed.T, np.float32),
        regular=regular,
        instant_view=instant_view,
        smoothed_view=smoothed_view,
        usual_lag=usual_lag,
        tail=choose_tail(distances, [fit for fit in fits if fit]),
        held_out=distances.astype(np.float32),
        chain_labels=chained.labels.astype(np.int16),
        mean_links=chained.mean_links,
        gamma=gamma,
    )
