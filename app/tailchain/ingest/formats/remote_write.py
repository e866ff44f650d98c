"""Prometheus remote write 1.0 and 2.0, packed with snappy or, as vmagent prefers, zstd."""

import re
import sys
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import cramjam
import numpy as np

from tailchain.detection.arrays import Bools, Ints, kernel
from tailchain.errors import BadInput, TooLarge
from tailchain.ingest.assembly.mapping import Mapping
from tailchain.ingest.assembly.pieces import Decoded, fault_in, in_microseconds, sensor_name
from tailchain.ingest.formats.remote_scanner import SEPARATOR, Samples, scan
from tailchain.ingest.formats.series import Namer, shared

VERSION_1, VERSION_2 = "prometheus.WriteRequest", "io.prometheus.write.v2.Request"

MAX_UNPACKED_BYTES = 8 << 20

# These describe the monitoring, not a machine, yet carry its labels. Ours would feed back.
_PLUMBING = re.compile(r"up|ALERTS(_FOR_STATE)?|(scrape|tailchain|go|promhttp|python)_.*")
_PROCESS = re.compile(r"process_((cpu|start_time)_seconds|.*_memory_.*bytes|.*_fds|network_.*).*")


class _Names(NamedTuple):
    asset: str
    sensor: str | None  # None for what is no sensor
    refusal: str = ""


@dataclass
class Written(Decoded):
    samples: int = 0  # in the request, whatever became of them
    histograms: int = 0


def decode_remote_write(
    body: bytes, mapping: Mapping, version: str = VERSION_1, encoding: str = "snappy"
) -> Written:
    try:
        samples = scan(_unpack(body, encoding), version == VERSION_2)
    except (cramjam.DecompressionError, ValueError) as error:
        raise BadInput(f"the body is not a {encoding}-compressed {version}: {error}") from None
    decoded = Written(samples=len(samples.stamps), histograms=samples.histograms)
    if decoded.histograms:
        decoded.reject(None, "a native histogram is not a sensor's value", decoded.histograms)
    if samples.keys:
        _add(decoded, samples, mapping)
    return decoded


def _add(decoded: Decoded, samples: Samples, mapping: Mapping) -> None:
    """An asset's series that have the same times, as those of one scrape do, share a table.

    The marker for a series that has ended is a NaN, so it ends the sensor's hold.
    """
    assets, sensors, refusals = zip(*map(_namer(mapping).__getitem__, samples.keys), strict=True)
    counts = np.bincount(samples.key_numbers)
    if any(refusals):
        for asset, refusal, count in zip(assets, refusals, counts.tolist(), strict=True):
            if refusal:
                decoded.reject(asset, refusal, count)
    numbers = {asset: number for number, asset in enumerate(dict.fromkeys(assets))}
    owners = np.array([numbers[asset] for asset in assets])
    owners[np.array([sensor is None for sensor in sensors])] = len(numbers)  # which sorts last
    order = np.argsort(owners, kind="stable")
    by_series = np.argsort(np.argsort(order)[samples.key_numbers], kind="stable")
    times, values = in_microseconds(samples.stamps[by_series], 10**6), samples.values[by_series]
    order = order[owners[order] < len(numbers)]
    starts, listed = np.append(0, counts[order].cumsum()), order.tolist()
    firsts = np.flatnonzero(_start_tables(owners[order], starts, times)).tolist()
    named, edges = [sensors[series] for series in listed], starts.tolist()
    for table in pairwise([*firsts, len(listed)]):
        sound = not fault_in(tuple(named[slice(*table)]))
        for first, end in [table] if sound else pairwise(range(table[0], table[1] + 1)):
            columns = values[edges[first] : edges[end]].reshape(end - first, -1)
            decoded.add_table(
                assets[listed[first]], shared(tuple(named[first:end])),
                times[edges[first] : edges[first + 1]], columns.T.copy(), apart=True,
            )  # fmt: skip


@kernel
def _start_tables(owners: Ints, starts: Ints, times: Ints) -> Bools:
    """Whether each series differs from the one before in its asset or its times."""
    differs = np.empty(len(owners), np.bool_)
    for series in range(len(owners)):
        start, count = starts[series], starts[series + 1] - starts[series]
        same = series > 0 and owners[series] == owners[series - 1]
        same = same and count == start - starts[series - 1]
        for at in range(start, start + count * same):
            same &= times[at] == times[at - count]
        differs[series] = not same
    return differs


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


@lru_cache(maxsize=2)
def _namer(mapping: Mapping) -> Namer[_Names]:
    return Namer(_names_of, mapping)


def _names_of(key: bytes, mapping: Mapping) -> _Names:
    parts = [part.decode(errors="replace") for part in key.split(bytes([SEPARATOR]))[:-1]]
    labels = dict(zip(parts[::2], parts[1::2], strict=True))
    metric = labels.get("__name__", "")
    asset = sys.intern(mapping.asset_of(labels) or labels.get("instance", metric))
    if _PLUMBING.fullmatch(metric) or _PROCESS.fullmatch(metric):
        return _Names(asset, None)
    if mapping.counters.fullmatch(metric):
        reason = (
            f"{metric[:100]!r} is a counter that [mapping] counters refuses; send a rate or a mean"
        )
        return _Names(asset, None, reason)
    return _Names(asset, sys.intern(_sensor(metric, labels, mapping)))


def _sensor(metric: str, labels: dict[str, str], mapping: Mapping) -> str:
    if prefix := mapping.sensor_of(labels):
        return prefix if "__name__" in mapping.sensor else sensor_name(prefix, metric)
    spent = {"__name__", "job", "instance", *mapping.asset}
    rest = ",".join(f"{name}={labels[name]}" for name in sorted(labels) if name not in spent)
    return f"{metric}{{{rest}}}" if rest else metric
