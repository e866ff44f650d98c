"""The grammar of line protocol: from a body to its lines and their values, with no names read."""

from typing import Any, NamedTuple

import msgspec
import numpy as np

from tailchain.detection.arrays import Floats, Ints, Records, kernel
from tailchain.ingest.formats.series import distinct_keys, wide

MAX_LINE_BYTES = 256 << 10
FAULTS = (
    "",
    *(f"Failed to parse {part}." for part in ("measurement", "key of tag", "value of tag")),
    *(f"Failed to parse {part}." for part in ("key of field", "value of field", "timestamp")),
    f"It is longer than {MAX_LINE_BYTES:,} bytes.",
)
_SOUND, _MEASUREMENT, _TAG_KEY, _TAG_VALUE, _FIELD_KEY, _FIELD_VALUE, _TIME, _TOO_LONG = range(8)
NUMBER, SWITCH, TEXT, _LONG_NUMBER = range(4)  # what a cell holds
UNTIMED = -(2**63)

_LINE = np.dtype(
    [(name, "<i8") for name in ("number", "start", "head_end", "end", "fault", "cell", "stamp")]
)
_NEWLINE, _RETURN, _TAB, _SPACE, _COMMA, _EQUALS, _QUOTE, _BACKSLASH, _HASH = b'\n\r\t ,="\\#'
_MINUS, _PLUS, _POINT, _ZERO, _NINE, _E, _CAPITAL_E, _I, _U = b"-+.09eEiu"
_SPECIAL = np.isin(np.arange(256), list(b"\n ,=\\"))
_ENDS_VALUE = np.isin(np.arange(256), list(b"\n ,"))
_TRUE, _FALSE = (
    np.array([int.from_bytes(word) for word in words.split()])
    for words in (b"t T true True TRUE", b"f F false False FALSE")
)
# Up to here both the digits and the power of ten are exact floats, so one division rounds rightly.
_MOST_DIGITS = 15
_POWERS = np.array([float(10**power) for power in range(_MOST_DIGITS + 1)])
_LARGEST = 2**63 - 1
_decode_floats = msgspec.json.Decoder(list[float]).decode


class Scanned(NamedTuple):
    """A line's key is its measurement and tags, each field's name, and whether it has a time."""

    keys: list[bytes]  # with a newline after each part but the last
    key_numbers: Ints  # of each sound line
    lines: Records  # the sound ones
    faulty: Records
    values: Floats  # by cell, line after line; NaN for text
    kinds: Ints
    spans: Ints  # where each cell starts and ends


def scan(body: bytes, most_lines: int, most_cells: int) -> Scanned:
    text = np.frombuffer(body + b"\n", np.uint8)  # so that nothing is read past the end
    lines, key_ends = np.empty(most_lines, _LINE), np.empty(most_lines, np.int64)
    values, kinds = np.empty(most_cells), np.empty(most_cells, np.uint8)
    spans, keys = np.empty((most_cells, 2), np.int32), np.empty(len(text) + 1, np.uint8)
    count, sound, cells = _scan(text, lines, keys, key_ends, values, kinds, spans)
    lines, values, kinds = lines[:count], values[:cells], kinds[:cells]
    if len(long := np.flatnonzero(kinds == _LONG_NUMBER)):
        listed = _listed(text, spans, long).tobytes()
        try:
            values[long] = _decode_floats(b"[%b]" % listed)
        except ValueError:  # such as a leading zero, which JSON forbids
            values[long] = list(map(float, listed.split(b",")))
        kinds[long] = NUMBER
    faulty = lines[:0] if sound == count else lines[lines["fault"] != _SOUND]
    lines = lines if sound == count else lines[lines["fault"] == _SOUND]
    return Scanned(*distinct_keys(keys, key_ends[:sound]), lines, faulty, values, kinds, spans)


