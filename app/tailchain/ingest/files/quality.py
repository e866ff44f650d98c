"""Which values a historian's quality column vouches for."""

import re

from tailchain.errors import BadInput
from tailchain.ingest.files import names

_GOOD_WORD = re.compile(r"good|ok\b|true|valid|normal|the operation succeeded|$", re.I)
_BAD_WORD = re.compile(
    r"bad|uncertain|questionable|false|invalid|error|fail|stale|suspect|substituted", re.I
)


def good_qualities(
    first_lines: dict[str, int], column: str, scheme: str | None, notes: list[str]
) -> list[bool]:
    """Whether each of a column's distinct cells, given with its first line, means good."""
    codes = {cell: _code(cell) for cell in first_lines}
    numbers = {code for code in codes.values() if code is not None}
    if numbers and scheme is None:
        scheme = _scheme(numbers)
        if scheme is None:
            cell = next(cell for cell, code in codes.items() if code is not None)
            raise BadInput(
                f"line {first_lines[cell]}, column {column!r}: the code {cell!r} means good "
                "in some systems and bad in others. Add --quality opc-da (192 is good), opc-ua "
                "(0 is good), sparkplug, one-is-good or none"
            )
        notes.append(f"Quality codes were read as {scheme}; see --quality.")
    words = [cell for cell, code in codes.items() if code is None]
    if words and not numbers and not any(_GOOD_WORD.match(w) or _BAD_WORD.match(w) for w in words):
        raise BadInput(
            f"line {first_lines[words[0]]}, column {column!r}: none of {names.listed(words, 5)} "
            "is a known quality. Add --quality none to use every value"
        )
    return [
        _GOOD_WORD.match(cell) is not None if code is None else _is_good(code, scheme)
        for cell, code in codes.items()
    ]


def _code(cell: str) -> int | None:
    if re.fullmatch(r"0x[0-9a-f]{1,8}", cell, re.I):
        return int(cell, 16)
    match = re.fullmatch(r"(-?[0-9]{1,10})([.,]0+)?", cell)
    return int(match[1]) % 2**32 if match else None


def _scheme(codes: set[int]) -> str | None:
    if max(codes) >= 0x40000000:
        return "opc-ua"
    if 192 in codes:
        return "sparkplug" if 500 in codes else "opc-da"
    return "one-is-good" if codes == {1} else None


def _is_good(code: int, scheme: str | None) -> bool:
    if scheme == "opc-da":
        return code & 0xFF >= 192
    if scheme == "opc-ua":
        return code < 0x40000000
    return code == (192 if scheme == "sparkplug" else 1)
