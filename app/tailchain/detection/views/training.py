"""Fitting a detector to healthy rows."""

from typing import NamedTuple

import numpy as np

from tailchain.detection.arrays import Bools, Floats
from tailchain.detection.chains.pcod import CHAIN_K, Chains, Graph, choose_gamma
from tailchain.detection.columns import by_column, quantiles
from tailchain.detection.cores import beside
from tailchain.detection.tuning import INSTANT, Tuning
from tailchain.detection.views.detector import Detector, Sample
from tailchain.detection.views.scatter import NO_BLOCK, Scatter, noise_floor, resolutions
from tailchain.detection.views.space import whitenings
from tailchain.detection.views.view import (
    BLOCKS,
    HeldOut,
    View,
    hold_out,
    measure_tail,
    time_blocks,
    without_strays,
)

_FEWEST_SMOOTHED = 100
_LAG_MARGIN = 1.6


class Changes(NamedTuple):
    """Known changes. Left in, they would pass for noise, and hide larger ones of their kind."""

    shown: Floats | float  # by view, row and sensor
    room: Floats | float  # covariance to allow in their place


NO_CHANGES = Changes(0.0, 0.0)


def fewest_rows(k: int) -> int:
    return max(40, 2 * k)


def centre_of(values: Floats) -> Floats:
    """Each sensor's median, as a value it really took, so that a constant becomes exactly zero."""
    middle = len(values) // 2
    return np.partition(by_column(values), middle)[:, middle].copy()


def centred(values: Floats, centre: Floats) -> Floats:
    """Rounded as the detector stores them. Centring first keeps a large offset's signal."""
    return (values - centre).astype(np.float32).astype(np.float64)


def train(
    sample: Sample, k: int, metric: str, seconds: float, tuning: Tuning,
    steps: Floats | float = 0.0, changes: Changes = NO_CHANGES,
) -> Detector:  # fmt: skip
    """`seconds` is the running time that the rows are spread over.

    `steps` are those that the sensors are rounded to of late, which the older rows may not show.
    """
    regular, blocks = sample.regular, time_blocks(sample.regular)
    centre = centre_of(sample.values.compress(regular, 0))
    tables = centred(sample.tables, centre)
    values = tables[INSTANT]
    resolution = resolutions(values.compress(regular, 0))
    resolution = np.where(resolution > 0, np.maximum(resolution, steps), 0)
    floor = noise_floor(centre, resolution)
    unchanged = tables - changes.shown

    def scatter(number: int, rows: Bools) -> Scatter:
        own = unchanged[number].compress(rows, 0)
        return Scatter(own, blocks[rows], resolution, tuning.most_modes)

    plain = scatter(INSTANT, regular)
    room = plain.wander(floor) * tuning.wander_room / (1 + seconds / tuning.young_seconds)
    room += changes.room

    def fit_view(number: int, usable: Bools) -> tuple[View, Floats, HeldOut]:
        table, asked = tables[number], usable & regular
        own, lean, least = plain, 0.0, floor
        if number != INSTANT:
            own, lean, least = scatter(number, asked), tuning.plain_weight, floor / 2
        without = (NO_BLOCK, *range(BLOCKS))
        covariances = own.covariances(without) + lean * plain.covariances(without)
        allowed = room + np.diag(least**2)
        space, *others = whitenings(covariances, allowed, own.fewest_rows, resolution)
        wanted = max(k, CHAIN_K) if number == INSTANT else k
        found = hold_out(table, blocks, usable, asked, others, wanted, metric)
        distances = without_strays(found.distances[:, k - 1])
        scale, growth = measure_tail(distances)
        rows = np.where(usable[:, None], table, np.nan).astype(np.float32, order="C")
        view = View(rows, metric, space, scale, tuning.growth[number] * growth)
        return view, distances / scale, found

    instant, held_out, found = fit_view(INSTANT, np.ones(len(sample), np.bool_))
    views, usual, usual_lag = [instant], ~np.isnan(held_out), np.inf
    chained = beside(_chain, instant, found, usual)
    for number in range(INSTANT + 1, len(tables)):
        # Outside the rows' own range, a smoothed value is the echo of an outlier taken out.
        plain_columns, columns = by_column(values), by_column(tables[number])
        within = plain_columns.min(axis=1, keepdims=True) <= columns
        within &= columns <= plain_columns.max(axis=1, keepdims=True)
        usable = np.asarray((within | by_column(sample.tables[number] == 0)).all(axis=0))
        counts = np.bincount(blocks[usable & regular], minlength=1)
        if counts.sum() - counts.max() < max(_FEWEST_SMOOTHED, k, CHAIN_K):
            break
        view, distances, _ = fit_view(number, usable)
        views.append(view)
        held_out = np.fmax(held_out, distances)
        lags = instant.space.project_reference(
            (values - tables[number]).compress(usable & regular, 0)
        )
        usual_lag = _LAG_MARGIN * float(quantiles(np.sqrt(np.vecdot(lags, lags)), [0.95])[0])

    chains, gamma = chained()
    held_out = held_out[usual].astype(np.float32)
    return Detector(
        k, metric, centre, floor, regular, tuple(views), held_out, chains, gamma, usual_lag
    )


def _chain(view: View, found: HeldOut, usual: Bools) -> tuple[Chains, float]:
    """The chains, and the gamma at which nearly all `usual` rows would have joined one."""
    graph = Graph(*view.index.search_self(CHAIN_K))
    gamma = choose_gamma(graph, *(each.compress(usual, 0) for each in found))
    return graph.chains(gamma), gamma
