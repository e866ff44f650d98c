"""Everything that looks back in time, before any model is consulted.

It is kept in raw units, so it stays valid when the model changes.
"""

import math
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from tailchain.detection.arrays import Bools, Floats, Ints, Records, kernel
from tailchain.detection.tuning import TUNING, Tuning
from tailchain.errors import BadInput
from tailchain.monitor.readings import MAX_MAGNITUDE, MAX_SENSORS, SECOND, Readings
from tailchain.monitor.settings import AssetSettings
from tailchain.monitor.state import TRACKER, State
from tailchain.monitor.stream.arrival import ARRIVAL
from tailchain.monitor.stream.clock import LIVE_LANE, place
from tailchain.monitor.stream.running import NO_RULE, follow_rule
from tailchain.monitor.stream.senders import lags_another_sender, partner_reach
from tailchain.monitor.transitions import with_current
from tailchain.monitor.trends.tally import tally

_SETTLED = 16
MISSING_AFTER = 8  # readings in a row; a shorter absence is only a hole
_SPREAD_MEMORY, _STRETCH = 512, 64
_BACKLOG_OVER = 100  # live readings since the last late one
_HOUR = 3600.0 * SECOND
_SLOW_LOG_GAP = math.log(2.5)  # a sensor with a value this seldom holds it in between...
_HELD_GAPS = 8  # ...for up to this many of its usual gaps
_OUTAGE_GAPS = 3
_WRAP = 270.0  # a longer step between two angles went the other way round
# What loggers write for "no data": rows of nines, and the ends of 16 and 32 bits, at any scaling.
_ENDS = (999, 9999, 99999, 999999, 9999999, 8888, 32767, 32768, 65535, 2**31 - 1, 2**31, 2**32 - 1)
_SCALED = (sign * end / scale for end in _ENDS for scale in (1, 10, 100) for sign in (1, -1))
_OTHERS = (-99, -127, -273.15, -459.67, -999.25, -9998, -7999, 7999, -6999, 6999, 32766, 65534)
_HUGE = (sign * size for size in (2.0**24, *10.0 ** np.arange(9, 31)) for sign in (1, -1))
_EXACT = np.array([*_OTHERS, *_HUGE, *(each for each in _SCALED if not -99 < each < 300)])
_SINGLE = _EXACT.astype(np.float32)  # as a logger of 32-bit floats stores them, and prints them
_CODES = np.unique([_EXACT, _SINGLE, _SINGLE.astype(str).astype(np.float64)])

ROW = np.dtype(
    [
        ("elapsed", "<f8"),
        ("period", "<f8"),
        ("lane", "i1"),
        ("stopped", "?"),
        ("doubt", "i1"),  # what it adds to the doubt that the stop is real
        ("backlog_over", "?"),
        ("steady", "?"),  # the same sensors have been missing for a while
    ],
    align=True,
)


class Tracked(NamedTuple):
    """Readings with a column for each of the asset's sensors."""

    rows: Records
    values: Floats
    smoothed: Floats  # NaN until the smoother has settled
    rates: Floats  # of change in an hour, by which a counter is watched
    held: Bools  # a slow sensor's last value, standing in for a new one
    repeats: Ints  # how many readings in a row had this same value before, or lacked one too

    @staticmethod
    def blank(count: int, sensors: int) -> Tracked:
        shape = count, sensors
        return Tracked(
            np.empty(count, ROW), np.empty(shape), np.empty(shape), np.empty(shape, np.float32),
            np.empty(shape, np.bool_), np.empty(shape, np.uint16),
        )  # fmt: skip


class Course(NamedTuple):
    """What tracking needs of the sensors' names, the settings and the tuning."""

    columns: Ints  # of the asset's sensors among those sent
    gates: Ints  # the sensors that the running rule reads
    settling: float
    smoothing: float
    jump: float

    @staticmethod
    def of(
        sensors: tuple[str, ...], sent: tuple[str, ...], settings: AssetSettings, tuning: Tuning
    ) -> Course:
        rule, settling = settings.running_rule, float(settings.settling_seconds * SECOND)
        gates = columns_of(rule.sensors if rule else (), sensors)
        return Course(
            columns_of(sensors, sent), gates, settling, float(tuning.smoothing), float(tuning.jump)
        )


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
    if state.trackers.shape[1] < len(sensors):
        added = np.zeros((2, len(sensors) - state.trackers.shape[1]), TRACKER)
        state = replace(state, trackers=np.hstack([state.trackers, added]))
    return state


