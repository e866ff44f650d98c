"""InfluxDB line protocol: from scanned lines to each asset's pieces."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from tailchain.detection.arrays import Floats, Ints
from tailchain.errors import BadInput, TooLarge
from tailchain.ingest.assembly.mapping import Mapping
from tailchain.ingest.assembly.pieces import (
    MAX_PIECES,
    TELL_APART,
    Decoded,
    SourceSeries,
    in_microseconds,
    measurement_names,
    series_of,
)
from tailchain.ingest.formats.line_scanner import FAULTS, SWITCH, TEXT, UNTIMED, Scanned, scan
from tailchain.ingest.formats.series import Namer, shared
from tailchain.ingest.quality import QUALITY_KEYS, quality_key
from tailchain.limits import MAX_VALUES
from tailchain.monitor.readings import SECOND

MAX_TAGS = 256
_NANOSECONDS = {
    **dict.fromkeys(["n", "ns"], 1),
    **dict.fromkeys(["u", "us", "µ"], 10**3),
    **{"ms": 10**6, "s": 10**9, "m": 60 * 10**9, "h": 3600 * 10**9},
}
# Seconds or milliseconds taken for nanoseconds all fall in the first hour of 1970.
_EARLIEST = 86400 * SECOND
_COMMA, _EQUALS = re.compile(r"(?<!\\),"), re.compile(r"(?<!\\)=")
_IN_MEASUREMENT, _IN_NAME = re.compile(r"\\([, ])"), re.compile(r"\\([,= ])")


class _Names(NamedTuple):
    """Of the lines that share a key."""

    asset: str
    sensors: tuple[str, ...]  # one for each field
    series: SourceSeries | None
    timed: bool
    plain: bool  # every field is a sensor, unless it holds text
    measurement: str
    tags: dict[str, str]
    fields: tuple[str, ...]


class _Table(NamedTuple):
    names: _Names
    first_line: int
    times: Ints
    values: Floats


def decode_lines(body: bytes, precision: str, mapping: Mapping, now: int) -> Decoded:
    if precision not in _NANOSECONDS:
        raise BadInput(f"precision must be ns, us, ms, s, m or h, not {precision[:20]!r}")
    body, unit = body.removeprefix(b"\xef\xbb\xbf"), _NANOSECONDS[precision]
    text = np.frombuffer(body, np.uint8)  # which counts far faster than `bytes.count`
    newlines, cells = (int(np.count_nonzero(text == byte)) for byte in b"\n=")
    if newlines > MAX_PIECES or cells > MAX_VALUES:
        raise TooLarge(f"a request holds at most {MAX_PIECES:,} lines and {MAX_VALUES:,} values")
    scanned, decoded = scan(body, newlines + 1, cells), Decoded()
    tables = list(_tables(body, scanned, unit, now, mapping, decoded))
    clashes = _clashes(tables)
    for names, first_line, times, values in tables:
        if clashes and (clash := clashes.get(_source(names))):
            reason = f"line {first_line}: several series give {clash!r} at one time. "
            decoded.reject(names.asset, reason + TELL_APART, len(times))
        else:
            decoded.add_table(names.asset, names.sensors, times, values, names.timed, names.series)
    only = next(iter(decoded.by_asset)) if len(decoded.by_asset) == 1 else None
    for number, start, head_end, end, fault, *_ in scanned.faulty.tolist():
        shown = body[start : min(end, start + 80)].decode(errors="replace")
        reason = f"line {number}: {FAULTS[fault]} It starts {shown!r}"
        decoded.reject(_tagged_asset(body[start:head_end], mapping) or only, reason)
    return decoded


def _tables(
    body: bytes, scanned: Scanned, unit: int, now: int, mapping: Mapping, decoded: Decoded
) -> Iterator[_Table]:
    """All the lines are put in order at once, so that each table is only a slice."""
    lines, keys, namer = scanned.lines, scanned.keys, _namer(mapping)
    if not keys:
        return
    order, counts = np.argsort(scanned.key_numbers, kind="stable"), np.bincount(scanned.key_numbers)
    firsts = counts.cumsum() - counts
    numbers, stamps = lines["number"][order], lines["stamp"][order]
    times = np.where(stamps == UNTIMED, now + numbers, in_microseconds(stamps, unit))
    widths = np.diff(lines["cell"], append=len(scanned.values))[order]
    starts = widths.cumsum() - widths
    cells = np.repeat(lines["cell"][order] - starts, widths) + np.arange(len(scanned.values))
    values, starts = scanned.values[cells], starts[firsts]
    with_text = np.logical_or.reduceat(scanned.kinds[cells] == TEXT, starts)
    too_early = (np.maximum.reduceat(times, firsts) < _EARLIEST) & (unit == 1)
    columns = firsts, counts, starts, widths[firsts], numbers[firsts], with_text, too_early
    for key, first, count, start, width, line, has_text, early in zip(
        keys, *(each.tolist() for each in columns), strict=True
    ):
        names, own = namer[key], slice(start, start + count * width)
        if isinstance(names, str):
            asset = _tagged_asset(key.partition(b"\n")[0], mapping)
            decoded.reject(asset, f"line {line}: {names}", count)
        elif early and names.timed:
            reason = (
                f"line {line}: as nanoseconds, the time is on 1 January 1970; "
                "add precision=s or precision=ms to the URL"
            )
            decoded.reject(names.asset, reason, count)
        else:
            table = _Table(
                names, line, times[first : first + count], values[own].reshape(-1, width)
            )
            if names.plain and not has_text:
                yield table
            else:
                own_cells = cells[own].reshape(-1, width)
                yield from _sifted(table, own_cells, body, scanned, mapping, decoded)


def _sifted(
    table: _Table, cells: Ints, body: bytes, scanned: Scanned, mapping: Mapping, decoded: Decoded
) -> Iterator[_Table]:
    """Without the fields that are no sensors, and with what is of bad quality as missing."""
    fields, is_text = table.names.fields, scanned.kinds[cells] == TEXT
    columns = {name: fields.index(name) for name in fields}  # of a repeated field, the first
    telling = [columns[key] for key in QUALITY_KEYS if key in columns]
    # Whether such a field is a quality or a sensor can turn on whether it holds text.
    ways = is_text[:, telling] @ (1 << np.arange(len(telling)))
    for way in dict.fromkeys(ways.tolist()):
        rows, tags, kept = np.flatnonzero(ways == way), dict(table.names.tags), dict(columns)
        texts = is_text[rows].all(axis=0).tolist()
        qualities: list[Any] = []
        if key := quality_key(
            {n: "" if texts[at] else 0 for n, at in kept.items()}, mapping.quality
        ):
            qualities = [_cell(body, scanned, cell) for cell in cells[rows, kept.pop(key)].tolist()]
        elif key := _quality_tag(tags, mapping):
            qualities = [tags.pop(key)] * len(rows)
        # A string is no sensor, but a field that is sometimes a status word is then missing.
        kept = {name: at for name, at in kept.items() if not texts[at]}
        names = _named(table.names.measurement, tags, tuple(kept), table.names.timed, mapping)
        if not kept:
            decoded.reject(names.asset, f"line {table.first_line}: no field is a number", len(rows))
            continue
        values = table.values[rows].take(list(kept.values()), 1)
        for row, quality in enumerate(qualities):
            if not decoded.vouches(names.asset, quality, mapping):
                values[row] = np.nan
        yield _Table(names, table.first_line, table.times[rows], values)


def _cell(body: bytes, scanned: Scanned, cell: int) -> object:
    if scanned.kinds[cell] == TEXT:
        start, end = scanned.spans[cell]
        return body[start + 1 : end - 1].decode(errors="replace")
    return bool(scanned.values[cell]) if scanned.kinds[cell] == SWITCH else scanned.values[cell]


def _quality_tag(tags: dict[str, str], mapping: Mapping) -> str | None:
    spent = (*mapping.asset, *mapping.sensor)
    return next((key for key in QUALITY_KEYS if key in tags and key not in spent), None)


@lru_cache(maxsize=2)
def _namer(mapping: Mapping) -> Namer[_Names | str]:
    return Namer(_names_of, mapping)


def _names_of(key: bytes, mapping: Mapping) -> _Names | str:
    """Or what is wrong with them."""
    head, *fields, timed = key.split(b"\n")
    try:
        names = tuple(_IN_NAME.sub(r"\1", field.decode()) for field in fields)
        return _named(*_parse_head(head), names, timed == b"\1", mapping)
    except ValueError as error:
        return "A name is not UTF-8." if isinstance(error, UnicodeError) else str(error)


def _named(
    measurement: str, tags: dict[str, str], fields: tuple[str, ...], timed: bool, mapping: Mapping
) -> _Names:
    asset, sensors = measurement_names(measurement, tags, fields, mapping)
    plain = len(set(fields).difference(QUALITY_KEYS)) == len(fields)
    plain &= _quality_tag(tags, mapping) is None
    series = series_of(measurement, tags, mapping)
    return _Names(asset, shared(sensors), series, timed, plain, measurement, tags, shared(fields))


def _parse_head(head: bytes) -> tuple[str, dict[str, str]]:
    measurement, *pairs = _COMMA.split(head.decode(), MAX_TAGS + 1)
    if len(pairs) > MAX_TAGS:
        raise ValueError(f"It has more than {MAX_TAGS} tags.")
    parts = [_IN_NAME.sub(r"\1", part) for pair in pairs for part in _EQUALS.split(pair)]
    tags = dict(zip(parts[::2], parts[1::2], strict=True))
    if len(tags) < len(pairs):
        raise ValueError("It has a tag twice.")
    return _IN_MEASUREMENT.sub(r"\1", measurement), tags


def _tagged_asset(head: bytes, mapping: Mapping) -> str | None:
    """The asset that a bad line was meant for, if its tags can still be read."""
    try:
        return mapping.asset_of(_parse_head(head)[1]) or None
    except ValueError:
        return None


def _source(names: _Names) -> tuple[str, str, frozenset[tuple[str, str]]]:
    return names.asset, names.measurement, frozenset(names.tags.items())


def _clashes(tables: list[_Table]) -> dict[Any, str]:
    """The series that would be mixed into one sensor, such as two hosts with no asset tag."""
    counts, claims = Counter([table.names.asset for table in tables]), defaultdict(list)
    for table in tables if len(counts) < len(tables) else ():
        for sensor in table.names.sensors if counts[table.names.asset] > 1 else ():
            claims[table.names.asset, sensor].append(table)
    clashes = {}
    for (_, sensor), claimants in claims.items():
        owners: dict[int, Any] = {}
        for names, _, times, _ in claimants if len(claimants) > 1 else ():
            source, claimed = _source(names), times.tolist() if names.timed else [0]
            for owner in {owners.setdefault(time, source) for time in claimed} - {source}:
                clashes[source] = clashes[owner] = sensor
    return clashes
