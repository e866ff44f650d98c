"""Finding the column names among titles, export details and units."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tailchain.errors import BadInput, TooLarge
from tailchain.ingest.files import names

SAMPLE_ROWS = 200
MAX_COLUMNS = 16_384  # as in a spreadsheet

_NUMBER = re.compile(
    r"[-+−(]?[.,]?\d[\d.,' \xa0\u202f]*(e[-+]?\d+)?([-)%]|(?<= )[a-z°/]{1,5})?|true|false", re.I
)
_MOMENT = re.compile(
    r"([a-z]{3,9},? )?(\d{1,4}([-/.])\d\d?\3\d{2,4}|\d\d?[- ][a-z]{3,9}[- ]\d{2,4}"
    r"|[a-z]{3,9} \d\d?,? \d{4}|\d\d?:\d\d|\d{8}T\d{4})",
    re.I,
)

_INVISIBLE = re.compile("[\ufeff\u200b-\u200f\xad]")

Row = Sequence[str]


@dataclass(frozen=True)
class Header:
    names: tuple[str, ...]
    rows_above_data: int
    skipped: tuple[int, ...] = ()  # the lines of text between the names and the data


def find_header(rows: Sequence[Row], header_line: int | None, notes: list[str]) -> Header:
    """Look through a file's first rows. `header_line` counts from 1, and 0 means no header."""
    rows = [[cell.strip() for cell in row] for row in rows]
    filled = [row for row in rows if any(row)]
    if not filled:
        raise BadInput("the file is empty")
    if max(map(len, filled)) > MAX_COLUMNS:
        raise TooLarge(f"the file has more than {MAX_COLUMNS:,} columns")
    body = filled[len(filled) // 2 :]
    width = Counter(map(len, body)).most_common(1)[0][0]
    moments, numbers = _columns_like(body, _is_moment), _columns_like(body, _is_number)
    timed = [_share(row, moments[:1], _is_moment) > 0 for row in rows]
    numeric = [_share(row, numbers, _is_number) > 0.5 for row in rows]
    is_data = timed if moments else numeric

    if header_line is None:
        at = _likeliest_header(rows, is_data, width)
    elif header_line > len(rows):
        raise BadInput(f"--header-line {header_line}: the header must be in the first rows")
    else:
        at = header_line - 1 if header_line else None
    if at is None:
        notes.append("No header was found, so the columns are called column_1, column_2 and so on.")
        return Header(_distinct([""] * width, notes), is_data.index(True) if any(is_data) else 0)

    if any(map(any, rows[:at])):
        notes.append(f"The header is line {at + 1}; the lines above it were skipped.")
    first, skipped = at + 1, []
    while any(is_data[first:]) and not is_data[first] and not _holds_values(rows[first], numbers):
        if any(rows[first]):
            notes.append(f"Line {first + 1} was skipped: it holds units or other text.")
            skipped.append(first + 1)
        first += 1
    return Header(_distinct(rows[at], notes), first, tuple(skipped))


def _is_moment(cell: str) -> bool:
    return _MOMENT.match(cell) is not None and not re.fullmatch(r"\d+(\.\d{3})+(,\d+)?", cell)


def _is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def _holds_values(row: Row, numbers: list[int]) -> bool:
    # A lone "1" is the unit of a ratio.
    return any(i < len(row) and row[i] != "1" and _is_number(row[i]) for i in numbers)


def _columns_like(rows: Sequence[Row], test: Callable[[str], bool]) -> list[int]:
    hits = Counter(i for row in rows for i, cell in enumerate(row) if test(cell))
    return sorted(i for i, count in hits.items() if 2 * count >= len(rows))


def _share(row: Row, columns: list[int], test: Callable[[str], bool]) -> float:
    return sum(i < len(row) and test(row[i]) for i in columns) / max(len(columns), 1)


def _likeliest_header(rows: Sequence[Row], is_data: list[bool], width: int) -> int | None:
    """The row with the most distinct words. Titles, group names and units all have fewer."""
    if list(rows[0]) == [str(i) for i in range(width)]:  # as pandas names columns
        return 0
    first_data = is_data.index(True) if any(is_data) else len(rows)
    ranked = []
    for at, row in enumerate(rows):
        if is_data[at] or not any(row) or row[0] == "TOA5":
            continue
        words = {cell for cell in row if cell and not _is_number(cell) and not _is_moment(cell)}
        names_time = any(names.means(word, names.TIME) for word in words)
        if at < first_data or (2 * len(words) > width and any(is_data[at:])):
            after_gap = at > 0 and at < first_data and not any(rows[at - 1])
            fits = len(row) >= width and not row[0].startswith("```")
            ranked.append((fits, names_time + min(len(words), width), after_gap, -at))
    return -max(ranked)[-1] if ranked else None


def _distinct(row: Row, notes: list[str]) -> tuple[str, ...]:
    found: dict[str, None] = {}
    for position, cell in enumerate(row, 1):
        name = " ".join(_INVISIBLE.sub("", cell).split()) or f"column_{position}"
        if name in found:
            notes.append(f"Column {position} repeats the name {name!r}: it is '{name}_{position}'.")
        while name in found:
            name = f"{name}_{position}"
        found[name] = None
    return tuple(found)
