"""Everything that looks back in time, before any model is consulted.

It is kept in raw units, so it stays valid when the model changes.
"""

from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from tailchain.detection.arrays import Floats, Ints, Records, kernel
from tailchain.errors import BadInput
from tailchain.monitor.readings import MAX_MAGNITUDE, MAX_SENSORS, SECOND, Readings
from tailchain.monitor.settings import AssetSettings
from tailchain.monitor.state import TREND, State
from tailchain.monitor.stream.clock import LIVE_LANE, place
from tailchain.monitor.transitions import with_current

_SMOOTHING = 0.1
_SETTLED = 16
_JUMP = 10.0  # a step of this many usual steps is a spike or a change of mode, not noise
MISSING_AFTER = 8  # readings in a row; a shorter absence is only a hole
_SPREAD_MEMORY, _STRETCH, _MOST_SQUARE = 512, 64, 100.0
_BACKLOG_OVER = 100  # live readings since the last late one

ROW = np.dtype(
    [
        ("elapsed", "<f8"),
        ("period", "<f8"),
        ("lane", "i1"),
        ("stopped", "?"),
        ("backlog_over", "?"),
        ("steady", "?"),  # the same sensors have been missing for a while
    ],
    align=True,
)
_OUTCOMES = {"<": 1, "==": 2, "<=": 3, ">": 4, "!=": 5, ">=": 6}  # bits: below, equal, above


class Tracked(NamedTuple):
    """Readings with a column for each of the asset's sensors."""

    rows: Records
    values: Floats
    smoothed: Floats  # NaN until the smoother has settled
    repeats: Ints  # how many readings in a row had this same value before, or lacked one too


@lru_cache(maxsize=4096)
def columns_of(wanted: tuple[str, ...], among: tuple[str, ...]) -> Ints:
    """Where each wanted name stands among the others, or -1."""
    positions = {name: column for column, name in enumerate(among)}
    return np.array([positions.get(name, -1) for name in wanted], np.int64)


def with_sensors(state: State, names: tuple[str, ...]) -> State:
    sensors = state.current.sensors
    if names != sensors and (columns_of(names, sensors) < 0).any():
        sensors = tuple(dict.fromkeys(sensors + names))
        if len(sensors) > MAX_SENSORS:
            raise BadInput(f"an asset has at most {MAX_SENSORS} sensors, not {len(sensors)}")
        state = with_current(state, sensors=sensors)
    if state.trends.shape[1] < len(sensors):
        added = np.zeros((2, len(sensors) - state.trends.shape[1]), TREND)
        state = replace(state, trends=np.hstack([state.trends, added]))
    return state


def copy_records(records: Records) -> Records:
    """Several times quicker than `copy`, which goes field by field."""
    return np.ndarray(records.shape, records.dtype, bytearray(records.tobytes()))


def track(
    clock: Records, trends: Records, sensors: tuple[str, ...], readings: Readings,
    settings: AssetSettings,
) -> Tracked:  # fmt: skip
    """Advance `clock` and `trends` in place."""
    shape = (len(readings), len(sensors))
    tracked = Tracked(
        np.empty(shape[0], ROW), np.empty(shape), np.empty(shape), np.empty(shape, np.uint16)
    )
    rule = settings.running_rule
    gate, outcomes, limit = -1, 0, 0.0
    if rule is not None and rule.sensor in readings.sensors:
        gate = readings.sensors.index(rule.sensor)
    if rule is not None:
        outcomes, limit = _OUTCOMES[rule.comparison], rule.limit
    _track(
        clock, trends, np.array(readings.times, np.int64),
        np.array(readings.values, np.float64, order="C"), columns_of(sensors, readings.sensors),
        gate, outcomes, limit, float(settings.settling_seconds * SECOND), *tracked,
    )  # fmt: skip
    return tracked


