"""The rolling window: rows sampled from the asset's life, more densely the newer they are.

Each reading has a fixed priority, and the window holds those below a rate that falls with age.
So sampling on arrival and thinning later agree, and neither needs to look at the other rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self, TypeVar

import numpy as np

from tailchain.detection.arrays import Bools, Floats, Ints, kernel
from tailchain.detection.tuning import VIEWS
from tailchain.errors import BadInput
from tailchain.monitor.readings import MAX_MAGNITUDE
from tailchain.monitor.stream.tracking import Tracked

HELD_EPISODES = 16  # the latest episodes, whose rows are kept so that they can be accepted
EPISODE_ROWS = 128
SHORTEST_PERIOD = 0.01  # seconds; assumed of readings that all share a timestamp

# Where a row came from.
NORMAL, EPISODE, HISTORY, HISTORY_SPIKE, HISTORY_SUSPECT = range(5)

Ages = TypeVar("Ages", float, Floats)

_MOST_VIEWS = 8
_GOLDEN = 0.6180339887498949


@dataclass(frozen=True, slots=True)
class _Table:
    """Arrays with a row each for the same things, oldest first. Sensors are the last axis."""

    def __len__(self) -> int:
        return len(next(iter(self._arrays().values())))

    def __getitem__(self, rows: Bools | Ints) -> Self:
        return replace(self, **{name: part[rows] for name, part in self._arrays().items()})

    def _arrays(self) -> dict[str, Any]:
        parts = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: part for name, part in parts.items() if isinstance(part, np.ndarray)}

    def _followed_by(self, others: Sequence[Self]) -> Self:
        joined = {}
        for name, own in self._arrays().items():
            parts = [own, *(getattr(each, name) for each in others if len(each))]
            shape = np.max([part.shape[1:] for part in parts], axis=0)
            blank = np.nan if own.dtype.kind == "f" else 0
            for at, part in enumerate(parts):
                if (lacking := shape - part.shape[1:]).any():
                    room = [(0, 0), *((0, each) for each in lacking)]
                    parts[at] = np.pad(part, room, constant_values=blank)
            joined[name] = np.concatenate(parts)
        return replace(self, **joined)

    def _check(self, like: Self, sensors: int) -> None:
        for name, part in self._arrays().items():
            if (part.dtype, part.ndim) != (getattr(like, name).dtype, getattr(like, name).ndim):
                raise BadInput(f"the window's {name} have the wrong type")
        for name, part in self._arrays().items():
            if len(part) != len(self) or max(part.shape[1:], default=0) > max(sensors, _MOST_VIEWS):
                raise BadInput("the window's arrays do not agree in size")
            if part.dtype.kind == "f" and (np.abs(part.astype(float)) > 2 * MAX_MAGNITUDE).any():
                raise BadInput(f"the window's {name} hold a value beyond ±{MAX_MAGNITUDE:g}")


@dataclass(frozen=True, slots=True)
class Record(_Table):
    """What happened: each view's peak in each stretch of running, as it was judged at the time."""

    starts: Ints  # in seq
    ends: Ints
    alarmed: Bools
    distance_peaks: Floats  # by stretch and view, in scales
    residual_peaks: Floats  # by stretch, view and sensor; NaN or zero where it was not watched

    def then(self, *later: "Record") -> "Record":
        joined = self._followed_by(later)
        return joined[np.argsort(joined.starts, kind="stable")]


NO_RECORD = Record(
    np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, np.bool_),
    np.empty((0, len(VIEWS)), np.float32), np.empty((0, 0, 0), np.float16),
)  # fmt: skip


@dataclass(frozen=True, slots=True)
class Window(_Table):
    """The columns are the first of the asset's sensors."""

    seqs: Ints
    times: Ints
    origins: Ints
    values: Floats
    offsets: Floats  # the smoothed values less the values, in float32
    rates: Floats
    repeats: Ints
    record: Record = NO_RECORD

    def check(self, sensors: int) -> None:
        """Refuse a window that the monitor could not have written, such as an edited export."""
        self._check(_EMPTY, sensors)
        self.record._check(NO_RECORD, sensors)
        shape, peaks = self.values.shape, self.record.distance_peaks
        alike = self.offsets.shape == self.rates.shape == self.repeats.shape == shape
        if not (alike and shape[1] <= sensors and peaks.shape[1] == len(VIEWS)):
            raise BadInput("the window's arrays do not agree in size")

    @staticmethod
    def concatenate(chunks: Sequence["Window"]) -> "Window":
        record = NO_RECORD.then(*(chunk.record for chunk in chunks))
        return replace(_EMPTY._followed_by(chunks), record=record)


_EMPTY = Window(
    np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, np.uint8), np.empty((0, 0)),
    np.empty((0, 0), np.float32), np.empty((0, 0), np.float32), np.empty((0, 0), np.uint16),
)  # fmt: skip


def take(tracked: Tracked, times: Ints, rows: Ints, seqs: Ints, origins: Ints) -> Window:
    values = tracked.values[rows]
    offsets = (tracked.smoothed[rows] - values).astype(np.float32)
    return Window(
        seqs, times[rows], origins.astype(np.uint8), values, offsets, tracked.rates[rows],
        tracked.repeats[rows],
    )  # fmt: skip


def priorities(seqs: Ints) -> Floats:
    """The golden ratio spreads any share of them evenly, and in step with no machine's cycle."""
    return seqs * _GOLDEN % 1.0


priority = kernel(priorities)  # of one reading, inside a kernel


@kernel
def coverage(taken: int, period: float, rows: int, seconds: float, history_rows: int) -> float:
    """How many of the latest readings the window is spread over."""
    longest = max(seconds / max(period, SHORTEST_PERIOD), float(history_rows))
    return max(min(float(taken), longest), float(rows))


def densities(ages: Ages, covered: float, period: float, rows: int, recent: float) -> Ages:
    """The share of readings of each age that the window holds. It is half at `recent` seconds."""
    half = max(recent / max(period, SHORTEST_PERIOD), rows / 4)
    shares: Ages = rows / np.log1p(covered / half) / (ages + half) + (covered <= rows)
    return shares


density = kernel(densities)
