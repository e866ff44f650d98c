"""The JSON of the REST routes: one reading, or an array of them."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from itertools import chain
from typing import Annotated, Any

import msgspec
import numpy as np
from pydantic_core import from_json

from tailchain.detection.arrays import Floats, Ints
from tailchain.errors import BadInput, TooLarge
from tailchain.limits import (
    EARLIEST_TIME,
    LATEST_TIME,
    MAX_NAME_LENGTH,
    MAX_VALUES,
    VALID_YEARS,
    check_name,
)
from tailchain.monitor.identity import ALWAYS_NEW, identify, identify_text
from tailchain.monitor.readings import MAX_MAGNITUDE, MAX_SENSORS, Readings, from_datetime

_Number = Annotated[float, msgspec.Meta(ge=-MAX_MAGNITUDE, le=MAX_MAGNITUDE)]
_Values = dict[str, _Number | bool | None]


class _Reading(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    values: Annotated[_Values, msgspec.Meta(min_length=1, max_length=MAX_SENSORS)]
    timestamp: datetime | int | float | None = None
    id: Annotated[str, msgspec.Meta(min_length=1, max_length=MAX_NAME_LENGTH)] | int | None = None


_decode_clean = msgspec.json.Decoder(_Reading | list[_Reading]).decode


@dataclass(slots=True)
class Batch:
    readings: Readings  # the good rows
    identities: Ints
    errors: dict[int, str]  # the bad ones, by position in the request
    single: bool


def decode_batch(body: bytes, now: int, most_rows: int) -> Batch:
    """Raises `BadInput` only if the body as a whole is unusable."""
    if len(body) > MAX_VALUES:
        _check_values(body.count(b",") - 3 * most_rows)
    try:
        parsed = _decode_clean(body)
    except ValueError, RecursionError:
        parsed = _parse_loosely(body)
    single = not isinstance(parsed, list)
    rows: list[Any] = parsed if isinstance(parsed, list) else [parsed]
    _check_rows(len(rows), most_rows)
    good: list[_Reading] = []
    times, errors = [], {}
    layouts: dict[tuple[str, ...], None] = {}
    layout: tuple[str, ...] = ()
    for position, row in enumerate(rows):
        try:
            reading = row if type(row) is _Reading else _convert(row)
            time = now if reading.timestamp is None else parse_time(reading.timestamp)
            if (names := tuple(reading.values)) != layout:
                _check_sensors(names)
                layout, layouts[names] = names, None
            times.append(time)
            good.append(reading)
        except BadInput as error:
            errors[position] = str(error)
    sensors, values = _table(good, list(layouts))
    readings = Readings(sensors, np.array(times, np.int64), values)
    identities = identify(readings)
    for row, reading in enumerate(good):
        if reading.id is not None:
            identities[row] = identify_text(str(reading.id))
        elif reading.timestamp is None:
            identities[row] = ALWAYS_NEW
    return Batch(readings, identities, errors, single)


def _check_values(values: int) -> None:
    if values > MAX_VALUES:
        raise TooLarge(f"a request holds at most {MAX_VALUES:,} values")


def _check_rows(rows: int, most_rows: int) -> None:
    if rows > most_rows:
        raise TooLarge(f"a request holds at most {most_rows:,} readings, not {rows:,}")


def _parse_loosely(body: bytes) -> Any:
    """Admits the NaN and Infinity that some encoders write, so that only their rows are lost."""
    _check_values(body.count(b"[") + body.count(b"{"))
    try:
        return from_json(body.removeprefix(b"\xef\xbb\xbf"))
    except ValueError as error:
        raise BadInput(f"the body is not valid JSON: {error}") from None


def _convert(row: Any) -> _Reading:
    if not isinstance(row, dict) or not isinstance(row.get("values"), dict):
        raise BadInput('values: a reading is an object such as {"values": {"pressure": 2.7}}')
    for sensor, value in row["values"].items():
        if value is not None and not (
            isinstance(value, int | float) and abs(value) <= MAX_MAGNITUDE
        ):
            raise BadInput(
                f"values.{sensor[:60]}: {repr(value)[:40]} is not a number within "
                f"±{MAX_MAGNITUDE:g}; send null for a missing value"
            )
    if not 0 < len(row["values"]) <= MAX_SENSORS:
        raise BadInput(
            f"values: a reading has 1 to {MAX_SENSORS} sensors, not {len(row['values'])}"
        )
    try:
        return msgspec.convert(row, _Reading)
    except msgspec.ValidationError as error:
        cause, _, field = str(error).partition(" - at `$.")
        raise BadInput(f"{field.rstrip('`')}: " * bool(field) + cause[:200]) from None


@lru_cache(maxsize=256)
def _check_sensors(sensors: tuple[str, ...]) -> None:
    for sensor in sensors:
        check_name("sensor", sensor)


def parse_time(stamp: datetime | float) -> int:
    time: float
    if isinstance(stamp, datetime):
        time = from_datetime(stamp if stamp.tzinfo else stamp.replace(tzinfo=UTC))
    elif abs(stamp) >= 1e17:  # any date since 1974 shows its unit by its size
        time = stamp // 1000
    else:
        time = stamp * (1 if abs(stamp) >= 1e14 else 1000 if abs(stamp) >= 1e11 else 10**6)
    if not EARLIEST_TIME <= time < LATEST_TIME:
        raise BadInput(f"timestamp: {str(stamp)[:40]} is not {VALID_YEARS}")
    return round(time)


def _table(rows: list[_Reading], layouts: list[tuple[str, ...]]) -> tuple[tuple[str, ...], Floats]:
    cells: Iterable[Iterable[float | None]]
    if len(layouts) == 1:
        sensors, cells = layouts[0], [row.values.values() for row in rows]
    else:
        sensors = tuple(dict.fromkeys(chain.from_iterable(layouts)))
        cells = (map(row.values.get, sensors) for row in rows)
    if len(sensors) > MAX_SENSORS:
        raise BadInput(f"an asset has at most {MAX_SENSORS} sensors, not {len(sensors)}")
    if len(rows) * len(sensors) > MAX_VALUES:
        raise TooLarge(f"a request holds at most {MAX_VALUES:,} values, absent ones included")
    values = np.fromiter(chain.from_iterable(cells), np.float64, len(rows) * len(sensors))
    return sensors, values.reshape(len(rows), len(sensors))
