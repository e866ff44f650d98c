"""Directions, which wrap at a whole or a half turn, in degrees or radians."""

import math

import numpy as np

from tailchain.detection.arrays import Floats
from tailchain.monitor.learning.summary import SensorKind

TURNS = {"angle": 360.0, "radians": 2 * np.pi}
_TIED = 0.7  # the mean resultant of the difference between two angles that turn together
_SECTORS = 72
_APART = np.abs(np.arange(_SECTORS)[:, None] - np.arange(_SECTORS))
_NEARNESS = 0.8 ** np.minimum(_APART, _SECTORS - _APART)  # of each sector to each, round the circle


def whole_turn(values: Floats, steps: Floats) -> float | None:
    """A turn in the sensor's units, if it is an angle. `steps` are from the reading before."""
    width = np.ptp(values)
    for turn in TURNS.values():
        if width < 0.9 * turn:
            continue
        turns = values / turn
        # Many a sensor that is no angle idles at 0 and runs at about 6.
        if not _fills_a_circle(turns, 1 / 36, 2) or (
            turn == TURNS["radians"] and _rests_at_zero(turns)
        ):
            continue
        if _wraps(steps / turn):
            return turn
        # A slow sensor's steps are not known, so its values must show more by themselves.
        if _wraps(np.diff(values) / turn) and _fills_a_circle(turns, 1 / 120, 5):
            return turn
    return None


def _rests_at_zero(turns: Floats) -> bool:
    """An angle is about as often just short of a whole turn as just past it."""
    past, short = np.count_nonzero(np.abs(turns) < 1 / 180), np.count_nonzero(turns > 179 / 180)
    return bool(turns.max() > 0.75 and past > 5 * (short + 2))


def _wraps(steps: Floats) -> bool:
    """An angle goes past north oftener than it turns right round."""
    sizes = np.abs(steps)
    return bool((sizes > 11 / 12).sum() > (np.abs(sizes - 0.5) < 1 / 24).sum())


def _fills_a_circle(turns: Floats, close: float, distinct: int) -> bool:
    """It comes close to both ends, as a smooth quantity does, and stays between them."""
    for low in (0, -0.5):
        within = (low <= turns) & (turns <= low + 1)
        if np.count_nonzero(within) > 0.97 * len(turns):
            inside = turns[within] - low
            # A vane that reads in tens has only 340 and 350 at its top end.
            ends = inside[inside <= close * 1.001], inside[inside >= 1 - close * 2.001]
            if all(len(np.unique(end)) >= distinct for end in ends):
                return True
    return False


def unwrapped(angles: Floats, around: Floats | float, turn: float) -> Floats:
    return around + (angles - around + turn / 2) % turn - turn / 2


def resultant(angles: Floats, turn: float) -> float:
    """The length of their mean direction: 1 if they all agree. A NaN points nowhere."""
    turns = angles[~np.isnan(angles)] / turn
    radians = (2 * np.pi * (turns - np.rint(turns))).astype(np.float32)
    return math.hypot(np.cos(radians).sum(), np.sin(radians).sum()) / max(len(angles), 1)


def angle(name: str, values: Floats, turn: float, others: dict[str, Floats]) -> SensorKind:
    """`others` are angles in the same units, one of which it may turn with."""
    ties = {other: resultant(values - theirs, turn) for other, theirs in others.items()}
    leader = max(ties, key=ties.__getitem__, default=None)
    if leader and ties[leader] > max(_TIED, resultant(values, turn)):
        values = values - others[leader]
    else:
        leader = None
    crowding = np.histogram(values[~np.isnan(values)] % turn, _SECTORS, (0, turn))[0] @ _NEARNESS
    # Senders wrap at north or south, and so may a sensor computed from this one: those come first.
    crowding[:: _SECTORS // 2] /= 3
    middle = float(crowding.argmin() * turn / _SECTORS - turn / 2)
    return SensorKind(name, "angle", leader, middle, turn=turn)
