"""Sparkplug B's protobuf payload."""

import math
import zlib
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any, NamedTuple

from google.protobuf.message import DecodeError

from tailchain.errors import BadInput
from tailchain.ingest.formats.mqtt.message import MAX_PAYLOAD_BYTES, within_limit
from tailchain.ingest.formats.protobuf import message_class, text

_SIGNED_BITS = {1: 8, 2: 16, 3: 32, 4: 64}  # by data type; each is sent as its two's complement
_BOOLEAN = 11  # the last of the data types that are numbers
_VALUE_FIELDS = ("double", "float", "int", "long", "boolean")
_COMPRESSED = b"SPBV1.0_COMPRESSED"  # not in the specification, but Eclipse Tahu's way
_MAX_NAME_LENGTH = 1000


class Metric(NamedTuple):
    name: str  # empty where only the alias is sent
    alias: int | None
    member: str  # such as "/flow", where the alias is that of a template with no name
    data_type: int  # 0 where only the birth gives it
    time: int | None
    sent: float | None  # NaN for null or bad quality, and None for no number
    historical: bool


class Payload(NamedTuple):
    time: int | None
    sequence: int | None
    metrics: list[Metric]


def parse_payload(payload: bytes) -> Payload:
    try:
        message = payload_class().FromString(within_limit(payload))
        if message.uuid == _COMPRESSED:
            stream = zlib.decompressobj(zlib.MAX_WBITS | 32)  # either zlib's header or gzip's
            unpacked = stream.decompress(message.body, MAX_PAYLOAD_BYTES + 1)
            message = payload_class().FromString(within_limit(unpacked))
    except (DecodeError, zlib.error) as error:
        raise BadInput(f"the payload is not Sparkplug B: {error}") from None
    sequence = message.seq if message.HasField("seq") else None
    metrics = list(_flatten(message.metrics, None))
    return Payload(message.timestamp * 1000 or None, sequence, metrics)


def is_number(data_type: int) -> bool:
    return 0 < data_type <= _BOOLEAN


def as_number(sent: float, data_type: int) -> float:
    if isinstance(sent, int) and (bits := _SIGNED_BITS.get(data_type)):
        half = 1 << bits - 1
        return float((sent + half) % (2 * half) - half)
    return float(sent)


def rebirth_request(now: int) -> bytes:
    metric = {"name": b"Node Control/Rebirth", "datatype": _BOOLEAN, "boolean": True}
    time = {"timestamp": now // 1000}
    return bytes(payload_class()(metrics=[metric | time], **time).SerializeToString())


def _flatten(metrics: Iterable[Any], template: Metric | None) -> Iterator[Metric]:
    """A template's members, as in Ignition's user-defined types, count as a folder of metrics."""
    for each in metrics:
        name, member = text(each.name), ""
        alias = each.alias if each.HasField("alias") else None
        time, historical = each.timestamp * 1000 or None, each.is_historical
        if template:
            time, historical = time or template.time, historical or template.historical
            if name and template.name:
                name = f"{template.name}/{name}"
            elif name:
                name, alias, member = "", template.alias, f"{template.member}/{name}"
        if len(name) + len(member) > _MAX_NAME_LENGTH:
            raise BadInput(f"a metric's name is over {_MAX_NAME_LENGTH:,} characters long")
        yield (metric := Metric(name, alias, member, each.datatype, time, _sent(each), historical))
        if each.HasField("template") and not each.template.is_definition:
            yield from _flatten(each.template.metrics, metric)


def _sent(metric: Any) -> float | None:
    properties = dict(zip(metric.properties.keys, metric.properties.values, strict=False))
    quality = properties.get(b"Quality")
    # The specification's good is 192. Ignition has more kinds of good just above it.
    if metric.is_null or (quality is not None and not 192 <= (quality.int or quality.long) <= 255):
        return math.nan
    return next((getattr(metric, each) for each in _VALUE_FIELDS if metric.HasField(each)), None)


@cache
def payload_class() -> Any:
    messages = {
        "Payload": {
            "timestamp": (1, "optional uint64"),
            "metrics": (2, "repeated Metric"),
            "seq": (3, "optional uint64"),
            "uuid": (4, "optional bytes"),
            "body": (5, "optional bytes"),
        },
        "Metric": {
            "name": (1, "optional bytes"),
            "alias": (2, "optional uint64"),
            "timestamp": (3, "optional uint64"),
            "datatype": (4, "optional uint32"),
            "is_historical": (5, "optional bool"),
            "is_null": (7, "optional bool"),
            "properties": (9, "optional Properties"),
            "int": (10, "optional uint32"),
            "long": (11, "optional uint64"),
            "float": (12, "optional float"),
            "double": (13, "optional double"),
            "boolean": (14, "optional bool"),
            "template": (18, "optional Template"),
        },
        "Properties": {"keys": (1, "repeated bytes"), "values": (2, "repeated Property")},
        "Property": {"int": (3, "optional uint32"), "long": (4, "optional uint64")},
        "Template": {"metrics": (2, "repeated Metric"), "is_definition": (5, "optional bool")},
    }
    return message_class("Payload", messages)
