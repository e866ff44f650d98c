"""A value with fewer decimals than the reference had is only known to within its rounding."""

import math

import numpy as np

from tailchain.detection.arrays import Floats, kernel

_COARSEST = 4.0  # spreads; a rounder value is a setting or a stop, not a rounding
_FINEST = 1e-7  # of a value; float32 keeps no more
_NO_CHANCE = 1000  # times the usual step; one value in this many is so round anyway
_MOST_LOST = 0.005  # of a constant, to rounding
_SWEEPS = 8


def decimal_steps(values: Floats, spreads: Floats, share: float) -> Floats:
    """For each sensor, the coarsest decimal step that this share of its values is rounded to."""
    steps = np.empty(values.shape)
    _decimal_steps(np.ascontiguousarray(values), spreads, steps)
    ordered, counts = np.sort(steps, axis=0), (values != 0).sum(axis=0)  # zeros sort last, as NaN
    found: Floats = ordered[
        ((1 - share) * counts).astype(np.int64).clip(max=len(values) - 1), np.arange(len(counts))
    ]
    return np.nan_to_num(found)


def telling_steps(values: Floats, spreads: Floats) -> Floats:
    """The finest step that would disturb a model which leaves these spreads, and is no chance."""
    usual = decimal_steps(values, values.std(axis=0), 0.5)
    usual = np.where(usual > 0, usual, _FINEST * np.abs(values).max(axis=0))
    steps: Floats = 10.0 ** np.ceil(np.log10(np.maximum(spreads, _NO_CHANCE * usual)) - 1e-9)
    return steps


@kernel
def _decimal_steps(values: Floats, spreads: Floats, steps: Floats) -> None:
    for row in range(len(values)):
        for sensor in range(len(spreads)):
            value, steps[row, sensor] = values[row, sensor], np.nan
            if abs(value) > 1e-30:
                finest = 10.0 ** math.ceil(math.log10(abs(value) * _FINEST * 100))
                steps[row, sensor] = rounding_of(value, finest, spreads[sensor])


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
