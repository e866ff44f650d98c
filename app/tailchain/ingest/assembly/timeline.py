"""What is remembered of one asset between requests, so that its pieces can be put together."""

import math
from typing import NamedTuple

import msgspec

from tailchain.errors import Unreadable
from tailchain.ingest.holds import KNOWN_AFTER, NOTABLE_SILENCE, hold_after, with_silence
from tailchain.limits import EARLIEST_TIME

_FORMAT = b"\x01"


class Latest(msgspec.Struct, array_like=True):
    """A sensor's newest value in a closed vector."""

    time: int
    value: float
    lags: bool = False  # it has missed a vector by arriving late, so it is waited for
    count: int = KNOWN_AFTER  # of its values, up to that many
    silences: tuple[float, ...] = ()

    def hold(self, fixed: int | None) -> int:
        return hold_after(self.time, self.count, self.silences) if fixed is None else fixed

    def replace(self, time: int, value: float, last_needed: int) -> None:
        silence = last_needed - self.time
        if silence > NOTABLE_SILENCE and not math.isnan(self.value):
            self.silences = with_silence(self.silences, silence, time)
        self.time, self.value = time, value
        if self.count < KNOWN_AFTER:
            self.count += 1


class Owner(msgspec.Struct, array_like=True):
    """The series that gives a sensor."""

    tags: int
    host: int
    time: int  # of its newest value
    heard: int  # in arrival time
    contested: bool = False  # another series has run alongside it


class Vector(msgspec.Struct, array_like=True):
    """A reading that is being put together."""

    time: int  # of its earliest piece
    end: int  # of its latest
    deadline: int  # in arrival time
    values: dict[str, float]


class Timeline(msgspec.Struct, array_like=True):
    """Stored by position. A field added at the end, with a default, leaves older bytes readable."""

    latest: dict[str, Latest] = {}
    open: list[Vector] = []  # oldest first
    # Where the closed vectors start, where the last but one ends, and where the last ends.
    since: int = EARLIEST_TIME - 1
    before: int = EARLIEST_TIME - 1
    closed: int = EARLIEST_TIME - 1
    # While only old pieces come: when the first of them arrived, and the newest time they held.
    stall: tuple[int, int] | None = None
    owners: dict[str, Owner] = {}
    streak: tuple[str, ...] = ()  # the sensors of one that it has yet to take in
    streak_is_owned: bool = False  # by a series

    def held(self, time: int, hold: int | None) -> dict[str, float]:
        return {n: s.value for n, s in self.latest.items() if 0 <= time - s.time <= s.hold(hold)}

    def ages(self, hold: int | None) -> dict[str, int]:
        return {
            name: self.closed - sensor.time
            for name, sensor in self.latest.items()
            if 0 < self.closed - sensor.time <= sensor.hold(hold) and not math.isnan(sensor.value)
        }

    def remember(self, name: str, time: int, value: float) -> Latest:
        if sensor := self.latest.get(name):
            sensor.replace(time, value, min(self.closed, time))
        else:
            sensor = self.latest[name] = Latest(time, value, count=1)
        return sensor

    def advance(self, time: int, end: int) -> None:
        """Past a vector that has closed."""
        if self.since < 0:
            self.since = time
        self.before, self.closed = self.closed, max(self.closed, end)

    def rewind(self, time: int) -> None:
        """Follow a clock that has stepped back to `time`."""
        for sensor in self.latest.values():
            if sensor.time >= time:  # still expected, but its value is from the future
                sensor.time, sensor.value = time - 1, math.nan
                sensor.silences = ()
        self.since = min(self.since, time)
        self.before = self.closed = time - 1
        self.stall = None


class Pending(NamedTuple):
    """As it is stored. Each part is written only when it has changed."""

    timeline: bytes = b""
    streak: bytes = b""


_DECODER = msgspec.msgpack.Decoder(Timeline)


def load(stored: bytes) -> Timeline:
    if not stored:
        return Timeline()
    if stored[:1] != _FORMAT:
        raise Unreadable("the pending readings were stored by a newer release")
    try:
        return _DECODER.decode(stored[1:])
    except ValueError as error:
        raise Unreadable(f"the pending readings are damaged: {error}") from None


def dump(timeline: Timeline) -> bytes:
    return _FORMAT + msgspec.msgpack.encode(timeline)