def catch_up(state: State, readings: Readings, settings: AssetSettings) -> State:
    """Bring an older copy of `clock` and `trends` up to date with the readings stepped since."""
    state = with_sensors(state, readings.sensors)
    clock, trends = copy_records(state.clock), copy_records(state.trends)
    track(clock, trends, state.current.sensors, readings, settings)
    return replace(state, clock=clock, trends=trends)


@kernel
def _track(
    clocks: Records, trends: Records, times: Ints, given: Floats, columns: Ints, gate: int,
    outcomes: int, limit: float, settling: float, rows: Records, values: Floats, smoothed: Floats,
    repeats: Ints,
) -> None:  # fmt: skip
    clock = clocks[0]
    for at in range(len(times)):
        lane, restart, elapsed = place(clock, times[at])
        row = rows[at]
        row.lane, row.elapsed, row.period = lane, elapsed, clock.period / SECOND
        row.backlog_over = clock.since_late >= _BACKLOG_OVER if lane == LIVE_LANE else restart

        if not outcomes:
            clock.stopped[lane] = 0
        elif gate >= 0 and not np.isnan(given[at, gate]):
            outcome = 1 if given[at, gate] < limit else 4 if given[at, gate] > limit else 2
            if not outcome & outcomes:
                clock.stopped[lane] = 1
            elif clock.stopped[lane] == 1:
                clock.stopped[lane], clock.started_at[lane] = 2, times[at]
        if clock.stopped[lane] == 2 and abs(times[at] - clock.started_at[lane]) >= settling:
            clock.stopped[lane] = 0
        row.stopped = clock.stopped[lane] > 0

        for sensor in range(len(columns)):
            value = given[at, columns[sensor]] if columns[sensor] >= 0 else np.nan
            value = value if abs(value) <= MAX_MAGNITUDE else np.nan
            values[at, sensor], smoothed[at, sensor], repeats[at, sensor] = value, np.nan, 0
            trend = trends[lane, sensor]
            if np.isnan(value):
                trend.absent = min(trend.absent + 1, 65535)
                repeats[at, sensor] = trend.absent
                clock.steady[lane] *= trend.absent != MISSING_AFTER
                continue
            clock.steady[lane] *= trend.absent < MISSING_AFTER
            if row.stopped:
                trend.absent = trend.repeats = 0
                continue
            if trend.seen == 0 or trend.absent > _SETTLED:
                trend.mean, restart = value, True
            trend.repeats = min(trend.repeats + 1, 65535) if value == trend.last else 0
            repeats[at, sensor], trend.last, trend.absent = trend.repeats, value, 0
            restart |= _jumps(trend, (value - trend.mean) ** 2)

        clock.steady[lane] += 1
        row.steady = clock.steady[lane] > _SETTLED
        # Restarting keeps a spike from lingering, and a change of mode from looking like a fault.
        clock.smoothed[lane] = 0 if row.stopped else 1 if restart else clock.smoothed[lane] + 1
        count = clock.smoothed[lane]
        if count:
            weight = 1 / count if count < 2 / _SMOOTHING else _SMOOTHING
            for sensor in range(len(columns)):
                trend, value = trends[lane, sensor], values[at, sensor]
                if not np.isnan(value):
                    trend.mean = value if count == 1 else trend.mean + weight * (value - trend.mean)
                if count >= _SETTLED and trend.seen:
                    smoothed[at, sensor] = trend.mean


@kernel
def _jumps(trend: Any, square: float) -> bool:
    """Whether a step away from the mean is a jump. Wild values must not deafen this for long."""
    jumps = trend.seen >= _SETTLED and square > _JUMP**2 * trend.spread
    trend.largest = np.inf if trend.repeats else max(trend.largest, square)
    if jumps and trend.spread > 0:
        square = min(square, _MOST_SQUARE * trend.spread)
    trend.seen += 1
    trend.spread += (square - trend.spread) / min(trend.seen, _SPREAD_MEMORY)
    if trend.seen % _STRETCH == 0:
        trend.spread, trend.largest = min(trend.spread, trend.largest), 0.0
        trend.seen = min(trend.seen, _SPREAD_MEMORY)
    return bool(jumps)
