"""InfluxDB line protocol."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import msgspec
import numpy as np
from line_protocol_parser import LineFormatError, parse_line

from tailchain.errors import BadInput, TooLarge
from tailchain.ingest.assembly.mapping import Mapping
from tailchain.ingest.assembly.pieces import (
    MAX_PIECES,
    TELL_APART,
    Decoded,
    measurement_names,
    series_of,
)
from tailchain.ingest.formats.uniform import FEWEST_RECORDS, read_uniform
from tailchain.ingest.quality import QUALITY_KEYS, quality_key
from tailchain.limits import MAX_VALUES
from tailchain.monitor.readings import SECOND

MAX_LINE_BYTES = 256 << 10
MAX_TAGS = 256  # the parser's time grows with their square
_NOT_PUNCTUATION = bytes(set(range(256)) - set(b' ,=\n"\\#\t\r\0'))
# As far as the first newline outside a string field.
_WITH_STRINGS = re.compile(rb'(?:[^\n=\\]++|\\.|="(?:[^"\\]++|\\[\s\S])*+"|=)*+')
_FLOATS = msgspec.json.Decoder(list[float]).decode
_INTEGERS = msgspec.json.Decoder(list[int]).decode
_NANOSECONDS = {
    **dict.fromkeys(["n", "ns"], 1),
    **dict.fromkeys(["u", "us", "µ"], 10**3),
    **{"ms": 10**6, "s": 10**9, "m": 60 * 10**9, "h": 3600 * 10**9},
}
# Seconds or milliseconds taken for nanoseconds all fall in the first hour of 1970.
_EARLIEST = 86400 * SECOND


@dataclass(slots=True)
class _Series:
    """The lines that share a measurement, tags and field names."""

    first_line: int
    times: list[int] = field(default_factory=list)
    values: list[Any] = field(default_factory=list)  # row after row
    qualities: dict[int, Any] = field(default_factory=dict)  # by row


def decode_lines(body: bytes, precision: str, mapping: Mapping, now: int) -> Decoded:
    if precision not in _NANOSECONDS:
        raise BadInput(f"precision must be ns, us, ms, s, m or h, not {precision[:20]!r}")
    if len(body) > MAX_PIECES:
        text = np.frombuffer(body, np.uint8)  # which counts far faster than `bytes.count`
        _check_count(*(int(np.count_nonzero(text == byte)) for byte in b"\n="))
    if uniform := _decode_uniform(body, _NANOSECONDS[precision], mapping):
        return uniform
    decoded = Decoded()
    series, unparsed = _parse(body, _NANOSECONDS[precision], now, mapping)

    named = []
    for (measurement, tags, fields, timed), lines in series.items():
        columns = [lines.values[i :: len(fields)] for i in range(len(fields))]
        # A string is no sensor, but a field that is sometimes a status word is then missing.
        kinds = [set(map(type, column)) for column in columns]
        numeric = [i for i in reversed(range(len(fields))) if kinds[i] != {str}]
        asset, sensors = measurement_names(
            measurement, dict(tags), [fields[i] for i in numeric], mapping
        )
        if not numeric:
            reason = f"line {lines.first_line}: no field is a number"
            decoded.reject(asset, reason, len(lines.times))
        elif timed and max(lines.times) < _EARLIEST and precision in ("n", "ns"):
            reason = (
                f"line {lines.first_line}: as nanoseconds, the time is on 1 January 1970; "
                "add precision=s or precision=ms to the URL"
            )
            decoded.reject(asset, reason, len(lines.times))
        else:
            columns = [
                [None if type(v) is str else v for v in columns[i]]
                if str in kinds[i]
                else columns[i]
                for i in numeric
            ]
            for row, quality in lines.qualities.items():
                if not decoded.vouches(asset, quality, mapping):
                    for column in columns:
                        column[row] = None
            named.append((asset, sensors, (measurement, tags), timed, lines, columns))

    counts = Counter(asset for asset, *_ in named)
    clashes = _clashes([each for each in named if counts[each[0]] > 1])
    for asset, sensors, source, timed, lines, columns in named:
        if clash := clashes.get((asset, source)):
            reason = f"line {lines.first_line}: several series give {clash!r} at one time. "
            decoded.reject(asset, reason + TELL_APART, len(lines.times))
        else:
            origin = series_of(source[0], dict(source[1]), mapping)
            decoded.add(asset, sensors, lines.times, columns, timed=timed, series=origin)
    only = next(iter(decoded.by_asset)) if len(decoded.by_asset) == 1 else None
    for line, reason in unparsed:
        decoded.reject(_tagged_asset(line, mapping) or only, reason)
    return decoded


def _decode_uniform(body: bytes, unit: int, mapping: Mapping) -> Decoded | None:
    """The fast way, for many lines that differ only in their floats and their times."""
    first = body[: body.find(b"\n", 0, MAX_LINE_BYTES) + 1]
    shape = first.translate(None, _NOT_PUNCTUATION)
    if len(body) < FEWEST_RECORDS * len(first) or not re.fullmatch(rb"(,=)* =(,=)* \n", shape):
        return None
    series, _ = _parse(first, unit, 0, mapping)
    head, pairs, _ = first.split(b" ")
    keys = [pair.partition(b"=")[0] for pair in pairs.split(b",")]
    if not series or len(set(keys)) < len(keys) or any(s.qualities for s in series.values()):
        return None
    pattern = [b"%b %b=" % (head, keys[0]), *(b",%b=" % key for key in keys[1:]), b" ", b"\n"]
    found = read_uniform(body.rstrip(b"\n") + b"\n", pattern, len(keys), _FLOATS, _INTEGERS)
    if found is None:
        return None
    stamps, values = found
    times = [stamp * unit // 1000 for stamp in stamps]
    if min(times) < _EARLIEST:
        return None
    [(measurement, tags, *_)], fields, decoded = series, [key.decode() for key in keys], Decoded()
    names = measurement_names(measurement, dict(tags), fields, mapping)
    decoded.add(*names, times, values.T, series=series_of(measurement, dict(tags), mapping))
    return decoded


def _check_count(lines: int, values: int) -> None:
    if lines > MAX_PIECES or values > MAX_VALUES:
        raise TooLarge(f"a request holds at most {MAX_PIECES:,} lines and {MAX_VALUES:,} values")


def _parse(
    body: bytes, unit: int, now: int, mapping: Mapping
) -> tuple[dict[Any, _Series], list[tuple[bytes, str]]]:
    series: dict[Any, _Series] = {}
    unparsed: list[tuple[bytes, str]] = []
    has_quality = any(key.encode() in body for key in QUALITY_KEYS)
    for number, point in _points(body.removeprefix(b"\xef\xbb\xbf"), unparsed):
        tags, fields, time = point["tags"], point["fields"], point["time"]
        quality = _take_quality(tags, fields, mapping) if has_quality else None
        kind = (point["measurement"], tuple(tags.items()), tuple(fields), time is not None)
        lines = series.get(kind)
        if lines is None:
            lines = series[kind] = _Series(number)
        if quality is not None:
            lines.qualities[len(lines.times)] = quality
        lines.times.append(now + number if time is None else time * unit // 1000)
        lines.values += fields.values()
    return series, unparsed


def _points(body: bytes, unparsed: list[tuple[bytes, str]]) -> Iterator[tuple[int, Any]]:
    """Each point with its line's number. Only a line that fails alone is tried with the next."""
    end = taken = scanned = -1
    for number, line in enumerate(body.split(b"\n"), 1):
        start, end = end + 1, end + 1 + len(line)
        if start < taken:
            continue
        try:
            point = _parse_line(line)
        except (LineFormatError, ValueError) as error:
            point = None
            if start > scanned and b'="' in line:
                whole = _WITH_STRINGS.match(body, start, start + MAX_LINE_BYTES + 1)
                assert whole  # it matches even nothing
                scanned = whole.end()
                with suppress(LineFormatError, ValueError):
                    point, taken = _parse_line(whole[0]), scanned
            if point is None and line.strip():
                text = line[:80].decode(errors="replace")
                unparsed.append((line[:1000], f"line {number}: {error} It starts {text!r}"))
        if point is not None:  # or it is a comment
            yield number, point


