"""Cells from each kind of file, which is known by its first bytes and not by its name."""

import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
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
_DAMAGE = (
    EOFError,
    OSError,
    zlib.error,
    zipfile.BadZipFile,
    fastexcel.FastExcelError,
    pl.exceptions.PolarsError,
    pl.exceptions.PanicException,
)
_PARQUET, _ZIP, _OLD_OFFICE = b"PAR1", b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_NO_TABLE = {
    rb"%PDF-": "a PDF",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\0|MM\0\*|RIFF....WEBP|BM....\0\0\0\0": "a picture",
    rb"....ftyp(hei[cx]|mif1|avif)|(<\?xml[^>]*>\s*)?<svg": "a picture",
    rb"(?i:(\xef\xbb\xbf)?\s*<(!doctype html|html))": "a web page",
    rb"7z\xbc\xaf|Rar!\x1a|\xfd7zXZ|BZh[1-9]1AY|\x28\xb5\x2f\xfd": "an archive",
    rb"SQLite format 3": "a database",
}


@contextmanager
def opened(source: Path | bytes) -> Iterator[IO[bytes]]:
    """Whatever goes wrong while the file is read becomes an error that names it."""
    prefix = f"{source}: " if isinstance(source, Path) else ""
    try:
        with source.open("rb") if isinstance(source, Path) else io.BytesIO(source) as file:
            yield file if file.seekable() else io.BytesIO(file.read())  # a pipe
    except BadInput as error:
        raise type(error)(f"{prefix}{error}") from None
    except _DAMAGE as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise BadInput(f"{prefix}cannot read the file: {cause}") from None


def is_unpacked_whole(content: bytes) -> bool:
    """Whether it goes to a library that cannot be held to a limit on memory."""
    return content.startswith((_PARQUET, _ZIP, _OLD_OFFICE))


def open_cells(
    file: IO[bytes], options: FileOptions, max_bytes: int | None, notes: list[str]
) -> tuple[Cells, Callable[[int], float]]:
    """The cells, and a function from the line reached to the share of the file read."""
    size = file.seek(0, 2)
    file.seek(0)
    head = file.read(256)
    if kind := _other_kind(head, file):
        raise BadInput(f"this is {kind}, not a table. Give the readings as CSV, Parquet or xlsx")
    file.seek(0)
    if is_unpacked_whole(head):
        if head.startswith(_PARQUET):
            cells, rows = frame_cells(pl.scan_parquet(file), first_line=1)
        else:
            cells, rows = _workbook(file, options, notes)
        if max_bytes is not None and rows * len(cells.names) > max_bytes:
            raise TooLarge("the file has too many cells to upload; use `tailchain send`")
        return cells, lambda line: line / max(rows, 1)
    stream = cast(IO[bytes], gzip.open(file)) if head[:2] == b"\x1f\x8b" else file  # noqa: SIM115
    cells = delimited_cells(stream, options, max_bytes, notes)
    return cells, lambda _: 1.0 if file.closed else file.tell() / size


def _other_kind(head: bytes, file: IO[bytes]) -> str | None:
    if not head.startswith(_ZIP):
        return next(
            (kind for start, kind in _NO_TABLE.items() if re.match(start, head, re.S)), None
        )
    with zipfile.ZipFile(file) as archive:
        tops = {name.partition("/")[0] for name in archive.namelist()}
    if tops & {"xl", "content.xml"}:
        return None
    return "an Office document" if tops & {"word", "ppt"} else "a zip archive"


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

    def promise(name: str) -> tuple[bool, int]:
        sheet = book.load_sheet(name)
        return sheet.width > 1 and sheet.total_height > 1, sheet.total_height * sheet.width

    name = options.sheet or max(sheets, key=promise)
    if len(sheets) > 1 and options.sheet is None:
        notes.append(f"Read {name!r}, the largest table of {names.listed(sheets)}; see --sheet.")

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
    return Cells(header.names, body.iter_slices(100_000), None, header.skipped), len(frame)
