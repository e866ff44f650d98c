"""Columns that number the rows or tell the time, and so say nothing of the machine."""

import numpy as np

from tailchain.detection.arrays import Floats, Ints
from tailchain.monitor.readings import SECOND

_FEWEST_ROWS = 20
_NEARLY_ALL = 0.9
_PER_SECOND = (1, 1e3, 1e6, 1e9)  # the units of Unix time
_CLOCK_ERROR = 2 * 86400  # seconds
_FEWEST_BATCHES, _SHORTEST_BATCH = 5, 12  # with shorter ones it is a counter, whose rate is learnt


def is_numbering(values: Floats, steps: Floats, seqs: Ints, times: Ints) -> bool:
    """The rows are a sample. `steps` are from the reading before each, scaled to a usual gap."""
    if len(values) < _FEWEST_ROWS:
        return False
    changes = np.diff(values)
    rises, falls = np.count_nonzero(changes > 0), np.count_nonzero(changes < 0)
    if max(rises, falls) < _NEARLY_ALL * len(changes):
        batches = _FEWEST_BATCHES <= rises <= (seqs[-1] - seqs[0]) / _SHORTEST_BATCH
        return bool(batches and not falls and np.median(changes[changes > 0]) == 1)
    if any((np.abs(values / unit - times / SECOND) < _CLOCK_ERROR).all() for unit in _PER_SECOND):
        return True
    per_row, steps = changes / np.diff(seqs), steps[~np.isnan(steps)]
    if _is_even(per_row) or _is_even(steps):
        return True
    return not (falls or (values % 1).any()) and _has_gaps(steps.round())


def _is_even(steps: Floats) -> bool:
    usual = np.median(steps) if len(steps) else 0
    return bool(usual and (np.abs(steps / usual - 1) < 1e-6).mean() > _NEARLY_ALL)


def _has_gaps(steps: Floats) -> bool:
    """Ids mostly go up by one, never stand still, and skip. A meter's steps vary both ways."""
    return bool(len(steps) and steps.min() == 1 and (steps == 1).mean() > 0.5 and steps.max() > 2)