def _take_quality(tags: dict[str, str], fields: dict[str, Any], mapping: Mapping) -> Any:
    if key := quality_key(fields, mapping.quality):
        return fields.pop(key)
    spare = (key for key in QUALITY_KEYS if key not in (*mapping.asset, *mapping.sensor))
    return next((tags.pop(key) for key in spare if key in tags), None)


def _parse_line(line: bytes) -> Any:
    if len(line) > 4 * MAX_TAGS:
        if len(line) > MAX_LINE_BYTES:
            raise ValueError(f"It is longer than {MAX_LINE_BYTES:,} bytes.")
        if line.lstrip().replace(b"\\ ", b"").partition(b" ")[0].count(b",") > MAX_TAGS:
            raise ValueError(f"It has more than {MAX_TAGS} tags.")
    return parse_line(line)


def _tagged_asset(line: bytes, mapping: Mapping) -> str | None:
    """The asset that a bad line was meant for, if its tags can still be read."""
    try:
        head = parse_line(re.split(rb"(?<!\\) ", line.strip(), maxsplit=1)[0] + b" x=1")
    except (LineFormatError, ValueError):
        return None
    return mapping.asset_of(head["tags"]) or None if head else None


def _clashes(named: list[Any]) -> dict[Any, str]:
    """The series that would be mixed into one sensor, such as two hosts with no asset tag."""
    claims = defaultdict(list)
    for asset, sensors, (measurement, tags), timed, lines, _ in named:
        for sensor in sensors:
            claims[asset, sensor].append(((measurement, tags), lines.times if timed else [0]))
    clashes = {}
    for (asset, sensor), claimants in claims.items():
        if len(claimants) > 1:
            owners: dict[int, Any] = {}
            for source, times in claimants:
                for owner in {owners.setdefault(time, source) for time in times}:
                    if owner != source and (owner[0], set(owner[1])) != (source[0], set(source[1])):
                        clashes[asset, source] = clashes[asset, owner] = sensor
    return clashes
