"""Sensors that have gone missing or are stuck."""

from typing import NamedTuple

import numpy as np

from tailchain.detection.arrays import Bools, Floats, Ints, Records, kernel
from tailchain.monitor.learning.model import Model
from tailchain.monitor.settings import AssetSettings
from tailchain.monitor.state import State
from tailchain.monitor.stream.clock import LIVE_LANE
from tailchain.monitor.stream.tracking import MISSING_AFTER, Tracked, is_held, suspect_repeats
from tailchain.monitor.transitions import with_current

_SOUND, _MISSING, _STUCK = range(3)


@kernel
def find_trouble(trackers: Records, gauges: Records, troubles: Ints) -> bool:
    """Fill in each sensor's trouble. Gives whether there is any."""
    found = False
    for sensor in range(len(troubles)):
        troubles[sensor] = _SOUND
    for at in range(len(gauges)):
        gauge = gauges[at]
        tracker = trackers[LIVE_LANE, gauge.column]
        if suspect_repeats(tracker) >= gauge.stuck_after:
            troubles[gauge.column], found = _STUCK, True
        if tracker.last == gauge.code and tracker.repeats + 1 >= MISSING_AFTER:
            troubles[gauge.column], found = _MISSING, True
    for sensor in range(len(troubles)):
        tracker = trackers[LIVE_LANE, sensor]
        if tracker.absent >= MISSING_AFTER and tracker.seen and not is_held(tracker):
            troubles[sensor], found = _MISSING, True
    return found


class OldTrouble(NamedTuple):
    """Sensors that have been stuck, or given a no-data code, for so long that the model has
    dropped them. Their trouble lasts until they move."""

    columns: Ints
    values: Floats
    troubles: Ints

    @staticmethod
    def of(state: State, model: Model | None) -> OldTrouble | None:
        current = state.current
        if model is None or len(model.summary.sensors) == len(current.sensors):
            return None
        dropped = {*current.stuck, *current.missing}.difference(model.summary.sensors)
        if not dropped:
            return None
        own = state.trackers[LIVE_LANE]
        stuck = np.isin(current.sensors, current.stuck)
        still_sent = stuck | (own["absent"] == 0)
        columns = np.flatnonzero(np.isin(current.sensors, list(dropped)) & still_sent)
        if not len(columns):
            return None
        return OldTrouble(columns, own["last"][columns], np.where(stuck, _STUCK, _MISSING)[columns])

    def mark(self, tracked: Tracked, unusable: Bools, troubles: Ints) -> None:
        live = (tracked.rows["lane"] == LIVE_LANE)[:, None]
        moves = live & (np.abs(tracked.values[:, self.columns] - self.values) > 0)
        unusable[:, self.columns] = np.cumsum(moves, axis=0) == 0
        unmoved = ~moves.any(axis=0)
        troubles[self.columns[unmoved]] = self.troubles[unmoved]


def with_trouble(state: State, settings: AssetSettings, troubles: Ints) -> State:
    current = state.current
    named = zip(current.sensors, troubles.tolist(), strict=True)
    troubled = [(name, kind) for name, kind in named if kind and name not in settings.ignore]
    missing, stuck = (
        tuple(name for name, kind in troubled if kind == wanted) for wanted in (_MISSING, _STUCK)
    )
    if (missing, stuck) == (current.missing, current.stuck):
        return state
    return with_current(state, missing=missing, stuck=stuck)
