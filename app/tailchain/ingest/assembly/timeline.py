"""What is remembered of one asset between requests, so that its pieces can be put together."""

import math

import msgspec

from tailchain.errors import Unreadable
from tailchain.limits import EARLIEST_TIME

_FORMAT = b"\x01"


class Latest(msgspec.Struct, array_like=True):
    """A sensor's newest value in a closed vector."""

    time: int
    value: float
    lags: bool = False  # it has missed a vector by arriving late, so it is waited for


class Vector(msgspec.Struct, array_like=True):
    """A reading that is being put together."""

    time: int  # of its earliest piece
    end: int  # of its latest
    deadline: int  # in arrival time
    values: dict[str, float]


class Timeline(msgspec.Struct, array_like=True):
    latest: dict[str, Latest] = {}
    open: list[Vector] = []  # oldest first
    # Where the closed vectors start, where the last but one ends, and where the last ends.
    since: int = EARLIEST_TIME - 1
    before: int = EARLIEST_TIME - 1
    closed: int = EARLIEST_TIME - 1
    # While only old pieces come: when the first of them arrived, and the newest time they held.
    stall: tuple[int, int] | None = None

    def held(self, time: int, hold: int) -> dict[str, float]:
        return {name: s.value for name, s in self.latest.items() if 0 <= time - s.time <= hold}

    def ages(self, hold: int) -> dict[str, int]:
        return {
            name: self.closed - sensor.time
            for name, sensor in self.latest.items()
            if 0 < self.closed - sensor.time <= hold and not math.isnan(sensor.value)
        }

    def rewind(self, time: int) -> None:
        """Follow a clock that has stepped back to `time`."""
        for sensor in self.latest.values():
            if sensor.time >= time:  # still expected, but its value is from the future
                sensor.time, sensor.value = time - 1, math.nan
        self.since = min(self.since, time)
        self.before = self.closed = time - 1
        self.stall = None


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