@kernel
def _scan(
    text: Ints, lines: Records, keys: Ints, key_ends: Ints, values: Floats, kinds: Ints, spans: Ints
) -> tuple[int, int, int]:
    """Gives how many lines there are, how many of them are sound, and how many cells those have."""
    at = number = count = sound = cells = used = wide(0)
    looked = -1  # A line that failed has been this far, so its strings are not followed again.
    while at < len(text):
        start, number = _past_blanks(text, at), number + 1
        if text[start] == _NEWLINE or text[start] == _HASH:
            at = _line_end(text, start) + 1
            continue
        line, count = lines[count], count + 1
        line.number, line.start, line.cell = number, start, cells
        end, new_cells, new_used = _read_line(
            text, line, start > looked, keys, used, values, kinds, spans
        )
        if end - start > MAX_LINE_BYTES:
            line.fault = _TOO_LONG
        if line.fault:
            looked, end = max(looked, end), _line_end(text, start)
        else:
            for cell in range(cells, new_cells):
                for byte in range(spans[cell, 0], spans[cell, 1] * (kinds[cell] == TEXT)):
                    number += text[byte] == _NEWLINE
            key_ends[sound] = new_used
            sound, cells, used = sound + 1, new_cells, new_used
        line.end, at = end, end + 1
    return count, sound, cells


@kernel
def _read_line(
    text: Ints, line: Any, many_lines: bool, keys: Ints, used: int, values: Floats, kinds: Ints,
    spans: Ints,
) -> tuple[int, int, int]:  # fmt: skip
    """Gives how far it read, and how much of the cells and the keys is used then."""
    cell, line.head_end = line.cell, line.start
    at, line.fault = _read_head(text, line.start)
    if line.fault:
        return at, cell, used
    line.head_end = at
    used = _add_part(text, line.start, at, keys, used)
    at = _past_blanks(text, at) - 1
    while cell == line.cell or text[at] == _COMMA:
        start, at = at + 1, _name_end(text, at + 1, wide(_EQUALS))
        if at == start or text[at] != _EQUALS:
            line.fault = _FIELD_KEY
            return at, cell, used
        used, start = _add_part(text, start, at, keys, used), at + 1
        if text[start] == _QUOTE:
            at, kind, value = _string_end(text, start, many_lines), TEXT, np.nan
            closed, at = text[at] == _QUOTE, at + (text[at] == _QUOTE)
        else:
            at, kind, value = _read_value(text, start)
            closed = at > start
        if not (closed and _ends_value(text, at)):
            line.fault = _FIELD_VALUE
            return at, cell, used
        values[cell], kinds[cell], spans[cell, 0], spans[cell, 1] = value, kind, start, at
        cell += 1
    at, line.stamp = _read_stamp(text, _past_blanks(text, at))
    at = _past_blanks(text, at)
    if text[at] != _NEWLINE:
        line.fault = _TIME
    keys[used] = line.stamp != UNTIMED
    return at, cell, used + 1


@kernel
def _read_head(text: Ints, start: int) -> tuple[int, int]:
    at = _name_end(text, start, wide(_COMMA))
    if at == start or text[at] == _NEWLINE:
        return at, _MEASUREMENT
    while text[at] == _COMMA:
        start, at = at + 1, _name_end(text, at + 1, wide(_EQUALS))
        if at == start or text[at] != _EQUALS:
            return at, _TAG_KEY
        start, at = at + 1, _name_end(text, at + 1, wide(_EQUALS))
        if at == start or text[at] == _EQUALS or text[at] == _NEWLINE:
            return at, _TAG_VALUE
    return at, _SOUND


@kernel
def _name_end(text: Ints, at: int, also: int) -> int:
    """At a newline, or a comma, space or `also` that no backslash escapes."""
    while True:
        while not _SPECIAL[text[np.uint64(at)]]:
            at += 1
        if text[at] == _BACKSLASH:
            at += 1 + int(wide(text[at + 1]) in (_COMMA, _SPACE, also))
        elif text[at] == _EQUALS and also != _EQUALS:
            at += 1
        else:
            return at


