"""The arrays that a step works in. Making them costs more than one reading's arithmetic."""

from typing import NamedTuple

import numpy as np

from tailchain.monitor.results import RESULT
from tailchain.monitor.stream.arrival import ARRIVAL
from tailchain.monitor.stream.decide import DECISION, POLICY
from tailchain.monitor.stream.scoring import Scored
from tailchain.monitor.stream.tracking import Tracked

_MOST_CELLS, _MOST_SPARES = 8192, 32


class Widths(NamedTuple):
    sent: int  # sensors in the readings...
    sensors: int  # ...in the asset...
    watched: int  # ...and in the model
    k: int


class Sheet:
    """Whatever outlives the step must be copied out of it."""

    def __init__(self, count: int, widths: Widths) -> None:
        self._shape, self._small = (count, widths), count * max(widths) <= _MOST_CELLS
        self.times, self.given = np.empty(count, np.int64), np.empty((count, widths.sent))
        self.arrival, self.policy = np.zeros(1, ARRIVAL), np.zeros(1, POLICY)
        self.tracked = Tracked.blank(count, widths.sensors)
        self.scored = Scored(count, widths.sensors, widths.watched, widths.k)
        self.results, self.decisions = np.empty(count, RESULT), np.empty(count, DECISION)
        self.troubles = np.empty(widths.sensors, np.int8)
        self.admitted = np.empty((3, count), np.int64)
        self.admitted_rows, self.admitted_seqs, self.origins = self.admitted

    @staticmethod
    def borrow(count: int, widths: Widths) -> Sheet:
        """No other thread gets it until it is given back."""
        return _spares.pop((count, widths), None) or Sheet(count, widths)

    def give_back(self) -> None:
        if self._small:
            if len(_spares) >= _MOST_SPARES:
                _spares.clear()
            self.scored.groups = []  # or it would keep a model alive
            _spares[self._shape] = self


_spares: dict[tuple[int, Widths], Sheet] = {}
