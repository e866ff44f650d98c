"""What every live decoder produces: some sensors' values at some times, by asset."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import NamedTuple

import numpy as np

from tailchain.detection.arrays import Floats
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


@dataclass(frozen=True, slots=True)
class Pieces:
    readings: Readings  # NaN says that a sensor has no value now, which ends its hold
    timed: bool = True  # false where the times are those of arrival
    series: SourceSeries | None = None
    resent: bool = False  # they may have been stored before
    past: bool = False  # whole readings that the sender calls history: they change no held value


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
        columns: Sequence[Sequence[float | None]] | Floats,
        *,
        timed: bool = True,
        series: SourceSeries | None = None,
        resent: bool = False,
        past: bool = False,
    ) -> None:
        """Check a column of numbers for each sensor, and keep what is good."""
        try:
            check_name("asset", asset)
        except BadInput as error:
            return self.reject(None, str(error), len(times))
        try:
            if len({check_name("sensor", sensor) for sensor in sensors}) < len(sensors):
                raise BadInput("two fields give the same sensor name")
        except BadInput as error:
            return self.reject(asset, str(error), len(times))

        values = np.ascontiguousarray(np.array(columns, float).T)
        if min(times) < EARLIEST_TIME or max(times) >= LATEST_TIME:
            good = [EARLIEST_TIME <= time < LATEST_TIME for time in times]
            reason = f"a timestamp is not {VALID_YEARS}; check its precision"
            self.reject(asset, reason, good.count(False))
            times, values = list(compress(times, good)), values[good]
        huge = np.abs(values) > MAX_MAGNITUDE
        if huge.any():
            sensor = sensors[huge.any(axis=0).argmax()]
            reason = f"{sensor!r} is beyond ±{MAX_MAGNITUDE:g}, so it counts as missing"
            self.reject(asset, reason, int(huge.sum()))
            values[huge] = np.nan
        if len(times):
            readings = Readings(sensors, np.array(times, np.int64), values)
            self.by_asset.setdefault(asset, []).append(
                Pieces(readings, timed, series, resent, past)
            )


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
