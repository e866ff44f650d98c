"""Spells that look like incidents, but last too long for the monitor to leave out unasked."""

from collections import defaultdict
from collections.abc import Collection, Iterator

import numpy as np

from tailchain.advice.study import Study
from tailchain.detection.arrays import Floats, Ints
from tailchain.monitor.readings import to_datetime
from tailchain.monitor.wording import listed

_BLOCKS, _MOST_BLOCKS = 20, 6
_FEWEST_VALUES = 10  # in each block


def long_spells(study: Study, conditions: Collection[str]) -> Iterator[str]:
    found = defaultdict[tuple[int, int], list[str]](list)
    for name, own in study.moving.items():
        rows = np.flatnonzero(~np.isnan(own) & ~study.stopped)
        if name not in conditions and len(rows) >= _BLOCKS * _FEWEST_VALUES:
            for sign in (1, -1):
                if len(spell := _above_the_rest(sign * own, rows)):
                    found[int(spell[0]), int(spell[-1])].append(name)
    for ends, names in sorted(found.items()):
        places = np.array(ends) * len(study.times) // len(study.stopped)
        start, end = map(to_datetime, study.times[places].tolist())
        if not any(s.start <= end and start <= s.end for s in study.model.summary.suspect_spans):
            yield (
                f"From about {start:%Y-%m-%d %H:%M} to {end:%Y-%m-%d %H:%M}, {listed(names, 5)} "
                "read as at no other time. So long a spell is learnt: exclude it if a fault."
            )


def _above_the_rest(values: Floats, rows: Ints) -> Ints:
    """The rows of the one run of blocks that lies over all the others, if there is one."""
    blocks, longer = np.array_split(rows, _BLOCKS), len(rows) % _BLOCKS
    alike = filter(None, (blocks[:longer], blocks[longer:]))  # in length, so each is one call
    lows, highs = np.hstack([np.quantile(values[np.stack(e)], [0.25, 0.99], axis=1) for e in alike])
    apart = np.flatnonzero(lows > np.sort(highs)[-_MOST_BLOCKS - 3])
    if 0 < len(apart) <= _MOST_BLOCKS and np.ptp(apart) < len(apart):
        # The blocks on each side may hold its beginning and its end.
        others = np.r_[highs[: max(apart[0] - 1, 0)], highs[apart[-1] + 2 :]]
        if lows[apart].min() > others.max():
            return np.concatenate(blocks[apart[0] : apart[-1] + 1])
    return rows[:0]
