"""What each sensor is, judging by its values, and so what of it is watched."""

from dataclasses import replace

import numpy as np

from tailchain.detection.arrays import Bools, Floats
from tailchain.detection.tuning import HOUR
from tailchain.monitor.learning.angles import TURNS, angle, unwrapped, whole_turn
from tailchain.monitor.learning.codes import no_data_codes
from tailchain.monitor.learning.counters import counter, counting_direction, watched_rates
from tailchain.monitor.learning.numbering import is_numbering
from tailchain.monitor.learning.summary import SensorKind
from tailchain.monitor.learning.window import Window
from tailchain.monitor.settings import AssetSettings


def find_kinds(
    window: Window, rows: Bools, sensors: tuple[str, ...], period: float, settings: AssetSettings,
    before: tuple[SensorKind, ...],
) -> tuple[SensorKind, ...]:  # fmt: skip
    window = window[np.flatnonzero(rows)]
    values, codes = window.values, no_data_codes(window.values)
    kinds: list[SensorKind] = []
    for column, name in enumerate(sensors[: values.shape[1]]):
        told, known = settings.kinds.get(name), np.flatnonzero(~np.isnan(values[:, column]))
        if name in settings.ignore or told == "plain" or len(known) < 2:
            continue
        own, rates = values[known, column], window.rates[known, column]
        steps = rates * (period / HOUR)
        direction = counting_direction(own, steps)
        if told is None and is_numbering(own, steps, window.seqs[known], window.times[known]):
            kinds.append(SensorKind(name, "row_number"))
        elif told == "counter" or (told is None and direction):
            direction = direction or (-1 if (rates < 0).sum() > (rates > 0).sum() else 1)
            kinds.append(counter(name, own, rates, window.repeats[known, column], direction))
        elif turn := TURNS[told] if told else whole_turn(own, steps):
            leaders = [each.sensor for each in kinds if each.turn == turn and not each.follows]
            others = {each: values[known, sensors.index(each)] for each in leaders}
            kinds.append(angle(name, own, turn, others))
        elif name not in settings.context:  # A condition may well be set to one exact value.
            found = [SensorKind(name, "coded", code=code) for code in codes.get(column, ())]
            earlier = [each for each in before if each.sensor == name and each not in found]
            kinds += [each for each in earlier if _still_apart(each.code, own)] + found
    return tuple(kinds)


def _still_apart(code: float | None, values: Floats) -> bool:
    """A code outlives its readings in the window, until the sensor's own range takes it in."""
    return code is not None and not ((values < code).any() and (values > code).any())


def interpret(
    kinds: tuple[SensorKind, ...], sensors: tuple[str, ...], tables: Floats, rates: Floats,
    periods: Floats | float, stuck: Bools | bool = False,
) -> None:  # fmt: skip
    """Turn raw tables, by view, row and sensor, into what is watched."""
    headings = _headings(kinds, sensors, tables[0], stuck)
    for each in kinds:
        column = sensors.index(each.sensor)
        own = tables[:, :, column]
        if each.kind == "angle":
            around = each.middle + (headings[each.follows] if each.follows else 0)
            # A mean of directions that swing right round means nothing, so it is left out.
            own[1:] = np.where(np.isnan(own[1:]), np.nan, 0)
            own[0] = unwrapped(own[0], around, each.turn)
        elif each.kind == "counter":
            own[:] = watched_rates(each, own, rates[:, column], periods)
        elif each.kind == "coded":
            own[:, own[0] == each.code] = np.nan
        else:
            own[:] = np.nan


def _headings(
    kinds: tuple[SensorKind, ...], sensors: tuple[str, ...], values: Floats, stuck: Bools | bool
) -> dict[str, Floats]:
    """Where each angle that others follow points. When it cannot say, they tell."""
    if not any(each.follows for each in kinds):
        return {}
    sound, told = np.where(stuck, np.nan, values), dict[str, Floats]()
    for each in kinds:
        if each.follows:
            heading = told.get(each.follows, sound[:, sensors.index(each.follows)])
            own = sound[:, sensors.index(each.sensor)] - each.middle
            told[each.follows] = np.where(np.isnan(heading), own, heading)
    leaders = (each for each in kinds if each.sensor in told)
    return {each.sensor: unwrapped(told[each.sensor], each.middle, each.turn) for each in leaders}


def as_watched(
    window: Window, kinds: tuple[SensorKind, ...], sensors: tuple[str, ...], period: float
) -> Window:
    if not kinds:
        return window
    tables = np.stack([window.values, window.values + window.offsets])
    interpret(kinds, sensors, tables, window.rates, period)
    return replace(window, values=tables[0], offsets=tables[1] - tables[0])
