"""The protobuf of remote write: from a request to its samples, with no label read.

A request has thousands of tiny messages. The protobuf library would make an object of each.
"""

from typing import NamedTuple

import numpy as np

from tailchain.detection.arrays import Floats, Ints, kernel
from tailchain.errors import TooLarge
from tailchain.ingest.assembly.pieces import MAX_PIECES
from tailchain.ingest.formats.series import distinct_keys, wide

_MAX_LABELS = 100
_MAX_LABEL_BYTES = 1000  # of a symbol, which any number of series may share
_MAX_KEY_BYTES = 64 << 20
_VARINT, _DOUBLE, _SIZED, _SINGLE = 0, 1, 2, 5  # wire types
# Tags, which are a field's number and its wire type.
_SERIES_1, _SYMBOL, _SERIES_2 = 1 << 3 | _SIZED, 4 << 3 | _SIZED, 5 << 3 | _SIZED
_LABEL = _REFERENCES = _NAME = 1 << 3 | _SIZED
_SAMPLE = _TEXT = 2 << 3 | _SIZED
_HISTOGRAM_1, _HISTOGRAM_2, _REFERENCE = 4 << 3 | _SIZED, 3 << 3 | _SIZED, 1 << 3 | _VARINT
_VALUE, _TIMESTAMP = 1 << 3 | _DOUBLE, 2 << 3 | _VARINT
SEPARATOR = 0xFF  # follows each label's name and value in a key. UTF-8 never has it.
_BROKEN, _UNPAIRED, _TOO_MANY, _TOO_LONG = range(-4, 0)


class Samples(NamedTuple):
    keys: list[bytes]  # of the distinct series that have any
    key_numbers: Ints
    stamps: Ints
    values: Floats
    histograms: int