@kernel
def _string_end(text: Ints, start: int, many_lines: bool) -> int:
    """At its closing quote, if it has one."""
    at, last = start + 1, min(start + MAX_LINE_BYTES + 1, len(text) - 1)
    while at < last and text[at] != _QUOTE and (many_lines or text[at] != _NEWLINE):
        at += 1 + int(text[at] == _BACKSLASH and text[at + 1] != _NEWLINE)
    return at


@kernel
def _read_value(text: Ints, start: int) -> tuple[int, int, float]:
    """Where it ends, which is at its start if it is none, its kind, and its value."""
    negative = text[start] == _MINUS
    at, whole, digits, point = start + int(negative), 0, 0, -1
    while True:
        byte = text[np.uint64(at)]
        if _ZERO <= byte <= _NINE:
            whole, digits = (10 * whole + (int(byte) - _ZERO)) & (2**56 - 1), digits + 1
        elif byte == _POINT and point < 0:
            point = digits
        else:
            break
        at += 1
    if not digits:
        return _read_switch(text, start)
    kind = NUMBER if digits <= _MOST_DIGITS else _LONG_NUMBER
    if byte in (_E, _CAPITAL_E):
        first = at = at + 1 + int(text[at + 1] == _MINUS or text[at + 1] == _PLUS)
        while _ZERO <= text[at] <= _NINE:
            at += 1
        return at if at > first else start, _LONG_NUMBER, 0.0
    at += int(point < 0 and (byte == _I or (byte == _U and not negative)))
    value = whole / _POWERS[digits - point if point >= 0 and kind == NUMBER else 0]
    return at, kind, -value if negative else value


@kernel
def _read_switch(text: Ints, start: int) -> tuple[int, int, float]:
    at, word = start, 0
    while at < start + 6 and text[at] > _COMMA:
        at, word = at + 1, word << 8 | int(text[at])
    for spelling in range(len(_TRUE)):
        if word == _TRUE[spelling] or word == _FALSE[spelling]:
            return at, SWITCH, 1.0 if word == _TRUE[spelling] else 0.0
    return start, SWITCH, 0.0


@kernel
def _read_stamp(text: Ints, start: int) -> tuple[int, int]:
    """It stops at a digit that would overflow."""
    first = at = start + int(text[start] == _MINUS)
    stamp = 0
    while _ZERO <= text[at] <= _NINE:
        digit = int(text[at]) - _ZERO
        if stamp >= _LARGEST // 10 and stamp > (_LARGEST - digit) // 10:
            break
        stamp, at = 10 * stamp + digit, at + 1
    if at == first:
        return start, UNTIMED
    return at, stamp if first == start else -stamp


@kernel
def _add_part(text: Ints, start: int, end: int, keys: Ints, used: int) -> int:
    for at in range(start, end):
        keys[np.uint64(used + at - start)] = text[np.uint64(at)]
    keys[used + end - start] = _NEWLINE
    return used + end - start + 1


@kernel
def _ends_value(text: Ints, at: int) -> bool:
    return bool(_ENDS_VALUE[text[at]] or (text[at] == _RETURN and text[at + 1] == _NEWLINE))


@kernel
def _past_blanks(text: Ints, at: int) -> int:
    while text[at] == _SPACE or text[at] == _TAB or text[at] == _RETURN:
        at += 1
    return at


@kernel
def _line_end(text: Ints, at: int) -> int:
    while text[at] != _NEWLINE:
        at += 1
    return at


@kernel
def _listed(text: Ints, spans: Ints, cells: Ints) -> Ints:
    """Those numbers with commas between, and without the letter that marks an integer."""
    listed, used = np.empty(len(text), np.uint8), wide(0)
    for cell in cells:
        start, end = wide(spans[cell, 0]), wide(spans[cell, 1])
        used = _add_part(text, start, end - int(text[end - 1] > _NINE), listed, used)
        listed[used - 1] = _COMMA
    return listed[: used - 1]
