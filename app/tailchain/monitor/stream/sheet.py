"""The arrays that a step works in. Making them costs more than one reading's arithmetic."""

from typing import NamedTuple

import numpy as np

from tailchain.detection.arrays import Floats, Ints, Records
from tailchain.detection.boxes import boxed
from tailchain.monitor.results import RESULT
from tailchain.monitor.stream.arrival import ARRIVAL
from tailchain.monitor.stream.decide import DECISION, POLICY
from tailchain.monitor.stream.scoring import Scored
from tailchain.monitor.stream.tracking import Tracked
from tailchain.monitor.trends.tally import room_for_hours

_MOST_SHAPES, _MOST_CELLS = 32, 2**16  # of the spares, and in those of one shape
_CELLS_BESIDES = 48  # what a sheet costs beyond its readings

PROGRESS = np.dtype(
    [
        ("stage", "i1"),
        ("complete", "?"),  # every value was usable
        ("stirred", "?"),  # the residual views must be followed
        ("eventful", "?"),  # for the episodes, the baseline or the record
        ("troubled", "?"),
        ("clock_stepped", "?"),
        ("lags", "?"),
        ("admitted", "<i4"),  # how many rows
        ("hours", "<i4"),  # how many were finished
    ]
)


class Widths(NamedTuple):
    sent: int  # sensors in the readings...
    sensors: int  # ...in the asset...
    watched: int  # ...and in the model
    k: int


class Arrays(NamedTuple):
    progress: Records
    times: Ints
    given: Floats
    running: Floats  # the running rule's verdicts, if there is one
    arrival: Records
    tracked: Tracked
    scored: Scored
    policy: Records
    results: Records
    decisions: Records
    troubles: Ints
    admitted: Ints  # the rows, their seqs and their origins
    hours: Floats


class Sheet:
    """Whatever outlives the step must be copied out of it."""

    __slots__ = ("_cells", "_shape", "arrays", "box")

    def __init__(self, count: int, widths: Widths) -> None:
        self._shape, self._cells = (count, widths), count * max(widths) + _CELLS_BESIDES
        self.arrays = Arrays(
            progress=np.zeros(1, PROGRESS),
            times=np.empty(count, np.int64),
            given=np.empty((count, widths.sent)),
            running=np.empty(count),
            arrival=np.zeros(1, ARRIVAL),
            tracked=Tracked.blank(count, widths.sensors),
            scored=Scored.blank(count, widths.sensors, widths.watched, widths.k),
            policy=np.zeros(1, POLICY),
            results=np.empty(count, RESULT),
            decisions=np.empty(count, DECISION),
            troubles=np.empty(widths.sensors, np.int8),
            admitted=np.empty((3, count), np.int64),
            hours=room_for_hours(count, widths.sensors),
        )
        self.box = boxed(self.arrays)

    @staticmethod
    def borrow(count: int, widths: Widths) -> Sheet:
        """Nobody else gets it until it is given back."""
        try:
            return _spares[count, widths].pop()
        except LookupError:
            return Sheet(count, widths)

    def give_back(self) -> None:
        if (alike := _spares.get(self._shape)) is None:
            if len(_spares) >= _MOST_SHAPES:
                _spares.clear()
            alike = _spares[self._shape] = []
        if (len(alike) + 1) * self._cells <= _MOST_CELLS:
            alike.append(self)


_spares: dict[tuple[int, Widths], list[Sheet]] = {}
