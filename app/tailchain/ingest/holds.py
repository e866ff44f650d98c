"""How long a silent sensor's last value stands in for it: one rule for live sources and files.

A silence is how long a value had to stand while other sensors went on, so an outage of the whole
asset is none. A sensor's pace is its second longest recent silence, since one alone may have been
a failure. Silences are kept as ranks, which compare rightly however long ago each one was.
"""

import math

import numpy as np

from tailchain.detection.arrays import Floats, Ints
from tailchain.monitor.readings import SECOND

KNOWN_AFTER = 10  # values; until then the longest silence is the pace, and the hold at least a day
SHORTEST_HOLD = 3600 * SECOND
LONGEST_HOLD = 30 * 86400 * SECOND

_FIRST_HOLD = 86400 * SECOND
_MARGIN = 3
_HALF_LIFE = 14 * 86400 * SECOND
_TOP_RANK = math.log2(LONGEST_HOLD)

NOTABLE_SILENCE = SHORTEST_HOLD // _MARGIN


def with_silence(ranks: tuple[float, ...], silence: int, ended: int) -> tuple[float, ...]:
    """The two highest ranks, highest first."""
    return tuple(sorted([*ranks, math.log2(silence) + ended / _HALF_LIFE], reverse=True)[:2])


def hold_after(time: int, count: int, ranks: tuple[float, ...]) -> int:
    """The hold of a sensor's `count`th value, which came at `time`."""
    place, least = (1, SHORTEST_HOLD) if count >= KNOWN_AFTER else (0, _FIRST_HOLD)
    if place >= len(ranks):
        return least
    pace = 2 ** min(ranks[place] - time / _HALF_LIFE, _TOP_RANK)
    return min(max(int(_MARGIN * pace), least), LONGEST_HOLD)


def holds_after(times: Ints, silences: Ints) -> Floats:
    """The same for all of one sensor's values at once, given the silence that each one ended."""
    faded = times / _HALF_LIFE
    ranks = np.where(silences > NOTABLE_SILENCE, np.log2(silences.clip(1)) + faded, -np.inf)
    highest = np.maximum.accumulate(ranks)
    second = np.maximum.accumulate(np.minimum(ranks, np.append(-np.inf, highest[:-1])))
    known = np.arange(1, len(times) + 1) >= KNOWN_AFTER
    paces = 2 ** np.minimum(np.where(known, second, highest) - faded, _TOP_RANK)
    least = np.where(known, SHORTEST_HOLD, _FIRST_HOLD)
    return np.asarray(np.clip(_MARGIN * paces, least, LONGEST_HOLD))