def scan(message: bytes, version_2: bool) -> Samples:
    """Raises `ValueError` for what is no such message."""
    text, room = np.frombuffer(message, np.uint8), min(len(message) // 2, MAX_PIECES)
    keys = np.empty(_MAX_KEY_BYTES if version_2 else 2 * len(message), np.uint8)  # mostly untouched
    (key_ends, owners, stamps, bits), symbols = np.empty((4, room), np.int64), _symbols(text)
    series, count, histograms = _scan(
        text, version_2, symbols, keys, key_ends, owners, stamps, bits
    )
    if series == _TOO_MANY:
        raise TooLarge(f"a request holds at most {MAX_PIECES:,} samples")
    if series == _TOO_LONG:
        raise TooLarge(f"a request's labels spell out to at most {_MAX_KEY_BYTES:,} bytes")
    if series == _UNPAIRED:
        raise ValueError("a series' labels are not pairs from the request's symbols")
    if series == _BROKEN:
        raise ValueError("a field is cut short or has no known type")
    distinct, numbers = distinct_keys(keys, key_ends[:series])
    values = bits[:count].view(np.float64)
    return Samples(distinct, numbers[owners[:count]], stamps[:count], values, histograms)


@kernel
def _varint(text: Ints, at: int, end: int) -> tuple[int, int]:
    """Its value and its end, which is past `end` if it is broken."""
    value = shift = 0
    while at < end and shift < 64:
        byte = wide(text[np.uint64(at)])
        value, shift, at = value | (byte & 0x7F) << shift, shift + 7, at + 1
        if byte < 0x80:
            return value, at
    return 0, end + 1


@kernel
def _field(text: Ints, at: int, end: int) -> tuple[int, int, int]:
    """Its tag, and where its content starts and ends. That is past `end` if it is broken."""
    tag, at = _varint(text, at, end)
    if tag >= 8 and tag & 7 == _SIZED:
        size, at = _varint(text, at, end)
        return tag, at, at + size if 0 <= size <= end else end + 1
    if tag >= 8 and tag & 7 == _VARINT:
        return tag, at, _varint(text, at, end)[1]
    known = tag >= 8 and (tag & 7 == _DOUBLE or tag & 7 == _SINGLE)
    return tag, at, at + (8 if tag & 7 == _DOUBLE else 4) if known else end + 1


@kernel
def _symbols(text: Ints) -> Ints:
    """Where each starts and ends."""
    spans, count, at = np.empty((len(text) // 2, 2), np.int32), 0, wide(0)
    while at < len(text):
        tag, start, at = _field(text, at, len(text))
        if tag == _SYMBOL and at <= len(text):
            spans[count, 0], spans[count, 1] = start, min(at, start + _MAX_LABEL_BYTES)
            count += 1
    return spans[:count]


@kernel
def _scan(
    text: Ints, version_2: bool, symbols: Ints, keys: Ints, key_ends: Ints, owners: Ints,
    stamps: Ints, bits: Ints,
) -> tuple[int, int, int]:  # fmt: skip
    """Gives how many series have samples, or else a fault; then the samples and the histograms."""
    series = count = histograms = seen = used = end = wide(0)
    while end < len(text):
        tag, at, end = _field(text, end, len(text))
        if end > len(text):
            return _BROKEN, 0, 0
        if tag != (_SERIES_2 if version_2 else _SERIES_1):
            continue
        seen, first_sample, first_byte, parts = seen + 1, count, used, wide(0)
        while at < end and used >= 0:
            tag, start, at = _field(text, at, end)
            if at > end:
                return _BROKEN, 0, 0
            if tag == _SAMPLE:
                if count == len(stamps):
                    return _TOO_MANY, 0, 0
                if not _read_sample(text, start, at, count, stamps, bits):
                    return _BROKEN, 0, 0
                owners[count], count = series, count + 1
            elif version_2 and (tag in (_REFERENCES, _REFERENCE)):
                used, parts = _read_references(text, start, at, symbols, parts, keys, used)
            elif tag == _LABEL and parts < 2 * _MAX_LABELS:
                used, parts = _read_label(text, start, at, keys, used), parts + 2
            histograms += tag == (_HISTOGRAM_2 if version_2 else _HISTOGRAM_1)
        if used < 0 or parts % 2 or seen > MAX_PIECES:
            return used if used < 0 else _UNPAIRED if parts % 2 else _TOO_MANY, 0, 0
        if count > first_sample:
            key_ends[series], series = used, series + 1
        else:
            used = first_byte
    return series, count, histograms


@kernel
def _read_sample(text: Ints, at: int, end: int, slot: int, stamps: Ints, bits: Ints) -> bool:
    stamps[slot] = bits[slot] = 0
    while at < end:
        tag, start, at = _field(text, at, end)
        if tag == _TIMESTAMP:
            stamps[slot] = _varint(text, start, end)[0]
        elif tag == _VALUE and at <= end:
            value = 0
            for byte in range(8):
                value |= wide(text[np.uint64(start + byte)]) << 8 * byte
            bits[slot] = value
    return at == end


@kernel
def _read_label(text: Ints, at: int, end: int, keys: Ints, used: int) -> int:
    """Gives how much of `keys` is used then, or a fault."""
    name = value = at, at
    while at < end:
        tag, start, at = _field(text, at, end)
        name, value = (start, at) if tag == _NAME else name, (start, at) if tag == _TEXT else value
    if at > end:
        return _BROKEN
    return _add_part(text, value[0], value[1], keys, _add_part(text, name[0], name[1], keys, used))


@kernel
def _read_references(
    text: Ints, at: int, end: int, symbols: Ints, parts: int, keys: Ints, used: int
) -> tuple[int, int]:
    while at < end and parts < 2 * _MAX_LABELS:
        symbol, at = _varint(text, at, end)
        if at > end or not 0 <= symbol < len(symbols):
            return _UNPAIRED, parts
        if used + _MAX_LABEL_BYTES >= len(keys):
            return _TOO_LONG, parts
        start, stop = wide(symbols[symbol, 0]), wide(symbols[symbol, 1])
        used, parts = _add_part(text, start, stop, keys, used), parts + 1
    return used, parts


@kernel
def _add_part(text: Ints, start: int, end: int, keys: Ints, used: int) -> int:
    for at in range(start, end):  # A stray separator stays what is not UTF-8.
        keys[np.uint64(used + at - start)] = min(text[np.uint64(at)], SEPARATOR - 1)
    keys[used + end - start] = SEPARATOR
    return used + end - start + 1
