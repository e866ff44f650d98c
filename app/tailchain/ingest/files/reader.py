"""From a file to a table."""

import io
import itertools
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO

import numpy as np
import polars as pl

from tailchain.errors import BadInput, TooLarge
from tailchain.ingest.files import names
from tailchain.ingest.files.cells import LINE, Cells
from tailchain.ingest.files.containers import DAMAGE, frame_cells, open_cells
from tailchain.ingest.files.header import MAX_COLUMNS
from tailchain.ingest.files.layout import find_layout
from tailchain.ingest.files.long import labelled, vouched, widen
from tailchain.ingest.files.options import FileOptions
from tailchain.ingest.files.outline import outline_of, point_out_repeated_times, summarise
from tailchain.ingest.files.rows import RowReader
from tailchain.ingest.files.sensors import choose_sensors, report_words
from tailchain.ingest.files.spool import Spool
from tailchain.ingest.files.table import SpooledTable, Table

Progress = Callable[[float], None]


def read_table(
    source: Path | bytes,
    options: FileOptions,
    *,
    need_times: bool = True,
    progress: Progress | None = None,
    max_bytes: int | None = None,
) -> Table:
    """A whole file, oldest first.

    Without `need_times`, a wide file's rows keep their order and their times only count them.
    `progress` is told the share read so far. `max_bytes` is for uploads: it admits only CSV, and
    limits both its unpacked size and the number of cells in the table.
    """
    with open_table(
        source, options, need_times=need_times, progress=progress, max_bytes=max_bytes
    ) as table:
        return table.whole()


@contextmanager
def open_table(
    source: Path | bytes,
    options: FileOptions,
    *,
    need_times: bool = True,
    progress: Progress | None = None,
    max_bytes: int | None = None,
) -> Iterator[SpooledTable]:
    """Like `read_table`, but the values wait on disk and are taken in chunks."""
    prefix = f"{source}: " if isinstance(source, Path) else ""
    with ExitStack() as stack:
        try:
            file: IO[bytes] = source.open("rb") if isinstance(source, Path) else io.BytesIO(source)
            stack.enter_context(file)
            if not file.seekable():  # a pipe
                file = io.BytesIO(file.read())
            notes: list[str] = []
            cells, share_read = open_cells(file, options, max_bytes, notes)
            if progress:
                cells = replace(cells, chunks=_reported(cells.chunks, share_read, progress))
            table = _read(cells, options, need_times, max_bytes, notes, stack)
        except BadInput as error:
            raise type(error)(f"{prefix}{error}") from None
        except DAMAGE as error:
            cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
            raise BadInput(f"{prefix}cannot read the file: {cause}") from None
        yield table


def read_frame(frame: pl.DataFrame, options: FileOptions) -> Table:
    """A frame, read as a file of the same cells would be. Its `lines` count rows from 0."""
    with ExitStack() as stack:
        cells, _ = frame_cells(frame.lazy(), first_line=0)
        return _read(cells, options, True, None, [], stack).whole()


def _reported(
    chunks: Iterator[pl.DataFrame], share_read: Callable[[int], float], progress: Progress
) -> Iterator[pl.DataFrame]:
    for chunk in filter(len, chunks):
        yield chunk
        progress(min(share_read(chunk[LINE][-1]), 1.0))


def _read(
    cells: Cells,
    options: FileOptions,
    need_times: bool,
    max_bytes: int | None,
    notes: list[str],
    stack: ExitStack,
) -> SpooledTable:
    first = next(filter(len, cells.chunks), None)
    if first is None:
        raise BadInput("the file has a header but no data rows")
    layout = find_layout(cells.names, first.head(5000), options, need_times)
    is_long = layout.tag is not None
    timed = is_long or (need_times and options.period is None)
    reader = RowReader(cells, layout, options, timed, notes)
    spool = stack.enter_context(closing(Spool(len(layout.values), max_bytes)))
    for chunk in itertools.chain([first], cells.chunks):
        spool.append(reader.read(chunk))
    rows = reader.finish()
    outline, newest_first = outline_of(rows, options, notes)
    words = {cells.names[position]: found for position, found in reader.numbers.words.items()}
    candidates = [cells.names[position] for position in layout.values]

    if is_long:
        candidates = list(rows.tags.first_lines)
        if len(candidates) > MAX_COLUMNS:
            raise TooLarge(f"the file has {len(candidates):,} tags; the limit is {MAX_COLUMNS:,}")
        values = vouched(spool.read(0, spool.rows)[:, 0], rows, cells.names, layout, options, notes)
        spool = stack.enter_context(closing(Spool(len(candidates), max_bytes)))
        order = slice(None, None, -1 if newest_first else 1)
        outline = widen(outline, rows.tags.codes[order], values[order], spool, options, notes)
        if options.label is not None and layout.label is None:
            outline = labelled(outline, spool, names.require(options.label, candidates, "--label"))
        report_words(words, notes)
        words, newest_first = {}, False

    elif need_times:
        point_out_repeated_times(outline, notes)

    chosen = choose_sensors(candidates, spool, words, options, notes)
    sensors = tuple(candidates[i] for i in chosen)
    notes[:0] = summarise(cells.names, candidates, layout, sensors, outline, options)
    outline = replace(outline, notes=tuple(notes))
    return SpooledTable(outline, sensors, spool, np.array(chosen), newest_first)
