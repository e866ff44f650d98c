"""Cells from delimited text."""

import csv
import io
import itertools
from collections import Counter
from collections.abc import Iterator
from typing import IO

import polars as pl

from tailchain.errors import BadInput, TooLarge
from tailchain.ingest.files.cells import LINE, Cells, key
from tailchain.ingest.files.header import SAMPLE_ROWS, find_header
from tailchain.ingest.files.options import FileOptions

CHUNK_CHARACTERS = 4 << 20
MAX_ROW_CHARACTERS = 1 << 20
_CHUNK_ROWS = 256  # if they fit: each column of a chunk has its cost, however short
_CHUNK_CELLS = 1 << 21
_CELLS_A_ROW = 16  # what a row's time, line and so on cost, counted in cells


def delimited_cells(
    stream: IO[bytes], options: FileOptions, max_bytes: int | None, notes: list[str]
) -> Cells:
    blocks = _blocks(stream, options.encoding, max_bytes)
    first = next(blocks, "")
    if "\0" in first:
        raise BadInput("this is not UTF-8 text; if it is UTF-16, add --encoding utf-16")
    head = first.split("\n", SAMPLE_ROWS)[:SAMPLE_ROWS]
    separator = _separator(head, options.separator)
    sample = list(_rows("\n".join(head), separator, 1, strict=False))
    header = find_header([row for _, row in sample], options.header_line, notes)
    width = len(header.names)
    above = header.rows_above_data
    skipped = sample[above][0] - 1 if above < len(sample) else len(head)
    body = "".join(first.split("\n", skipped)[skipped:])

    def chunks() -> Iterator[pl.DataFrame]:
        line = skipped + 1
        short: list[int] = []
        for block in filter(None, itertools.chain([body], blocks)):
            count = block.count("\n")
            if max_bytes is not None and (line + count) * (width + _CELLS_A_ROW) > max_bytes:
                raise TooLarge("the file has too many cells to upload; use `tailchain send`")
            regular = _split_regular(block, separator, width, line, count)
            if regular is None:
                yield from _split_any(block, separator, width, line, short)
            else:
                yield regular
            line += count
        if short:
            notes.append(f"Line {short[0]} is shorter than the header; absent cells are missing.")

    return Cells(header.names, chunks(), separator, header.skipped)


def _blocks(stream: IO[bytes], encoding: str, max_bytes: int | None) -> Iterator[str]:
    """Text in blocks that end where a row does."""
    total, size = 0, CHUNK_CHARACTERS
    try:
        with io.TextIOWrapper(stream, encoding) as text:
            while block := text.read(size):
                rest = [text.readline(MAX_ROW_CHARACTERS)]
                if len(rest[0]) == MAX_ROW_CHARACTERS:
                    raise TooLarge(f"a line is longer than {MAX_ROW_CHARACTERS:,} characters")
                quotes = block.count('"') + rest[0].count('"')
                while quotes % 2 and len(rest) < SAMPLE_ROWS:
                    rest.append(text.readline(MAX_ROW_CHARACTERS // SAMPLE_ROWS * 8))
                    quotes += rest[-1].count('"')
                if not rest[-1].endswith("\n"):
                    rest.append(text.readline(MAX_ROW_CHARACTERS))
                block += "".join(rest)
                total += len(block)
                wanted = _CHUNK_ROWS * len(block) // (block.count("\n") + 1)
                size = min(max(wanted, CHUNK_CHARACTERS), 4 * CHUNK_CHARACTERS)
                if max_bytes is not None and total > max_bytes:
                    raise TooLarge(f"the file unpacks to more than {max_bytes:,} bytes")
                yield block if block.endswith("\n") else block + "\n"
    except (UnicodeError, LookupError) as error:
        raise BadInput(
            f"cannot read the text ({error}). Save it as UTF-8, or name its encoding, "
            "such as --encoding cp1252 or --encoding utf-16"
        ) from None


def _separator(head: list[str], given: str | None) -> str:
    if given is not None:
        given = {"tab": "\t", "\\t": "\t", "space": " "}.get(given, given)
        if len(given.encode()) != 1 or given in '"\r\n':
            raise BadInput("--separator takes one character, 'tab' or 'space'")
        return given

    def agreement(separator: str) -> tuple[int, int]:
        """How many rows it splits alike, and into how many cells."""
        rows = _rows("\n".join(head), separator, 1, strict=False)
        try:
            widths = Counter(len(row) for _, row in rows if len(row) - row.count("") > 1)
        except BadInput:  # It leaves a very wide row as one cell, longer than any can be.
            return 0, 0
        return max(((count, width) for width, count in widths.items()), default=(0, 0))

    agreeing = {separator: agreement(separator) for separator in "\t;|"}
    best = max(agreeing, key=agreeing.__getitem__)
    # A comma loses a tie, because it also appears in numbers, dates and names.
    if agreement(",")[0] > agreeing[best][0]:
        return ","
    if agreeing[best][0]:
        return best
    return " " if 2 * agreement(" ")[0] > len(head) and ":" not in head[-2] else ","


def _rows(
    text: str, separator: str, first_line: int, *, strict: bool
) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(
        io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict
    )
    line = first_line
    try:
        for row in reader:
            yield line, row
            line = first_line + reader.line_num
    except csv.Error as error:
        raise BadInput(f"line {line}: a quote is unclosed or misplaced ({error})") from None


def _split_regular(
    block: str, separator: str, width: int, line: int, count: int
) -> pl.DataFrame | None:
    """The fast way, for a block in which every line is one full row."""
    if block.count(separator) != count * (width - 1) or separator == " " or ' "' in block:
        return None
    schema = {key(i): pl.String for i in range(width)}
    try:
        frame = pl.read_csv(block.encode(), has_header=False, separator=separator, schema=schema)
    except pl.exceptions.PolarsError:
        return None
    return frame.with_row_index(LINE, line) if len(frame) == count else None


def _split_any(
    block: str, separator: str, width: int, first_line: int, short: list[int]
) -> Iterator[pl.DataFrame]:
    schema = {LINE: pl.UInt32} | {key(i): pl.String for i in range(width)}
    rows = (pair for pair in _rows(block, separator, first_line, strict=True) if any(pair[1]))
    while batch := list(itertools.islice(rows, _CHUNK_CELLS // width)):
        for line, row in batch:
            if len(row) > width and "".join(row[width:]).strip():
                raise BadInput(
                    f"line {line} has {len(row)} cells, but the header has {width}. A cell that "
                    f"holds {separator!r} needs quotes; or see --separator and --header-line"
                )
            if 1 < len(row) < width and not short:
                short.append(line)
            row[width:] = []
            row.extend([""] * (width - len(row)))
        lines, cells = zip(*batch, strict=True)
        frame = pl.DataFrame([lines, *zip(*cells, strict=True)], schema=schema, orient="col")
        yield frame.with_columns(pl.col(pl.String).replace("", None))
