"""The rolling window: rows sampled from the asset's life, more densely the newer they are.

Each reading has a fixed priority, and the window holds those below a rate that falls with age.
So sampling on arrival and thinning later agree, and neither needs to look at the other rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tailchain.detection.arrays import Bools, Floats, Ints, kernel
from tailchain.detection.tuning import VIEWS
from tailchain.errors import BadInput
from tailchain.monitor.stream.tracking import Tracked
from tailchain.monitor.table import Table
from tailchain.monitor.trends.tables import NO_DAYS, NO_HOURS, Days, Hours

HELD_EPISODES = 16  # the latest episodes, whose rows are kept so that they can be accepted
EPISODE_ROWS = 128
SHORTEST_PERIOD = 0.01  # seconds; assumed of readings that all share a timestamp

# Where a row came from.
NORMAL, EPISODE, HISTORY, HISTORY_SPIKE, HISTORY_SUSPECT = range(5)


_GOLDEN = 0.6180339887498949


@dataclass(frozen=True, slots=True)
class Record(Table):
    """What happened: each view's peak in each stretch of running, as it was judged at the time."""

    starts: Ints  # in seq
    ends: Ints
    alarmed: Bools
    distance_peaks: Floats  # by stretch and view, in scales
    residual_peaks: Floats  # by stretch, view and sensor; NaN or zero where it was not watched

    def then(self, *later: Record) -> Record:
        joined = self._followed_by(later)
        return joined[np.argsort(joined.starts, kind="stable")]


NO_RECORD = Record(
    np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, np.bool_),
    np.empty((0, len(VIEWS)), np.float32), np.empty((0, 0, 0), np.float16),
)  # fmt: skip


@dataclass(frozen=True, slots=True)
class Window(Table):
    """The columns are the first of the asset's sensors."""

    seqs: Ints
    times: Ints
    origins: Ints
    values: Floats
    offsets: Floats  # the smoothed values less the values, in float32
    rates: Floats
    repeats: Ints
    record: Record = NO_RECORD
    hours: Hours = NO_HOURS
    days: Days = NO_DAYS

    def check(self, sensors: int) -> None:
        """Refuse a window that the monitor could not have written, such as an edited export."""
        self._check(_EMPTY, sensors)
        self.record._check(NO_RECORD, sensors)
        self.hours.check(sensors)
        self.days.check(sensors)
        shape, peaks = self.values.shape, self.record.distance_peaks
        alike = self.offsets.shape == self.rates.shape == self.repeats.shape == shape
        if not (alike and shape[1] <= sensors and peaks.shape[1] == len(VIEWS)):
            raise BadInput("the window's arrays do not agree in size")

    @staticmethod
    def concatenate(chunks: Sequence[Window]) -> Window:
        record = NO_RECORD.then(*(chunk.record for chunk in chunks))
        hours = NO_HOURS.then(*(chunk.hours for chunk in chunks))
        days = NO_DAYS.then(*(chunk.days for chunk in chunks))
        return replace(_EMPTY._followed_by(chunks), record=record, hours=hours, days=days)


_EMPTY = Window(
    np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, np.uint8), np.empty((0, 0)),
    np.empty((0, 0), np.float32), np.empty((0, 0), np.float32), np.empty((0, 0), np.uint16),
)  # fmt: skip


def with_hours(window: Window | None, hours: Hours) -> Window | None:
    """Finished hours travel with the window's rows, or alone."""
    if hours is NO_HOURS:
        return window
    return replace(_EMPTY if window is None else window, hours=hours)


def take(tracked: Tracked, times: Ints, rows: Ints, seqs: Ints, origins: Ints) -> Window:
    values = tracked.values.take(rows, 0)
    offsets = (tracked.smoothed.take(rows, 0) - values).astype(np.float32)
    return Window(
        seqs, times[rows], origins.astype(np.uint8), values, offsets, tracked.rates.take(rows, 0),
        tracked.repeats.take(rows, 0),
    )  # fmt: skip


def priorities(seqs: Ints) -> Floats:
    """The golden ratio spreads any share of them evenly, and in step with no machine's cycle."""
    turns = seqs * _GOLDEN
    fractions: Floats = turns - np.floor(turns)
    return fractions


priority = kernel(priorities)  # of one reading, inside a kernel


@kernel
def coverage(taken: int, period: float, rows: int, seconds: float, history_rows: int) -> float:
    """How many of the latest readings the window is spread over."""
    longest = max(seconds / max(period, SHORTEST_PERIOD), float(history_rows))
    return max(min(float(taken), longest), float(rows))


def densities[Ages: (float, Floats)](
    ages: Ages, covered: float, period: float, rows: int, recent: float
) -> Ages:
    """The share of readings of each age that the window holds. It is half at `recent` seconds."""
    half = max(recent / max(period, SHORTEST_PERIOD), rows / 4)
    shares: Ages = rows / np.log1p(covered / half) / (ages + half) + (covered <= rows)
    return shares


density = kernel(densities)
