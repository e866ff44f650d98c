"""MQTT messages: a bare number, or JSON in the shapes that gateways send."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any, NamedTuple

import msgspec
from pydantic_core import from_json

from tailchain.errors import BadInput
from tailchain.ingest.assembly.mapping import Mapping
from tailchain.ingest.assembly.pieces import Decoded, measurement_names, sensor_name
from tailchain.ingest.formats.rest_json import parse_time

MAX_PAYLOAD_BYTES = 1 << 20
_MAX_DEPTH = 5
_TIME_KEYS = ("timestamp", "time", "ts", "datetime")
_SWITCH = {"true": 1.0, "on": 1.0, "false": 0.0, "off": 0.0}


class Message(NamedTuple):
    topic: str
    payload: bytes
    retained: bool
    arrived: int


class _Point(NamedTuple):
    asset: str
    time: int | None
    values: dict[str, float]


def topic_filter(pattern: str) -> str:
    return pattern.replace("{asset}", "+").replace("{sensor}", "+")


def decode_messages(
    messages: Iterable[Message], topics: tuple[str, ...], mapping: Mapping
) -> Decoded:
    decoded = Decoded()
    runs: defaultdict[Any, list[tuple[int, Iterable[float]]]] = defaultdict(list)
    for message in messages:
        asset, sensor = _names_in(message.topic, topics)
        try:
            items = _items(message.payload)
        except BadInput as error:
            items = []
            decoded.reject(asset or None, f"{message.topic[:100]}: {error}")
        for offset, item in enumerate(items):
            try:
                point = _point(item, asset, sensor, mapping)
            except BadInput as error:
                decoded.reject(asset or None, f"{message.topic[:100]}: {error}")
                continue
            # A retained message with no time could be of any age, and comes on every connection.
            if point.time is not None or not message.retained:
                time = message.arrived + offset if point.time is None else point.time
                run = runs[point.asset, tuple(point.values), point.time is not None]
                run.append((time, point.values.values()))
    for (asset, sensors, timed), run in runs.items():
        times, rows = zip(*run, strict=True)
        decoded.add(asset, sensors, times, list(zip(*rows, strict=True)), timed=timed)
    return decoded


def _names_in(topic: str, patterns: tuple[str, ...]) -> tuple[str, str]:
    """The asset and the sensor, by the first pattern that fits. Either may be empty."""
    levels = topic.split("/")
    for pattern in patterns:
        wanted = pattern.removesuffix("#").removesuffix("/").split("/") if pattern != "#" else []
        pairs = list(zip(wanted, levels, strict=False))
        long_enough = (
            len(levels) >= len(wanted) if pattern[-1] == "#" else len(levels) == len(wanted)
        )
        if long_enough and all(topic_filter(want) in ("+", level) for want, level in pairs):
            asset = "/".join(level for want, level in pairs if want == "{asset}")
            return asset, ".".join(level for want, level in pairs if want == "{sensor}")
    return "", ""


def _items(payload: bytes) -> list[Any]:
    if len(payload) > MAX_PAYLOAD_BYTES:
        raise BadInput(f"the payload is larger than {MAX_PAYLOAD_BYTES:,} bytes")
    payload = payload.removeprefix(b"\xef\xbb\xbf").strip(b" \t\r\n\0")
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


def _point(item: Any, asset: str, sensor: str, mapping: Mapping) -> _Point:
    if not isinstance(item, dict):
        value = _SWITCH.get(item.lower()) if isinstance(item, str) else None
        item = {"value": item if value is None else value}
        if _number(item["value"]) is None:
            raise BadInput(f"{item['value']!r:.60} is neither a number nor a JSON object")
    time = _take_time(item)
    is_telegraf = isinstance(item.get("fields"), dict) and isinstance(item.get("name"), str)
    given = item["tags"] if isinstance(item.get("tags"), dict) else item
    tags = {key: str(given.pop(key)) for key in (*mapping.asset, *mapping.sensor) if key in given}
    content = item["fields"] if is_telegraf else item.get("values", item)
    if not isinstance(content, dict):
        raise BadInput("`values` must be an object of sensors and numbers")
    if "value" in content and content is item:  # the rest describes it: quality, unit and so on
        is_bad = str(item.get("quality", "")).lower().startswith(("bad", "uncertain", "false"))
        content = {"value": None if is_bad else item["value"]}
    values = dict(_flatten(content, "", _MAX_DEPTH))
    if not values:
        raise BadInput("no field is a number")

    if is_telegraf and not sensor:
        tags = dict.fromkeys(mapping.asset[:1], asset) | tags if asset else tags
        named, sensors = measurement_names(item["name"], tags, list(values), mapping)
    else:
        named, prefix = mapping.asset_of(tags), sensor or mapping.sensor_of(tags)
        sensors = tuple(sensor_name(prefix, name) for name in values)
    if not (asset or named):
        raise BadInput("neither the topic nor the payload names an asset; see `topics` in [mqtt]")
    return _Point(asset or named, time, dict(zip(sensors, values.values(), strict=True)))


def _take_time(item: dict[str, Any]) -> int | None:
    stamps = [item.pop(key) for key in list(item) if key.lower() in _TIME_KEYS]
    if not stamps or stamps[0] is None:
        return None
    try:
        number = None if isinstance(stamps[0], int) else _number(stamps[0])
        kind: Any = datetime | int | float
        return parse_time(msgspec.convert(stamps[0] if number is None else number, kind))
    except msgspec.ValidationError:
        raise BadInput(f"timestamp {stamps[0]!r:.60} is neither RFC 3339 nor a number") from None


def _flatten(content: dict[str, Any], prefix: str, depth: int) -> Iterator[tuple[str, float]]:
    if not depth or len(prefix) > 200:
        raise BadInput(f"objects are nested more than {_MAX_DEPTH} deep, or have very long names")
    for key, value in content.items():
        if isinstance(value, dict):
            yield from _flatten(value, sensor_name(prefix, key), depth - 1)
        elif (prefix or key != "id") and (number := _number(value)) is not None:
            yield sensor_name(prefix, key), number


def _number(value: Any) -> float | None:
    """NaN for null, and None for what is no sensor's value."""
    try:
        return math.nan if value is None else float(value)
    except OverflowError:
        return math.inf
    except (TypeError, ValueError):
        return None
