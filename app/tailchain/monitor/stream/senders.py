"""Several senders, each with its own clock, may give one asset's sensors between them."""

from typing import Any

import numpy as np

from tailchain.detection.arrays import Floats, Ints, Records, kernel
from tailchain.monitor.readings import SECOND
from tailchain.monitor.stream.clock import LIVE_LANE

_MOST_SKEW = 60 * SECOND


@kernel
def lags_another_sender(
    clock: Any, trackers: Records, time: int, given: Floats, columns: Ints
) -> bool:
    """Whether a reading that is a little older than the newest is news for each of its sensors."""
    news = False
    for sensor in range(len(columns)):
        if columns[sensor] >= 0 and not np.isnan(given[columns[sensor]]):
            if trackers[LIVE_LANE, sensor].time >= time:
                return False
            news = True
    return bool(news and clock.newest - time <= _MOST_SKEW)


@kernel
def partner_reach(
    trackers: Records, lane: int, time: int, given: Floats, at: int, columns: Ints
) -> float:
    """How near in time the reading before must be, to count as the other half of this one.

    It is zero if they have a sensor in common.
    """
    reach = 0.0
    for sensor in range(len(columns)):
        if columns[sensor] >= 0 and not np.isnan(given[at, columns[sensor]]):
            tracker = trackers[lane, sensor]
            if tracker.seen and not tracker.absent:
                return 0.0
            if tracker.seen:
                half = (time - tracker.time) / 2
                reach = min(reach, half) if reach else half
    return min(reach, _MOST_SKEW)
