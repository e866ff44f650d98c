"""The rule that tells running from stopped."""

from typing import NamedTuple

import numpy as np

from tailchain.advice.names import DRIVE, WEATHER, says
from tailchain.advice.study import Study
from tailchain.detection.arrays import Bools

_IDLE, _UNDER_WAY = 0.05, 0.25  # of a sensor's running level
_LEAST_STOPPED, _MOST_STOPPED = 0.02, 0.9
_MOST_BETWEEN = 0.2  # rows that are neither, for each row of the rarer state


class Stops(NamedTuple):
    rule: str
    stopped: Bools
    by_drive: bool  # the sensor's name says that it drives the machine

    @property
    def is_mostly_stopped(self) -> bool:
        """Then its stops are well learnt, and a rule would leave most of its time unjudged."""
        return bool(self.stopped.mean() > 0.5)


def find_stops(study: Study) -> Stops | None:
    """A sensor that either rests at zero or is well clear of it, and takes others with it."""
    found: list[tuple[bool, float, int, Stops]] = []
    for name, own in study.moving.items():
        if says(name, WEATHER):
            continue
        known = own[~np.isnan(own)]
        level = float(np.quantile(known, (1 + _MOST_STOPPED) / 2))
        idle, under_way = (
            (np.abs(known) <= _IDLE * level).mean(),
            (known > _UNDER_WAY * level).mean(),
        )
        between = (1 - idle - under_way) / max(min(idle, under_way), _LEAST_STOPPED)
        if level > 0 and _LEAST_STOPPED <= idle <= _MOST_STOPPED and between <= _MOST_BETWEEN:
            limit = float(f"{(_IDLE + _UNDER_WAY) / 2 * level:.1g}")
            stops = Stops(f"{name} > {limit:.12g}", own <= limit, says(name, DRIVE))
            # Once only, it may be the logger that stopped.
            often = np.diff(known <= limit).sum() > 2
            if (stops.by_drive or often) and _others_stop_too(study, name, stops.stopped):
                found.append((not stops.by_drive, between, len(found), stops))
    return min(found)[-1] if found else None


def _others_stop_too(study: Study, name: str, stopped: Bools) -> bool:
    """A valve that shuts moves a sensor or two. A machine that stops lowers many."""
    others = np.ma.masked_invalid([own for other, own in study.moving.items() if other != name])
    if not len(others):
        return False
    running = others[:, ~stopped]
    lower = running.mean(axis=1) - others[:, stopped].mean(axis=1) > running.std(axis=1)
    return bool(lower.filled(False).mean() >= 1 / 3)
