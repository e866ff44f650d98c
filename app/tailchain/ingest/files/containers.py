"""Cells from each kind of file, which is known by its first bytes and not by its name."""

import gzip
import zipfile
import zlib
from collections.abc import Callable, Iterator
from typing import IO, cast

import fastexcel
import polars as pl

from tailchain.errors import BadInput, TooLarge
from tailchain.ingest.files import names
from tailchain.ingest.files.cells import LINE, Cells, key
from tailchain.ingest.files.delimited import delimited_cells
from tailchain.ingest.files.header import SAMPLE_ROWS, find_header
from tailchain.ingest.files.options import FileOptions

# What the libraries raise for a damaged file.
DAMAGE = (
    EOFError,
    OSError,
    zlib.error,
    zipfile.BadZipFile,
    fastexcel.FastExcelError,
    pl.exceptions.PolarsError,
    pl.exceptions.PanicException,
)


def open_cells(
    file: IO[bytes], options: FileOptions, max_bytes: int | None, notes: list[str]
) -> tuple[Cells, Callable[[int], float]]:
    """The cells, and a function from the line reached to the share of the file read."""
    size = file.seek(0, 2)
    file.seek(0)
    magic = file.read(4)
    file.seek(0)
    if magic in (b"PAR1", b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        if max_bytes is not None:  # their libraries cannot be held to a limit on memory
            raise BadInput("only CSV can be uploaded; `tailchain send` reads Parquet and xlsx")
        if magic == b"PAR1":
            cells, rows = frame_cells(pl.scan_parquet(file), first_line=1)
        else:
            cells, rows = _workbook(file, options, notes)
        return cells, lambda line: line / max(rows, 1)
    stream = cast(IO[bytes], gzip.open(file)) if magic[:2] == b"\x1f\x8b" else file  # noqa: SIM115
    cells = delimited_cells(stream, options, max_bytes, notes)
    return cells, lambda _: 1.0 if file.closed else file.tell() / size


def frame_cells(scan: pl.LazyFrame, first_line: int) -> tuple[Cells, int]:
    """The cells of typed columns, and how many rows there are."""
    schema = scan.collect_schema()

    def plain(position: int, kind: pl.DataType) -> pl.Expr:
        column = pl.nth(position)
        if kind.is_nested() or kind == pl.Binary:
            column = pl.lit(str(kind.base_type()).lower())
        elif kind == pl.Duration:
            column = column.dt.total_microseconds() / 1e6
        elif kind.is_float():
            column = column.fill_nan(None)
        elif not kind.is_numeric():
            column = column.cast(pl.String)
        return column.alias(key(position))

    columns = [plain(position, kind) for position, kind in enumerate(schema.dtypes())]
    rows = scan.select(pl.len()).collect().item()
    step = (4 << 20) // max(len(schema), 1)

    def chunks() -> Iterator[pl.DataFrame]:
        for start in range(0, rows, step):
            chunk = scan.slice(start, step).select(columns)
            yield chunk.with_row_index(LINE, start + first_line).collect()

    return Cells(tuple(name.strip() for name in schema.names()), chunks()), rows


def _workbook(file: IO[bytes], options: FileOptions, notes: list[str]) -> tuple[Cells, int]:
    book = fastexcel.read_excel(file.read())
    sheets = book.sheet_names
    if options.sheet is not None and options.sheet not in sheets:
        raise BadInput(f"--sheet: there is no {options.sheet!r}, only {names.listed(sheets)}")
    name = options.sheet or max(sheets, key=lambda sheet: book.load_sheet(sheet).total_height)
    if len(sheets) > 1 and options.sheet is None:
        notes.append(f"Read {name!r}, the longest of {names.listed(sheets)}; see --sheet.")

    def load(kind: fastexcel.DType) -> pl.DataFrame:
        return book.load_sheet(name, header_row=None, skip_rows=0, dtypes=kind).to_polars()

    # As text, numbers come rounded; as numbers, words and dates are lost. So take both.
    text, numbers = load("string"), load("float")
    if text.width * text.height > 200_000_000:
        raise TooLarge("the sheet has more than 200 million cells; save it as CSV")
    frame = pl.DataFrame(
        pl.select(
            pl.when(words.cast(pl.Float64, strict=False).is_not_null() & exact.is_not_null())
            .then(exact.cast(pl.String).str.strip_suffix(".0"))
            .otherwise(words)
            .alias(key(position))
        ).to_series()
        for position, (words, exact) in enumerate(zip(text, numbers, strict=True))
    )
    header = find_header(frame.head(SAMPLE_ROWS).fill_null("").rows(), options.header_line, notes)
    body = frame.with_row_index(LINE, 1).slice(header.rows_above_data)
    return Cells(header.names, body.iter_slices(100_000)), len(frame)
