"""Which values a historian's quality column vouches for."""

from tailchain.errors import BadInput
from tailchain.ingest.files import names
from tailchain.ingest.quality import BAD_WORD, GOOD_WORD, is_good_code, quality_code


def good_qualities(
    first_lines: dict[str, int], column: str, scheme: str | None, notes: list[str]
) -> list[bool]:
    """Whether each of a column's distinct cells, given with its first line, means good."""
    codes = {cell: quality_code(cell) for cell in first_lines}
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
    if words and not numbers and not any(GOOD_WORD.match(w) or BAD_WORD.match(w) for w in words):
        raise BadInput(
            f"line {first_lines[words[0]]}, column {column!r}: none of {names.listed(words, 5)} "
            "is a known quality. Add --quality none to use every value"
        )
    return [
        GOOD_WORD.match(cell) is not None if code is None else is_good_code(code, scheme)
        for cell, code in codes.items()
    ]


def _scheme(codes: set[int]) -> str | None:
    if max(codes) >= 0x40000000:
        return "opc-ua"
    if 192 in codes:
        return "sparkplug" if 500 in codes else "opc-da"
    return "one-is-good" if codes == {1} else None
