"""Between two known modes the smoother passes over unknown ground, which is no fault."""

import numpy as np

from tailchain.detection.arrays import Bools, Floats, Ints, Records, kernel
from tailchain.detection.tuning import INSTANT, SMOOTHED
from tailchain.detection.views.detector import Detector

_FAMILIAR = 0.5  # evidence
_TRANSIT = 20  # readings for the smoother to cover the rest of the way


def moved(detector: Detector, tables: Floats, distances: Floats, limit: float) -> Bools:
    """Readings that are familiar themselves, and have left their smoothed values far behind."""
    found = (distances[:, SMOOTHED] > 1) & (distances[:, INSTANT] < 1 + _FAMILIAR * (limit - 1))
    if found.any():
        space = detector.views[INSTANT].space
        lags = space.project(tables[INSTANT, found] - tables[SMOOTHED, found])
        found[found] = np.linalg.norm(lags, axis=1) > detector.usual_lag
    return found


@kernel
def is_still(lives: Records, distances: Floats) -> bool:
    """The usual case, told quickly: no passage is under way, and none can begin."""
    still = not (lives[0].transit[0] or lives[0].transit[1])
    for row in range(len(distances)):
        still &= not distances[row, SMOOTHED] > 1
    return still


@kernel
def in_transit(left: Ints, tracked: Records, moves: Bools) -> Bools:
    """Advance each lane's readings `left`. Gives those in which the smoothed view has no say."""
    passing = np.empty_like(moves)
    for row in range(len(moves)):
        lane = tracked[row].lane
        left[lane] = _TRANSIT if moves[row] else max(int(left[lane]) - 1, 0)
        passing[row] = left[lane] > 0
    return passing
