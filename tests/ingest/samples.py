"""Shared by the tests of live sources."""

import os
import shutil
import struct
from functools import cache

import cramjam
import numpy as np
import pytest

from tailchain.ingest.formats.protobuf import message_class
from tailchain.monitor.readings import MAX_MAGNITUDE
from tests.service import eventually

TOKEN = "a-token-for-tests"


def program(name):
    path = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")
    return path or pytest.skip(f"{name} is not installed")


def recent(service, asset, count):
    """The asset's readings and results, once there are `count` of them."""
    path = f"/v1/assets/{asset}"
    eventually(lambda: service.http.get(path).json().get("readings_total", 0) >= count)
    assert service.status(asset)["readings_total"] == count
    return service.http.get(f"{path}/recent").json()


@cache
def write_request():
    """Remote write 1.0, as the protobuf library writes and reads it."""
    messages = {
        "Request": {"timeseries": (1, "repeated Series")},
        "Series": {"labels": (1, "repeated Label"), "samples": (2, "repeated Sample")},
        "Label": {"name": (1, "optional bytes"), "value": (2, "optional bytes")},
        "Sample": {"value": (1, "optional double"), "timestamp": (2, "optional int64")},
    }
    return message_class("Request", messages)


def version_2(symbols, *series):
    """A small remote write 2.0 body, spelt byte by byte from the specification's field numbers."""

    def sized(number, content):
        return bytes([number << 3 | 2, len(content)]) + content

    message = b"".join(sized(4, symbol.encode()) for symbol in symbols)
    for references, value, time in series:
        sample = b"\x09" + struct.pack("<d", value) + bytes([0x10, time])
        message += sized(5, sized(1, bytes(references)) + sized(2, sample))
    return bytes(cramjam.snappy.compress_raw(message))


def flat(decoded):
    """Every value as (asset, sensor, time, value), with None for missing."""
    return sorted(
        (asset, sensor, int(time), None if np.isnan(value) else float(value))
        for asset, batches in decoded.by_asset.items()
        for batch in batches
        for time, row in zip(batch.readings.times, batch.readings.values, strict=True)
        for sensor, value in zip(batch.readings.sensors, row, strict=True)
    )


def assert_sound(decoded):
    for asset, batches in decoded.by_asset.items():
        for batch in batches:
            readings = batch.readings
            assert all(name and name.isprintable() for name in (asset, *readings.sensors))
            assert readings.values.shape == (len(readings), len(set(readings.sensors)))
            assert not (np.abs(readings.values) > MAX_MAGNITUDE).any()
    assert all(reason.encode() for reasons in decoded.reasons.values() for reason in reasons)
