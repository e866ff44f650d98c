"""What each sensor is, judging by its values, and so what of it is watched."""

from dataclasses import replace

import numpy as np

from tailchain.detection.arrays import Bools, Floats
from tailchain.monitor.learning.numbering import is_numbering
from tailchain.monitor.learning.summary import SensorKind
from tailchain.monitor.learning.window import Window
from tailchain.monitor.settings import AssetSettings

_FEWEST_RISES, _FEWEST_REPEATS = 20, 3
_MOST_RESETS, _MOST_FALLS = 0.1, 0.01  # for each rise of a counter
_TIED = 0.7  # the mean resultant of the difference between two angles that turn together
_SECTORS = 72


def find_kinds(
    window: Window, rows: Bools, sensors: tuple[str, ...], period: float, settings: AssetSettings
) -> tuple[SensorKind, ...]:
    values, steps = window.values[rows], window.rates[rows] * (period / 3600)
    with np.errstate(invalid="ignore"):
        rises, resets = (steps > 0).sum(axis=0), _resets(values, steps).sum(axis=0)
        falls = (steps < 0).sum(axis=0) - resets
        counts = (rises >= _FEWEST_RISES) & (resets <= _MOST_RESETS * rises)
        counts &= falls <= _MOST_FALLS * rises
        # An angle goes past north oftener than it turns right round.
        wraps = (np.abs(steps) > 330).sum(axis=0) > (np.abs(np.abs(steps) - 180) < 15).sum(axis=0)
    codes, seqs, times = _lone_codes(values), window.seqs[rows], window.times[rows]
    kinds: list[SensorKind] = []
    for column, name in enumerate(sensors[: values.shape[1]]):
        told, known = settings.kinds.get(name), ~np.isnan(values[:, column])
        if name in settings.ignore or known.sum() < 2:
            continue
        own = values[known, column]
        if told is None and is_numbering(own, steps[known, column], seqs[known], times[known]):
            kinds.append(SensorKind(name, "row_number"))
        elif told == "counter" or (told is None and counts[column]):
            kinds.append(SensorKind(name, "counter"))
        elif told == "angle" or (told is None and wraps[column] and _fills_a_circle(own)):
            leaders = [each.sensor for each in kinds if each.kind == "angle" and not each.follows]
            others = {each: values[known, sensors.index(each)] for each in leaders}
            kinds.append(_angle(name, own, others))
        # A condition may well be set to one exact value, far from the rest.
        elif told is None and column in codes and name not in settings.context:
            kinds.append(SensorKind(name, "coded", code=codes[column]))
    return tuple(kinds)


def _lone_codes(values: Floats) -> dict[int, float]:
    """An exact value far from all else, which a sensor takes while the others go on as ever."""
    ordered, found = np.sort(values, axis=0), {}
    for column, count in enumerate((~np.isnan(values)).sum(axis=0)):
        own = ordered[:count, column]
        for end in own[[0, -1]] if count else ():
            rest = own[own != end]
            if 0.9 * count < len(rest) <= count - _FEWEST_REPEATS and len(np.unique(rest)) > 10:
                gap = min(abs(rest[0] - end), abs(rest[-1] - end))
                if gap > np.subtract(*np.quantile(rest, [0.995, 0.005])):
                    found[column] = float(end)
    return {at: code for at, code in found.items() if _alone(values, at, values[:, at] == code)}


def _alone(values: Floats, column: int, rows: Bools) -> bool:
    """A machine or a pump that stands still moves other sensors too."""
    others = np.ma.masked_invalid(np.delete(values, column, axis=1))
    shifts = np.abs(others[rows].mean(axis=0) - others[~rows].mean(axis=0))
    return not (shifts > 1.5 * others[~rows].std(axis=0) + 1e-9).filled(False).any()


def _resets(values: Floats, steps: Floats) -> Bools:
    return (steps < 0) & (values < -steps)


def _fills_a_circle(values: Floats) -> bool:
    """It comes close to both ends, as a smooth quantity does, and stays between them."""
    for low in (0, -180):
        ends = (values[(start <= values) & (values <= start + 10)] for start in (low, low + 350))
        inside = (low <= values) & (values <= low + 360)
        if inside.mean() > 0.97 and all(len(np.unique(each)) >= 2 for each in ends):
            return True
    return False


def _angle(name: str, values: Floats, others: dict[str, Floats]) -> SensorKind:
    def resultant(degrees: Floats) -> float:
        return float(abs(np.nan_to_num(np.exp(1j * np.radians(degrees))).mean()))

    leader = max(others, key=lambda each: resultant(values - others[each]), default=None)
    if leader and resultant(values - others[leader]) > max(_TIED, resultant(values)):
        values = values - others[leader]
    else:
        leader = None
    counts = np.histogram(values[~np.isnan(values)] % 360, _SECTORS, (0, 360))[0]
    turns = np.arange(_SECTORS)
    apart = np.abs((turns[:, None] - turns + _SECTORS // 2) % _SECTORS - _SECTORS // 2)
    crowding = counts @ 0.8**apart
    # Senders wrap at north or south, and so may a sensor computed from this one: those come first.
    crowding[:: _SECTORS // 2] /= 3
    return SensorKind(name, "angle", leader, float(crowding.argmin() * 360 / _SECTORS - 180))


def interpret(
    kinds: tuple[SensorKind, ...], sensors: tuple[str, ...], tables: Floats, rates: Floats,
    periods: Floats | float,
) -> None:  # fmt: skip
    """Turn raw tables, by view, row and sensor, into what is watched."""
    for each in kinds:
        column = sensors.index(each.sensor)
        own = tables[:, :, column]
        if each.kind == "angle":
            around = each.middle + (
                tables[0, :, sensors.index(each.follows)] if each.follows else 0
            )
            # A mean of directions that swing right round means nothing, so it is left out.
            own[1:] = np.where(np.isnan(own[1:]), np.nan, 0)
            own[0] = around + (own[0] - around + 180) % 360 - 180
        elif each.kind == "counter":
            # A counter that read zero for a while comes back in one leap, which is no rate either.
            reset = np.abs(rates[:, column] * (periods / 3600)) > np.abs(own[0]) * 0.9
            own[:] = np.where(np.isnan(own) | reset, np.nan, rates[:, column])
        elif each.kind == "coded":
            own[:, own[0] == each.code] = np.nan
        else:
            own[:] = np.nan


def as_watched(
    window: Window, kinds: tuple[SensorKind, ...], sensors: tuple[str, ...], period: float
) -> Window:
    if not kinds:
        return window
    tables = np.stack([window.values, window.values + window.offsets])
    interpret(kinds, sensors, tables, window.rates, period)
    return replace(window, values=tables[0], offsets=tables[1] - tables[0])