def copy_records(records: Records) -> Records:
    """Several times quicker than `copy`, which goes field by field."""
    return np.ndarray(records.shape, records.dtype, bytearray(records.tobytes()))


def track(
    clock: Records, trackers: Records, sensors: tuple[str, ...], readings: Readings,
    settings: AssetSettings, tuning: Tuning,
) -> Tracked:  # fmt: skip
    """Advance `clock` and `trackers` in place, by readings whose arrival is not known."""
    tracked = Tracked.blank(len(readings), len(sensors))
    course, rule = Course.of(sensors, readings.sensors, settings, tuning), settings.running_rule
    verdicts = rule.judge(readings) if rule else np.empty(0)
    fill_tracked(
        clock, np.zeros(1, ARRIVAL), trackers, np.array(readings.times, np.int64),
        np.array(readings.values, np.float64, order="C"), verdicts, course, tracked,
    )  # fmt: skip
    return tracked


def catch_up(state: State, readings: Readings, settings: AssetSettings) -> State:
    """Bring an older copy of `clock` and `trackers` up to date with the readings stepped since."""
    state = with_sensors(state, readings.sensors)
    clock, trackers = copy_records(state.clock), copy_records(state.trackers)
    tracked = track(clock, trackers, state.current.sensors, readings, settings, TUNING)
    times = np.array(readings.times, np.int64)
    tally(clock, trackers, times, tracked.rows, tracked.values, np.zeros_like(times))
    return replace(state, clock=clock, trackers=trackers)


@kernel
def fill_tracked(
    clocks: Records, arrivals: Records, trackers: Records, times: Ints, given: Floats,
    running: Floats, course: Course, tracked: Tracked,
) -> None:  # fmt: skip
    """`running` has the running rule's verdicts, or none if there is no rule."""
    columns, gates, settling, smoothing, jump = course
    rows, values, smoothed, rates, held, repeats = tracked
    clock = clocks[0]
    for at in range(len(times)):
        time = times[at]
        if time < clock.newest and lags_another_sender(clock, trackers, time, given[at], columns):
            time = clock.newest
        lane, restart, elapsed = place(clock, arrivals[0], time)
        row = rows[at]
        row.lane, row.elapsed, row.period = lane, elapsed, clock.period / SECOND
        row.backlog_over = clock.since_late >= _BACKLOG_OVER if lane == LIVE_LANE else restart

        gone = False
        for gate in gates:
            if gate >= 0 and trackers[lane, gate].absent >= MISSING_AFTER:
                gone |= not is_held(trackers[lane, gate])
        follow_rule(clock, row, times[at], running[at] if len(running) else NO_RULE, gone, settling)

        reach, half = partner_reach(trackers, lane, times[at], given, at, columns), False
        for sensor in range(len(columns)):
            value = given[at, columns[sensor]] if columns[sensor] >= 0 else np.nan
            tracker = trackers[lane, sensor]
            if not abs(value) <= MAX_MAGNITUDE or _is_code(tracker, value, jump):
                value = np.nan
            values[at, sensor], smoothed[at, sensor], repeats[at, sensor] = value, np.nan, 0
            rates[at, sensor], held[at, sensor] = np.nan, False
            if np.isnan(value):
                tracker.absent = min(tracker.absent + 1, 65535)
                partner = (
                    tracker.absent == 1 and tracker.seen and abs(times[at] - tracker.time) < reach
                )
                if (partner or is_held(tracker)) and not row.stopped:
                    values[at, sensor], rates[at, sensor] = tracker.last, tracker.rate
                    held[at, sensor], repeats[at, sensor] = True, suspect_repeats(tracker)
                else:
                    repeats[at, sensor] = tracker.absent
                    half |= reach > 0 and tracker.absent == 1
                    clock.steady[lane] *= tracker.absent != MISSING_AFTER
                continue
            slow = is_held(tracker)
            clock.steady[lane] *= tracker.absent < MISSING_AFTER or slow
            if row.stopped:
                tracker.absent = 0
                tracker.repeats *= value == tracker.last  # a stop neither counts nor frees it
                tracker.last, tracker.time = value, times[at]
                continue
            if tracker.seen == 0 or (tracker.absent > _SETTLED and not slow):
                tracker.mean, restart = value, True
            restart |= _follow(tracker, value, times[at], jump)
            repeats[at, sensor], rates[at, sensor] = suspect_repeats(tracker), tracker.rate

        clock.steady[lane] += 1
        row.steady = clock.steady[lane] > _SETTLED
        if half and not row.stopped:  # One sender's averages must not run ahead of the other's.
            clock.smoothed[lane] *= not restart
            continue
        # Restarting keeps a spike from lingering, and a change of mode from looking like a fault.
        clock.smoothed[lane] = 0 if row.stopped else 1 if restart else clock.smoothed[lane] + 1
        count = clock.smoothed[lane]
        if count:
            weight = 1 / count if count < 2 / smoothing else smoothing
            for sensor in range(len(columns)):
                tracker, value = trackers[lane, sensor], values[at, sensor]
                if not np.isnan(value):
                    tracker.mean = (
                        value if count == 1 else tracker.mean + weight * (value - tracker.mean)
                    )
                if count >= _SETTLED and tracker.seen:
                    smoothed[at, sensor] = tracker.mean


