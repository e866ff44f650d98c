"""What trends keep: hourly means until their day is over, and then a row for the day."""

from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np

from tailchain.detection.arrays import Bools, Floats, Ints
from tailchain.errors import BadInput
from tailchain.monitor.readings import SECOND
from tailchain.monitor.table import Table

HOUR = 3600 * SECOND
DAY = 24 * HOUR
KEPT_DAYS = 731
_EPOCH = date(1970, 1, 1)
_FIRST_DAY, _LAST_DAY = (date.min - _EPOCH).days, (date.max - _EPOCH).days


@dataclass(frozen=True, slots=True)
class Hours(Table):
    """Means over running time. An hour that came in several parts has a row for each."""

    numbers: Ints  # since 1970
    seqs: Ints  # the asset's, as the hour ended
    settled: Bools  # it is in its day's row already
    counts: Floats  # of readings, in float32
    means: Floats
    # These show a mean that is false. They have no columns once that has been looked for.
    lows: Floats
    highs: Floats

    @property
    def days(self) -> Ints:
        return self.numbers // 24

    def then(self, *later: Hours) -> Hours:
        return self._followed_by(later)

    def check(self, sensors: int) -> None:
        self._check(NO_HOURS, sensors)
        _check(self.days, sensors, [self.counts, self.means], [self.lows, self.highs])


@dataclass(frozen=True, slots=True)
class Days(Table):
    """In float32, so the deviation is kept in place of the expected value."""

    numbers: Ints  # since 1970, in UTC
    seqs: Ints
    bases: Ints  # days with the same one were measured against the same baseline and context
    in_baseline: Bools
    counts: Floats
    actual: Floats
    deviations: Floats
    spreads: Floats  # how far an hour's mean may lie from expected

    def then(self, *later: Days) -> Days:
        return self._followed_by(later)

    def check(self, sensors: int) -> None:
        self._check(NO_DAYS, sensors)
        _check(self.numbers, sensors, [self.counts, self.actual, self.deviations, self.spreads])


def _check(days: Ints, sensors: int, *alike: list[Floats]) -> None:
    for arrays in alike:
        if len({each.shape for each in arrays}) > 1 or arrays[0].shape[1] > sensors:
            raise BadInput("the trends' arrays do not agree in size")
    if ((days < _FIRST_DAY) | (days > _LAST_DAY)).any() or (alike[0][0] < 0).any():
        raise BadInput("the trends hold a day or a count that is out of range")


def date_of(day: int) -> date:
    return _EPOCH + timedelta(int(day))


_INTS, _BOOLS, _SINGLES = np.empty(0, np.int64), np.empty(0, np.bool_), np.empty((0, 0), np.float32)
NO_HOURS = Hours(_INTS, _INTS, _BOOLS, _SINGLES, np.empty((0, 0)), _SINGLES, _SINGLES)
NO_DAYS = Days(_INTS, _INTS, _INTS, _BOOLS, _SINGLES, _SINGLES, _SINGLES, _SINGLES)
