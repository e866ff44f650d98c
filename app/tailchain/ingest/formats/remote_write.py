"""Prometheus remote write 1.0."""

import re
from functools import cache
from typing import Any

import cramjam
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

from tailchain.errors import BadInput, TooLarge
from tailchain.ingest.assembly.mapping import Mapping
from tailchain.ingest.assembly.pieces import MAX_PIECES, Decoded, sensor_name

# Parsed, an empty series takes some thirty times its two bytes, so this is below the body limit.
MAX_UNPACKED_BYTES = 8 << 20

# These describe the monitoring, not a machine, yet carry its labels. Ours would feed back.
_PLUMBING = re.compile(r"up|ALERTS(_FOR_STATE)?|(scrape|tailchain|go|promhttp|python)_.*")
_PROCESS = re.compile(r"process_((cpu|start_time)_seconds|.*_memory_.*bytes|.*_fds|network_.*).*")


def decode_remote_write(body: bytes, mapping: Mapping) -> Decoded:
    try:
        if cramjam.snappy.decompress_raw_len(body) > MAX_UNPACKED_BYTES:
            raise TooLarge(f"the body unpacks to more than {MAX_UNPACKED_BYTES:,} bytes")
        request = write_request().FromString(bytes(cramjam.snappy.decompress_raw(body)))
    except (cramjam.DecompressionError, DecodeError) as error:
        raise BadInput(f"the body is not a snappy-compressed WriteRequest: {error}") from None
    every = request.timeseries
    if len(every) > MAX_PIECES or sum(len(series.samples) for series in every) > MAX_PIECES:
        raise TooLarge(f"a request holds at most {MAX_PIECES:,} samples")

    # Prometheus repeats a series' labels for each of its samples.
    samples: dict[tuple[tuple[str, str], ...], list[Any]] = {}
    for series in every:
        if series.samples:
            key = tuple((label.name, label.value) for label in series.labels[:100])
            samples.setdefault(key, []).extend(series.samples)

    decoded = Decoded()
    for key, found in samples.items():
        labels = dict(key)
        metric = labels.get("__name__", "")
        if _PLUMBING.fullmatch(metric) or _PROCESS.fullmatch(metric):
            continue
        asset = mapping.asset_of(labels) or labels.get("instance", metric)
        if mapping.counters.fullmatch(metric):
            reason = f"{metric[:100]!r} is a counter; send its rate, from a recording rule"
            decoded.reject(asset, reason, len(found))
            continue
        # The marker for a series that has ended is a NaN, so it ends the sensor's hold.
        times, values = [s.timestamp * 1000 for s in found], [s.value for s in found]
        decoded.add(asset, (_sensor(metric, labels, mapping),), times, [values])
    return decoded


def _sensor(metric: str, labels: dict[str, str], mapping: Mapping) -> str:
    if prefix := mapping.sensor_of(labels):
        return prefix if "__name__" in mapping.sensor else sensor_name(prefix, metric)
    spent = {"__name__", "job", "instance", *mapping.asset}
    rest = ",".join(f"{name}={labels[name]}" for name in sorted(labels) if name not in spent)
    return f"{metric}{{{rest}}}" if rest else metric


@cache
def write_request() -> Any:
    """The message class, with only the fields that are read."""
    field = descriptor_pb2.FieldDescriptorProto
    messages: dict[str, dict[str, Any]] = {
        "Label": {"name": field.TYPE_STRING, "value": field.TYPE_STRING},
        "Sample": {"value": field.TYPE_DOUBLE, "timestamp": field.TYPE_INT64},
        "TimeSeries": {"labels": "Label", "samples": "Sample"},
        "WriteRequest": {"timeseries": "TimeSeries"},
    }
    file = descriptor_pb2.FileDescriptorProto(name="remote_write.proto", syntax="proto3")
    for message, fields in messages.items():
        add = file.message_type.add(name=message).field.add
        for number, (name, kind) in enumerate(fields.items(), 1):
            if isinstance(kind, str):
                add(name=name, number=number, type_name=kind, label=field.LABEL_REPEATED)
            else:
                add(name=name, number=number, type=kind, label=field.LABEL_OPTIONAL)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("WriteRequest"))
