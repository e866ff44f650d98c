"""Totals that count up or down, and start again when they wrap or are reset."""

import numpy as np

from tailchain.detection.arrays import Floats, Ints
from tailchain.detection.tuning import HOUR
from tailchain.monitor.learning.codes import IMPOSSIBLE
from tailchain.monitor.learning.summary import SensorKind
from tailchain.monitor.readings import MAX_MAGNITUDE

_FEWEST_MOVES = 20
_MOST_RESETS, _MOST_SLIPS = 0.5, 0.01  # for each move forward
_MOST_BACK = 0.8  # the same, jitter included
_JITTER = 0.002  # of a usual step; a float total may waver this much as it stands
_SELDOM, _MANY_SIZES = 0.1, 10
_LEAP = 20  # times its fastest


def counting_direction(values: Floats, steps: Floats) -> int:
    """1 or -1 for a counter, and otherwise 0. `steps` are from the reading before each value."""
    rises, falls = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    if max(rises, falls) < _FEWEST_MOVES or min(rises, falls) > _MOST_BACK * max(rises, falls):
        return 0
    direction, known = 1 if rises > falls else -1, ~np.isnan(steps)
    values, steps = direction * values[known], direction * steps[known]
    usual_step, long_step = np.quantile(steps[steps > 0], [0.9, 0.99])
    forward, back = steps > _JITTER * usual_step, steps < -_JITTER * usual_step
    resets = back & (values <= values.min() + long_step) & (steps < -long_step)
    if direction > 0:
        resets |= back & (np.abs(values) < -steps)
    moves, slips = forward.sum(), (back & ~resets).sum()
    counts = resets.sum() <= _MOST_RESETS * moves and slips <= _MOST_SLIPS * moves
    return direction if counts and len(np.unique(values)) > _MANY_SIZES else 0


def counter(name: str, values: Floats, rates: Floats, repeats: Ints, direction: int) -> SensorKind:
    forward = direction * rates[direction * rates > 0]
    fastest = direction * float(np.quantile(forward, 0.99)) if len(forward) else MAX_MAGNITUDE
    # A pause after every move is a meter that is read slowly, or one that seldom ticks.
    pauses = np.count_nonzero((rates == 0) & (repeats == 1)) > 0.7 * len(forward)
    stepwise = pauses and (
        len(forward) < _SELDOM * len(rates) or len(np.unique(forward)) > _MANY_SIZES
    )
    seldom_zero = (values == 0).mean() < _SELDOM / 2
    return SensorKind(
        name, "counter", code=0.0 if seldom_zero else None, fastest=fastest, stepwise=bool(stepwise)
    )


def watched_rates(
    kind: SensorKind, tables: Floats, rates: Floats, periods: Floats | float
) -> Floats:
    """NaN where a step says nothing of the machine. The tables are by view and row."""
    values, pace = tables[0], rates / kind.fastest
    reset = (pace < -1) | (np.abs(rates * (periods / HOUR)) > 0.9 * np.abs(values))
    # A new meter's leap unsettles the smoother. A rate that stays so high is watched again.
    leap = (pace > _LEAP) & np.isnan(tables[-1])
    unread = (values == kind.code) | (values == IMPOSSIBLE) | ((rates == 0) & kind.stepwise)
    return np.where(np.isnan(tables) | reset | leap | unread, np.nan, rates)
