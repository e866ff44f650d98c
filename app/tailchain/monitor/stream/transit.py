"""Between two known modes the smoother passes over unknown ground, which is no fault."""

import math

import numpy as np

from tailchain.detection.arrays import Floats, Ints, Records, kernel
from tailchain.detection.tuning import INSTANT, SMOOTHED
from tailchain.detection.views.detector import CompiledView
from tailchain.detection.views.space import project

_FAMILIAR = 0.5  # evidence
_TRANSIT = 20  # readings for the smoother to cover the rest of the way


@kernel
def note_moves(
    instant: CompiledView, usual_lag: float, limit: float, tables: Floats, distances: Floats,
    members: Ints, scores: Records,
) -> None:  # fmt: skip
    """Readings that are familiar themselves, and have left their smoothed values far behind."""
    familiar = 1 + _FAMILIAR * (limit - 1)
    for at in range(len(distances)):
        if distances[at, SMOOTHED] > 1 and distances[at, INSTANT] < familiar:
            apart, lag = np.empty((1, tables.shape[2])), np.empty((1, tables.shape[2]))
            for sensor in range(tables.shape[2]):
                apart[0, sensor] = tables[INSTANT, at, sensor] - tables[SMOOTHED, at, sensor]
            project(apart, instant.unit, instant.reach, instant.matrix, lag)
            square = 0.0
            for axis in range(lag.shape[1]):
                square += lag[0, axis] ** 2
            scores[members[at]].in_transit = math.sqrt(square) > usual_lag


@kernel
def follow_moves(lives: Records, tracked: Records, scores: Records) -> None:
    """Each lane stays in transit for some readings after a move."""
    left = lives[0].transit
    for row in range(len(scores)):
        lane = tracked[row].lane
        left[lane] = _TRANSIT if scores[row].in_transit else max(int(left[lane]) - 1, 0)
        scores[row].in_transit = left[lane] > 0
