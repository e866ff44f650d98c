"""Incidents in a history that was given as healthy. Learnt, they would hide their own repeats."""

from dataclasses import replace

import numpy as np

from tailchain.detection.arrays import Bools, Floats
from tailchain.detection.residuals.mixture import Mixture
from tailchain.detection.tuning import VIEWS
from tailchain.detection.views.detector import Detector
from tailchain.detection.views.view import time_blocks
from tailchain.monitor.learning.comparison import are_few, compare
from tailchain.monitor.learning.reference import Columns, Reference
from tailchain.monitor.learning.summary import SuspectSpan
from tailchain.monitor.learning.window import HISTORY_SUSPECT, Window
from tailchain.monitor.readings import to_datetime

_FAR = 2.0  # times the extrapolated threshold
_FEWEST_ROWS = 3  # fewer are spikes, which the reference drops by itself
_SAME_INCIDENT = 24  # rows apart, and the margin on each side: the smoother takes a while to see it
_MOST_SHARE = 0.05  # of the history; what lasts longer is a way of working
_MOST_LISTED = 20


def held_out_distances(
    detector: Detector, reference: Reference, rows: Bools, *, staggered: bool = False
) -> Floats:
    """By row and view, to the reference outside the row's own block of time."""
    own_blocks = time_blocks(reference.sample.regular, staggered=staggered)
    blocks = own_blocks[reference.places_of(rows)]
    tables = reference.columns.sample(rows).tables - detector.centre
    distances = np.zeros((len(blocks), len(VIEWS)))
    for number, view in enumerate(detector.views):
        distances[:, number] = view.distances_apart(tables[number], blocks, own_blocks, detector.k)
    return distances


def with_suspects_marked(
    window: Window, rows: Bools, detector: Detector, reference: Reference, limits: Floats
) -> Window:
    """Mark the brief spans of some rows that are far from every other time, in a few sensors."""
    # An incident that straddles two blocks would vouch for itself.
    distances = np.fmax(
        held_out_distances(detector, reference, rows),
        held_out_distances(detector, reference, rows, staggered=True),
    )
    far = np.flatnonzero((distances > _FAR * limits).any(axis=1))
    places, values = np.flatnonzero(rows), reference.columns.values(rows)
    low, high = np.quantile(reference.sample.values, [_MOST_SHARE / 2, 1 - _MOST_SHARE / 2], 0)
    origins = window.origins.copy()
    for run in np.split(far, np.flatnonzero(np.diff(far) > _SAME_INCIDENT) + 1):
        if _FEWEST_ROWS <= len(run) <= _MOST_SHARE * max(len(places), len(reference.sample)):
            outside = ((values[run] < low) | (values[run] > high)).mean(axis=0) > 0.8
            if are_few(outside.sum(), len(outside)):
                first, last = max(run[0] - _SAME_INCIDENT, 0), run[-1] + _SAME_INCIDENT
                origins[places[first : last + 1]] = HISTORY_SUSPECT
    return window if (origins == window.origins).all() else replace(window, origins=origins)


def list_suspects(columns: Columns, suspect: Bools, mixture: Mixture) -> tuple[SuspectSpan, ...]:
    window, places = columns.window, np.flatnonzero(suspect)
    spans = []
    for run in np.split(places, np.flatnonzero(np.diff(places) > 1) + 1)[-_MOST_LISTED:]:
        if len(run):
            found = compare(mixture, columns.values(np.isin(np.arange(len(window)), run)))
            sizes = np.where(columns.context, 0, found.root_mean_squares)
            start, end = map(to_datetime, np.sort(window.times[run])[[0, -1]].tolist())
            spans.append(SuspectSpan(start, end, found.named(columns, sizes)))
    return tuple(spans)
