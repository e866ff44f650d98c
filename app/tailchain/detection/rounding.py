"""A value with fewer decimals than the reference had is only known to within its rounding."""

import math

import numpy as np

from tailchain.detection.arrays import Floats, kernel
from tailchain.detection.columns import by_column

_COARSEST = 4.0  # spreads; a rounder value is a setting or a stop, not a rounding
_FINEST = 1e-7  # of a value; float32 keeps no more
_NO_CHANCE = 1000  # times the usual step; one value in this many is so round anyway
_MOST_LOST = 0.005  # of a constant, to rounding
_SWEEPS = 8


def decimal_steps(values: Floats, spreads: Floats, share: float) -> Floats:
    """For each sensor, the coarsest decimal step that this share of its values is rounded to."""
    columns = by_column(values)
    steps = np.empty(columns.shape)
    _decimal_steps(columns, spreads, steps)
    steps.sort()  # zeros sort last, as NaN
    ranks = ((1 - share) * (columns != 0).sum(axis=1)).astype(np.int64)
    found: Floats = steps[np.arange(len(steps)), np.minimum(ranks, len(values) - 1)]
    return np.nan_to_num(found)


def telling_steps(values: Floats, spreads: Floats) -> Floats:
    """The finest step that would disturb a model which leaves these spreads, and is no chance."""
    columns = by_column(values)
    usual = decimal_steps(columns.T, columns.std(axis=1), 0.5)
    usual = np.where(usual > 0, usual, _FINEST * np.abs(columns).max(axis=1))
    steps: Floats = 10.0 ** np.ceil(np.log10(np.maximum(spreads, _NO_CHANCE * usual)) - 1e-9)
    return steps


@kernel
def _decimal_steps(columns: Floats, spreads: Floats, steps: Floats) -> None:
    finest = 0.0
    for sensor in range(len(spreads)):
        for row in range(columns.shape[1]):
            value, steps[sensor, row] = columns[sensor, row], np.nan
            if abs(value) > 1e-30:
                least = abs(value) * _FINEST * 100
                if not 0.1001 * finest < least <= finest:  # Most are in the last one's decade.
                    finest = 10.0 ** math.ceil(math.log10(least))
                steps[sensor, row] = rounding_of(value, finest, spreads[sensor])


@kernel
def rounding_of(value: float, step: float, spread: float) -> float:
    """The coarsest decimal step from `step` up that a value may be rounded to, or zero."""
    found, coarsest = 0.0, _COARSEST * spread
    while step <= coarsest:
        nearest = math.floor(value / step + 0.5) * step
        if abs(value - nearest) > min(2e-7 * abs(value), step / 100):  # as float32 would keep it
            break
        found, step = step, 10 * step
    return found


@kernel
def is_rounded_from(value: float, constant: float) -> bool:
    """A constant has no spread to judge a rounding by, so it must keep three digits."""
    if not 0 < abs(value - constant) < _MOST_LOST * abs(constant):
        return False
    finest = 10.0 ** math.ceil(math.log10(abs(constant) * _FINEST * 10))
    step = rounding_of(value, finest, 2 * _MOST_LOST * abs(constant) / _COARSEST)
    return abs(value - constant) <= step / 2 * (1 + 1e-6)


@kernel
def move_within_rounding(
    row: Floats, steps: Floats, usual: Floats, given: Floats, unit: Floats, precision: Floats
) -> None:
    """Towards `usual`, by coordinate descent within half a step of what was `given`."""
    for _ in range(_SWEEPS):
        for sensor in range(len(unit)):
            low, high = given[sensor] - steps[sensor] / 2, given[sensor] + steps[sensor] / 2
            if low < high:
                pull = 0.0
                for other in range(len(unit)):
                    pull += precision[sensor, other] * ((row[other] - usual[other]) / unit[other])
                moved = row[sensor] - unit[sensor] * pull / precision[sensor, sensor]
                row[sensor] = max(low, min(moved, high))