@kernel
def is_held(tracker: Any) -> bool:
    """Whether a slow sensor's last value still stands."""
    slow = tracker.log_gap > _SLOW_LOG_GAP
    return bool(slow and tracker.absent <= _HELD_GAPS * math.exp(tracker.log_gap))


@kernel
def suspect_repeats(tracker: Any) -> int:
    """A sensor that leapt to the value that it repeats is believed."""
    return 0 if tracker.leapt else int(tracker.repeats)


@kernel
def _is_code(tracker: Any, value: float, jump: float) -> bool:
    """A sensor may pass through such a number, but does not leap to it."""
    if -99 < value < 300 or (
        tracker.seen and (value - tracker.mean) ** 2 <= jump**2 * tracker.spread
    ):
        return False
    for code in _CODES:  # noqa: SIM110
        if abs(value - code) <= 1e-14 * abs(code):
            return True
    return False


@kernel
def _follow(tracker: Any, value: float, time: int, jump: float) -> bool:
    """Take in a sensor's new value. Gives whether it jumped."""
    step = value - tracker.last
    if not tracker.seen:
        tracker.rate = np.nan
    else:
        if time > tracker.time:
            tracker.rate = max(
                -MAX_MAGNITUDE, min(step * _HOUR / (time - tracker.time), MAX_MAGNITUDE)
            )
        if tracker.absent or tracker.log_gap:
            if tracker.absent + 1 > _OUTAGE_GAPS * math.exp(tracker.log_gap):
                tracker.rate = np.nan  # The mean over an outage is not the present rate.
            gaps = min(tracker.seen, _SETTLED)
            tracker.log_gap += (math.log(tracker.absent + 1) - tracker.log_gap) / gaps
        if (
            abs(step) > _WRAP
            and min(value, tracker.last) >= -180
            and max(value, tracker.last) <= 360
        ):
            tracker.mean += math.copysign(360, step)  # harmless if it is no angle: that is a jump
    tracker.repeats = min(tracker.repeats + 1, 65535) if step == 0 else 0
    tracker.last, tracker.time, tracker.absent = value, time, 0
    jumps = _jumps(tracker, (value - tracker.mean) ** 2, jump)
    if not tracker.repeats:
        tracker.leapt = jumps
    return jumps


@kernel
def _jumps(tracker: Any, square: float, jump: float) -> bool:
    """Whether a step away from the mean is a jump. Wild values must not deafen this for long."""
    jumps = tracker.seen >= _SETTLED and square > jump**2 * tracker.spread
    tracker.largest = np.inf if tracker.repeats else max(tracker.largest, square)
    if jumps and tracker.spread > 0:
        square = min(square, jump**2 * tracker.spread)
    tracker.seen += 1
    tracker.spread += (square - tracker.spread) / min(tracker.seen, _SPREAD_MEMORY)
    if tracker.seen % _STRETCH == 0:
        tracker.spread, tracker.largest = min(tracker.spread, tracker.largest), 0.0
        tracker.seen = min(tracker.seen, _SPREAD_MEMORY)
    return bool(jumps)
