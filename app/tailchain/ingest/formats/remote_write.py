"""Prometheus remote write 1.0 and 2.0, packed with snappy or, as vmagent prefers, zstd."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import cramjam
import numpy as np
from google.protobuf.message import DecodeError

from tailchain.errors import BadInput, TooLarge
from tailchain.ingest.assembly.mapping import Mapping
from tailchain.ingest.assembly.pieces import MAX_PIECES, Decoded, sensor_name
from tailchain.ingest.formats.protobuf import message_class, text

VERSION_1, VERSION_2 = "prometheus.WriteRequest", "io.prometheus.write.v2.Request"

# Parsed, an empty series takes some thirty times its two bytes, so this is below the body limit.
MAX_UNPACKED_BYTES = 8 << 20
_MAX_LABELS = 100
_MAX_LABEL_BYTES = 1000  # of a symbol, which any number of series may share

# These describe the monitoring, not a machine, yet carry its labels. Ours would feed back.
_PLUMBING = re.compile(r"up|ALERTS(_FOR_STATE)?|(scrape|tailchain|go|promhttp|python)_.*")
_PROCESS = re.compile(r"process_((cpu|start_time)_seconds|.*_memory_.*bytes|.*_fds|network_.*).*")

_Labels = tuple[tuple[bytes, bytes], ...]


@dataclass
class Written(Decoded):
    samples: int = 0  # in the request, whatever became of them
    histograms: int = 0


def decode_remote_write(
    body: bytes, mapping: Mapping, version: str = VERSION_1, encoding: str = "snappy"
) -> Written:
    try:
        request = write_request(version).FromString(_unpack(body, encoding))
    except (cramjam.DecompressionError, DecodeError) as error:
        raise BadInput(f"the body is not a {encoding}-compressed {version}: {error}") from None
    every, decoded = request.timeseries, Written()
    if len(every) > MAX_PIECES or sum(len(series.samples) for series in every) > MAX_PIECES:
        raise TooLarge(f"a request holds at most {MAX_PIECES:,} samples")
    symbols = [each[:_MAX_LABEL_BYTES] for each in request.symbols] if version == VERSION_2 else []

    # Prometheus repeats a series' labels for each of its samples.
    samples: dict[_Labels, list[Any]] = {}
    for series in every:
        decoded.histograms += len(series.histograms)
        if series.samples:
            decoded.samples += len(series.samples)
            key = (
                _referred(series.references[: 2 * _MAX_LABELS], symbols)
                if version == VERSION_2
                else tuple((label.name, label.value) for label in series.labels[:_MAX_LABELS])
            )
            samples.setdefault(key, []).extend(series.samples)
    if decoded.histograms:
        decoded.reject(None, "a native histogram is not a sensor's value", decoded.histograms)
    for key, found in samples.items():
        _add(decoded, {text(name): text(value) for name, value in key}, found, mapping)
    return decoded


def _unpack(body: bytes, encoding: str) -> bytes:
    too_large = TooLarge(f"the body unpacks to more than {MAX_UNPACKED_BYTES:,} bytes")
    if encoding == "snappy":
        if cramjam.snappy.decompress_raw_len(body) > MAX_UNPACKED_BYTES:
            raise too_large
        return bytes(cramjam.snappy.decompress_raw(body))
    # A zstd frame need not state its size, so it is unpacked into no more room than is allowed.
    room = np.empty(MAX_UNPACKED_BYTES, np.uint8)
    try:
        return room[: cramjam.zstd.decompress_into(body, room.data)].tobytes()
    except cramjam.DecompressionError as error:
        if "failed to write whole buffer" in str(error):
            raise too_large from None
        raise


def _referred(references: Sequence[int], symbols: list[bytes]) -> _Labels:
    try:
        texts = [symbols[at] for at in references]
        return tuple(zip(texts[::2], texts[1::2], strict=True))
    except (IndexError, ValueError):
        raise BadInput("a series' labels are not pairs from the request's symbols") from None


def _add(decoded: Decoded, labels: dict[str, str], found: list[Any], mapping: Mapping) -> None:
    metric = labels.get("__name__", "")
    if _PLUMBING.fullmatch(metric) or _PROCESS.fullmatch(metric):
        return
    asset = mapping.asset_of(labels) or labels.get("instance", metric)
    # The marker for a series that has ended is a NaN, so it ends the sensor's hold.
    times, values = [s.timestamp * 1000 for s in found], [s.value for s in found]
    if mapping.counters.fullmatch(metric):
        reason = (
            f"{metric[:100]!r} is a counter that [mapping] counters refuses; send a rate or a mean"
        )
        decoded.reject(asset, reason, len(times))
    else:
        decoded.add(asset, (_sensor(metric, labels, mapping),), times, [values])


def _sensor(metric: str, labels: dict[str, str], mapping: Mapping) -> str:
    if prefix := mapping.sensor_of(labels):
        return prefix if "__name__" in mapping.sensor else sensor_name(prefix, metric)
    spent = {"__name__", "job", "instance", *mapping.asset}
    rest = ",".join(f"{name}={labels[name]}" for name in sorted(labels) if name not in spent)
    return f"{metric}{{{rest}}}" if rest else metric


@cache
def write_request(version: str = VERSION_1) -> Any:
    if version == VERSION_2:
        request = {"symbols": (4, "repeated bytes"), "timeseries": (5, "repeated Series")}
        series = {"references": (1, "repeated uint32"), "histograms": (3, "repeated bytes")}
    else:
        request = {"timeseries": (1, "repeated Series")}
        series = {"labels": (1, "repeated Label"), "histograms": (4, "repeated bytes")}
    messages = {
        "Request": request,
        "Series": series | {"samples": (2, "repeated Sample")},
        "Label": {"name": (1, "optional bytes"), "value": (2, "optional bytes")},
        "Sample": {"value": (1, "optional double"), "timestamp": (2, "optional int64")},
    }
    return message_class("Request", messages)
