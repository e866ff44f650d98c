"""What every live decoder produces: some sensors' values at some times, by asset."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from tailchain.detection.arrays import Floats, Ints, kernel
from tailchain.errors import BadInput
from tailchain.ingest.assembly.mapping import Mapping
from tailchain.ingest.quality import QUALITY_KEYS, DoubtfulQuality, is_good
from tailchain.limits import EARLIEST_TIME, LATEST_TIME, VALID_YEARS, check_name
from tailchain.monitor.readings import MAX_MAGNITUDE, Readings

MAX_PIECES = 100_000  # lines, samples or objects in one request
_REASONS_KEPT = 5
_ASSETS_REPORTED = 1000
TELL_APART = (
    "Name the tag that tells them apart, or _measurement, as `asset` or `sensor` under [mapping]"
)


class SourceSeries(NamedTuple):
    """Where values came from, as far as the names of their asset and sensors do not say."""

    text: str
    tags: int  # a hash of that text
    host: int  # a hash of the sender's name where nothing else names the machine, or else 0


@dataclass(slots=True)
class Pieces:
    readings: Readings  # NaN says that a sensor has no value now, which ends its hold
    timed: bool = True  # false where the times are those of arrival
    series: SourceSeries | None = None
    resent: bool = False  # they may have been stored before
    past: bool = False  # whole readings that the sender calls history: they change no held value
    apart: bool = False  # each value came by itself, and they only share a table

    @property
    def count(self) -> int:
        """As the sender would count them."""
        return self.readings.values.size if self.apart else len(self.readings)


@dataclass
class Decoded:
    by_asset: dict[str, list[Pieces]] = field(default_factory=dict)
    # By asset, or under None where it is unknown. Only the first few reasons are kept.
    reasons: dict[str | None, list[str]] = field(default_factory=dict)
    rejected: dict[str | None, int] = field(default_factory=dict)

    def reject(self, asset: str | None, reason: str, count: int = 1) -> None:
        if asset not in self.rejected and len(self.rejected) >= _ASSETS_REPORTED:
            asset = None
        self.rejected[asset] = self.rejected.get(asset, 0) + count
        reasons = self.reasons.setdefault(asset, [])
        if len(reasons) < _REASONS_KEPT:
            reasons.append(reason[:300])

    def vouches(self, asset: str | None, quality: object, mapping: Mapping) -> bool:
        """Whether a value of this quality can be believed."""
        try:
            return is_good(quality, mapping.quality)
        except DoubtfulQuality as doubt:
            self.reject(asset, str(doubt))
            return False

    def add(
        self,
        asset: str,
        sensors: tuple[str, ...],
        times: Sequence[int],
        columns: Sequence[Sequence[float | None]],
        *,
        timed: bool = True,
        series: SourceSeries | None = None,
        resent: bool = False,
        past: bool = False,
        apart: bool = False,
    ) -> None:
        """Check a column of numbers for each sensor, and keep what is good."""
        bounded = [min(max(time, EARLIEST_TIME - 1), LATEST_TIME) for time in times]
        values = np.ascontiguousarray(np.array(columns, float).T)
        self.add_table(
            asset, sensors, np.array(bounded, np.int64), values, timed, series, resent, past, apart
        )

    def add_table(
        self, asset: str, sensors: tuple[str, ...], times: Ints, values: Floats, timed: bool = True,
        series: SourceSeries | None = None, resent: bool = False, past: bool = False,
        apart: bool = False,
    ) -> None:  # fmt: skip
        """The same, of arrays that become its own."""
        each_row = len(sensors) if apart else 1
        try:
            check_name("asset", asset)
        except BadInput as error:
            return self.reject(None, str(error), each_row * len(times))
        if fault := fault_in(sensors):
            return self.reject(asset, fault, each_row * len(times))
        untimely, huge = _count_faults(times, values)
        if untimely:
            reason = f"a timestamp is not {VALID_YEARS}; check its precision"
            self.reject(asset, reason, each_row * untimely)
            good = (times >= EARLIEST_TIME) & (times < LATEST_TIME)
            times, values = times[good], values[good]
        if huge:
            beyond = np.abs(values) > MAX_MAGNITUDE
            sensor = sensors[beyond.any(axis=0).argmax()]
            reason = f"{sensor!r} is beyond ±{MAX_MAGNITUDE:g}, so it counts as missing"
            self.reject(asset, reason, huge)
            values[beyond] = np.nan
        if len(times):
            pieces = Pieces(Readings(sensors, times, values), timed, series, resent, past, apart)
            self.by_asset.setdefault(asset, []).append(pieces)


@lru_cache(maxsize=1024)
def fault_in(sensors: tuple[str, ...]) -> str | None:
    try:
        distinct = len({check_name("sensor", sensor) for sensor in sensors}) == len(sensors)
    except BadInput as error:
        return str(error)
    return None if distinct else "two fields give the same sensor name"


@kernel
def _count_faults(times: Ints, values: Floats) -> tuple[int, int]:
    """The times that are out of range, and the values that are so in the other rows."""
    untimely = huge = 0
    for row in range(len(times)):
        if EARLIEST_TIME <= times[row] < LATEST_TIME:
            for column in range(values.shape[1]):
                huge += abs(values[row, column]) > MAX_MAGNITUDE
        else:
            untimely += 1
    return untimely, huge


def in_microseconds(stamps: Ints, nanoseconds: int) -> Ints:
    """From a unit of so many nanoseconds. What is out of range stays so, and does not overflow."""
    if nanoseconds < 1000:
        return stamps // (1000 // nanoseconds)
    unit = nanoseconds // 1000
    times: Ints = stamps.clip(EARLIEST_TIME // unit - 1, LATEST_TIME // unit + 1) * unit
    return times


def sensor_name(prefix: str, name: str) -> str:
    """A field called `value` adds nothing to the name that came before it."""
    if not prefix:
        return name
    return prefix if name == "value" else f"{prefix}.{name}"


def measurement_names(
    measurement: str, tags: dict[str, str], fields: Sequence[str], mapping: Mapping
) -> tuple[str, tuple[str, ...]]:
    """The asset and sensors of a point in InfluxDB's model, however it was spelt."""
    tags = {**tags, "_measurement": measurement}
    asset, prefix = mapping.asset_of(tags), mapping.sensor_of(tags)
    if prefix or not asset:
        return asset or measurement, tuple(sensor_name(prefix, name) for name in fields)
    return asset, tuple(measurement if name == "value" else name for name in fields)


def series_of(measurement: str, tags: dict[str, str], mapping: Mapping) -> SourceSeries | None:
    """None where the names use every tag."""
    spent = (*mapping.asset, *mapping.sensor, *QUALITY_KEYS)
    spare = sorted(f"{key}={value}" for key, value in tags.items() if key not in spent)
    if not spare:
        return None
    text = ",".join([measurement, *spare])
    host = "" if mapping.asset_of(tags) else tags.get("host", "")  # the tag that Telegraf adds
    return SourceSeries(text, zlib.crc32(text.encode()), zlib.crc32(host.encode()))
