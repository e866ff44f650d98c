"""Whole readings of the same sensors, one after another, which need nothing done to them.

Most senders give nothing else. While a streak lasts, the timeline is neither read nor written:
this short record is all that changes, and the timeline takes it in when the streak ends.
"""

import struct
from functools import lru_cache

import numpy as np

from tailchain.detection.arrays import Floats, Ints, kernel
from tailchain.errors import Unreadable
from tailchain.ingest.assembly.admission import OWNED_FOR
from tailchain.ingest.assembly.pieces import Pieces, SourceSeries
from tailchain.ingest.assembly.timeline import Timeline
from tailchain.ingest.holds import KNOWN_AFTER
from tailchain.monitor.identity import identify_text
from tailchain.monitor.readings import Readings

_HOLE = 1.5  # times the step before it
# Whose it is, the last two readings' times, the last arrival, and how many readings the timeline
# has yet to count. The last reading's values follow.
_HEAD = struct.Struct("<QqqqB")


@kernel
def leaves_a_hole(before: int, last: int, time: int) -> bool:
    return time - last > _HOLE * (last - before)


def begun(timeline: Timeline, pieces: Pieces, now: int, patient: bool) -> bytes | None:
    """The streak that these start, if they can, on a timeline that expects no other sensor."""
    readings = pieces.readings
    before = _follow(readings.times, readings.values, timeline.before, timeline.closed, patient)
    series, owners = pieces.series, timeline.owners
    if before is None or (series and any(owners[n].tags != series.tags for n in readings.sensors)):
        return None
    first = int(readings.times[0])
    for name, value in zip(readings.sensors, readings.values[0].tolist(), strict=True):
        timeline.remember(name, first, value)
    timeline.advance(first, first)
    timeline.stall, timeline.streak = None, readings.sensors
    timeline.streak_is_owned = series is not None
    return _record(_key(readings.sensors, series), readings, before, now, len(readings) - 1)


def continued(streak: bytes, pieces: Pieces, now: int, patient: bool) -> bytes | None:
    if len(streak) < _HEAD.size or pieces.resent or pieces.past:
        return None
    readings, (key, before, closed, heard, count) = pieces.readings, _HEAD.unpack_from(streak)
    if key != _key(readings.sensors, pieces.series) or now - heard >= OWNED_FOR:
        return None
    before = _follow(readings.times, readings.values, before, closed, patient)
    if before is None:
        return None
    return _record(key, readings, before, now, count + len(readings.times))


def take_in(timeline: Timeline, streak: bytes) -> None:
    names, timeline.streak = timeline.streak, ()
    if not names:
        return
    if len(streak) != _HEAD.size + 8 * len(names) or not timeline.latest.keys() >= set(names):
        raise Unreadable("the pending readings are damaged: their two parts do not agree")
    _, timeline.before, timeline.closed, heard, count = _HEAD.unpack_from(streak)
    for name, value in zip(names, np.frombuffer(streak, offset=_HEAD.size).tolist(), strict=True):
        sensor, owner = timeline.latest[name], timeline.owners.get(name)
        sensor.time, sensor.value = timeline.closed, value
        sensor.count = min(sensor.count + count, KNOWN_AFTER)
        if owner and timeline.streak_is_owned:
            owner.time, owner.heard = timeline.closed, heard


def _record(key: int, readings: Readings, before: int, now: int, count: int) -> bytes:
    head = _HEAD.pack(key, before, readings.times.item(-1), now, min(count, KNOWN_AFTER))
    values: bytes = readings.values[-1].tobytes()
    return head + values


@lru_cache(maxsize=2**14)
def _key(sensors: tuple[str, ...], series: SourceSeries | None) -> int:
    return identify_text(repr((sensors, series and series.text)))


@kernel
def _follow(times: Ints, values: Floats, before: int, last: int, patient: bool) -> int | None:
    """The time of the last reading but one, if each is later than the one before and not empty."""
    for row in range(len(times)):
        empty = True
        for column in range(values.shape[1]):
            empty &= np.isnan(values[row, column])
        if empty or times[row] <= last or (patient and leaves_a_hole(before, last, times[row])):
            return None
        before, last = last, times[row]
    return before
