"""MQTT messages: a bare number, or JSON in the shapes that gateways send."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple

import msgspec
from pydantic_core import from_json

from tailchain.errors import BadInput
from tailchain.ingest.assembly.mapping import Mapping
from tailchain.ingest.assembly.pieces import (
    Decoded,
    SourceSeries,
    fault_in,
    measurement_names,
    sensor_name,
    series_of,
)
from tailchain.ingest.formats.mqtt.message import Message, within_limit
from tailchain.ingest.formats.mqtt.topics import names_in
from tailchain.ingest.formats.rest_json import parse_time
from tailchain.ingest.formats.series import shared
from tailchain.ingest.quality import QUALITY_KEYS, quality_key

_MAX_DEPTH = 5
_TIME_KEYS = ("timestamp", "time", "ts", "datetime")
_SWITCH = {"true": 1.0, "on": 1.0, "false": 0.0, "off": 0.0}
_STAMP: Any = datetime | int | float

_Pairs = Iterable[tuple[str, float]]
_Vouches = Callable[[object], bool]
# Times and rows, by asset, sensors, whether they are timed, series, and whether they are resent.
_Runs = defaultdict[Any, list[tuple[int, Iterable[float]]]]


@dataclass
class DecodedMessages(Decoded):
    at_qos_0: set[str] = field(default_factory=set)  # assets


class _Point(NamedTuple):
    asset: str
    time: int | None
    sensors: tuple[str, ...]
    values: Iterable[float]
    series: SourceSeries | None


def decode_messages(
    messages: Iterable[Message],
    topics: tuple[str, ...],
    mapping: Mapping,
    away_since: int | None,
    decoded: DecodedMessages,
) -> None:
    """The broker replays retained messages at every connection. They count only if their time shows
    that they were published since `away_since`, which is None at the very first connection.
    """
    runs: _Runs = defaultdict(list)
    for message in messages:
        # The subscription may be wider than the topics, or have been so.
        if (names := names_in(message.topic, topics)) is None:
            continue
        replayed = message.retained and away_since is not None
        points = _points(message, *names, mapping, Decoded() if replayed else decoded)
        for offset, (asset, time, sensors, values, series) in enumerate(points):
            if message.retained and not _was_missed(time, away_since, message.arrived):
                continue
            if not message.qos:
                decoded.at_qos_0.add(asset)
            run = runs[asset, sensors, time is not None, series, message.resent or message.retained]
            run.append((message.arrived + offset if time is None else time, values))
    _add(runs, decoded)


def _add(runs: _Runs, decoded: Decoded) -> None:
    """Sensors that came one to a message share a table, if they have the same times."""
    tables: dict[Any, tuple[list[str], list[tuple[float, ...]]]] = {}
    for (asset, sensors, timed, series, resent), run in runs.items():
        times, rows = zip(*run, strict=True)
        shares = timed and len(sensors) == 1 and not fault_in(sensors)
        key = asset, times, timed, series, resent, None if shares else sensors
        names, columns = tables.setdefault(key, ([], []))
        names += sensors
        columns += zip(*rows, strict=True)
    for (asset, times, timed, series, resent, own), (names, columns) in tables.items():
        decoded.add(
            asset, shared(tuple(names)), times, columns, timed=timed, series=series, resent=resent,
            apart=own is None,
        )  # fmt: skip


def _was_missed(time: int | None, away_since: int | None, arrived: int) -> bool:
    return time is not None and (away_since is None or away_since < time <= arrived)


def _points(
    message: Message, asset: str, sensor: str, mapping: Mapping, faults: Decoded
) -> Iterator[_Point]:
    try:
        items = _items(message.payload)
    except BadInput as error:
        items = []
        faults.reject(asset or None, f"{message.topic[:100]}: {error}")
    for item in items:
        try:
            yield _point(item, asset, sensor, mapping, faults)
        except BadInput as error:
            faults.reject(asset or None, f"{message.topic[:100]}: {error}")


def _items(payload: bytes) -> list[Any]:
    payload = within_limit(payload).removeprefix(b"\xef\xbb\xbf").strip(b" \t\r\n\0")
    if not payload:  # this clears a retained message
        return []
    try:
        parsed = from_json(payload)
    except ValueError as error:
        if payload[:1] in b"{[":
            raise BadInput(f"the payload is not valid JSON: {error}") from None
        return [payload[:100].decode(errors="replace")]
    if isinstance(parsed, dict) and isinstance(parsed.get("metrics"), list):
        parsed = parsed["metrics"]
    if not isinstance(parsed, list):
        return [parsed]
    if not all(isinstance(item, dict) for item in parsed):
        raise BadInput("an array must hold objects, one for each reading")
    return parsed


def _point(item: Any, asset: str, sensor: str, mapping: Mapping, faults: Decoded) -> _Point:
    if not isinstance(item, dict):
        value = _SWITCH.get(item.lower()) if isinstance(item, str) else None
        item = {"value": item if value is None else value}
        if _number(item["value"]) is None:
            raise BadInput(f"{item['value']!r:.60} is neither a number nor a JSON object")
    time = _take_time(item)
    if asset and len(item) == 1 and "value" in item and (n := _number(item["value"])) is not None:
        return _Point(asset, time, (sensor or "value",), (n,), None)  # It holds nothing else.
    is_telegraf = isinstance(item.get("fields"), dict) and isinstance(item.get("name"), str)
    given = item["tags"] if isinstance(item.get("tags"), dict) else item
    spare = {key: str(value) for key, value in given.items()} if given is not item else {}
    tags = {key: str(given.pop(key)) for key in (*mapping.asset, *mapping.sensor) if key in given}
    vouches = partial(faults.vouches, asset or mapping.asset_of(tags) or None, mapping=mapping)
    content = item["fields"] if is_telegraf else item.get("values", item)
    if not isinstance(content, dict):
        raise BadInput("`values` must be an object of sensors and numbers")
    qualities = [each.get(key) for each in (given, item) for key in QUALITY_KEYS]
    if content is item and "value" in item:  # The rest describes it: quality, unit and so on.
        content = {"value": item["value"]}
    values = dict(_flatten(content, "", _MAX_DEPTH, mapping, vouches))
    if content is not item:
        quality = next((each for each in qualities if each is not None), None)
        values = dict(_vouched(values.items(), quality, vouches))
    if not values:
        raise BadInput("no field is a number")

    series = None
    if is_telegraf and not sensor:
        tags = dict.fromkeys(mapping.asset[:1], asset) | tags if asset else tags
        named, sensors = measurement_names(item["name"], tags, list(values), mapping)
        series = series_of(item["name"], spare | tags, mapping)
    else:
        named, prefix = mapping.asset_of(tags), sensor or mapping.sensor_of(tags)
        sensors = tuple(sensor_name(prefix, name) for name in values)
    if not (asset or named):
        raise BadInput("neither the topic nor the payload names an asset; see `topics` in [mqtt]")
    by_sensor = dict(zip(sensors, values.values(), strict=True))
    return _Point(asset or named, time, tuple(by_sensor), by_sensor.values(), series)


def _take_time(item: dict[str, Any]) -> int | None:
    stamps = [item.pop(key) for key in list(item) if key.lower() in _TIME_KEYS]
    if not stamps or stamps[0] is None:
        return None
    if type(stamps[0]) is int:
        return parse_time(stamps[0])
    try:
        number = None if isinstance(stamps[0], int) else _number(stamps[0])
        return parse_time(msgspec.convert(stamps[0] if number is None else number, _STAMP))
    except msgspec.ValidationError:
        raise BadInput(f"timestamp {stamps[0]!r:.60} is neither RFC 3339 nor a number") from None


def _flatten(
    content: dict[str, Any], prefix: str, depth: int, mapping: Mapping, vouches: _Vouches
) -> _Pairs:
    if not depth or len(prefix) > 200:
        raise BadInput(f"objects are nested more than {_MAX_DEPTH} deep, or have very long names")
    quality = content.pop(key) if (key := quality_key(content, mapping.quality)) else None
    pairs: list[tuple[str, float]] = []
    for key, value in content.items():
        if isinstance(value, dict):
            pairs += _flatten(value, sensor_name(prefix, key), depth - 1, mapping, vouches)
        elif (prefix or key != "id") and (number := _number(value)) is not None:
            pairs.append((sensor_name(prefix, key), number))
    return _vouched(pairs, quality, vouches)


def _vouched(pairs: _Pairs, quality: Any, vouches: _Vouches) -> _Pairs:
    """The quality is one for all the sensors, or an object with one for each."""
    if isinstance(quality, dict):
        return [(name, v if vouches(quality.get(name)) else math.nan) for name, v in pairs]
    return pairs if quality is None or vouches(quality) else [(name, math.nan) for name, _ in pairs]


def _number(value: Any) -> float | None:
    """NaN for null, and None for what is no sensor's value."""
    try:
        return math.nan if value is None else float(value)
    except OverflowError:
        return math.inf
    except TypeError, ValueError:
        return None
