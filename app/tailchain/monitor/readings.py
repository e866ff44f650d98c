"""What goes into the monitor: a batch of one asset's readings."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from tailchain.detection.arrays import Floats, Ints

SECOND = 1_000_000  # every time is a count of microseconds since 1970, in UTC
MAX_SENSORS = 1024
MAX_MAGNITUDE = 1e30  # decoders refuse larger values; the monitor would treat them as missing

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@dataclass(frozen=True, slots=True)
class Readings:
    sensors: tuple[str, ...]  # distinct names, in any order
    times: Ints  # int64, one for each row, in order of arrival
    values: Floats  # float64, rows × sensors, NaN where missing

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, rows: slice | Ints) -> Readings:
        return Readings(self.sensors, self.times[rows], self.values[rows])


def to_datetime(time: int) -> datetime:
    return _EPOCH + timedelta(microseconds=time)


def from_datetime(moment: datetime) -> int:
    return (moment - _EPOCH) // timedelta(microseconds=1)
