"""From a file to a table for each asset."""

import itertools
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from tailchain.errors import BadInput
from tailchain.ingest.files.cells import LINE, Cells
from tailchain.ingest.files.containers import frame_cells, open_cells, opened
from tailchain.ingest.files.layout import find_layout
from tailchain.ingest.files.long import long_tables, vouched
from tailchain.ingest.files.options import FileOptions, Needs
from tailchain.ingest.files.outline import outline_of, point_out_repeated_times, summarise
from tailchain.ingest.files.rows import RowReader
from tailchain.ingest.files.sensors import report_words
from tailchain.ingest.files.spans import describe_times, rows_between
from tailchain.ingest.files.spool import Spool
from tailchain.ingest.files.table import SpooledTable, Table, kept_apart
from tailchain.ingest.files.wide import wide_tables
from tailchain.ingest.files.zones import zone_in

Progress = Callable[[float], None]

_MOST_NOTES = 30


@contextmanager
def open_assets(
    source: Path | bytes, options: FileOptions, needs: Needs, progress: Progress | None = None
) -> Iterator[dict[str, SpooledTable]]:
    """Each asset's rows, oldest first, under "" if the file names no asset.

    The values wait on disk until the block ends. `progress` is told the share read so far.
    """
    with ExitStack() as stack:
        assets = {
            asset: table[rows]
            for table in _read_file(source, options, needs, progress, stack)
            for asset, rows in table.outline.rows_by_asset()
        }
        yield dict(zip(assets, kept_apart(list(assets.values())), strict=True))


def read_table(
    source: Path | bytes,
    options: FileOptions,
    *,
    need_times: bool = True,
    max_bytes: int | None = None,
) -> Table:
    """A whole file in memory, oldest first."""
    with ExitStack() as stack:
        needs = Needs(times=need_times, max_bytes=max_bytes)
        return _only(_read_file(source, options, needs, None, stack))


def read_frame(frame: pl.DataFrame, options: FileOptions, needs: Needs) -> Table:
    """A frame, read as a file of the same cells would be. Its `lines` count rows from 0."""
    with ExitStack() as stack:
        cells, _ = frame_cells(frame.lazy(), first_line=0)
        return _only(_read(cells, options, needs, [], stack))


def _only(tables: list[SpooledTable]) -> Table:
    if len(tables) > 1:
        raise BadInput(f"--tag-pattern finds {len(tables):,} assets, where one is wanted")
    return tables[0].whole()


def _read_file(
    source: Path | bytes,
    options: FileOptions,
    needs: Needs,
    progress: Progress | None,
    stack: ExitStack,
) -> list[SpooledTable]:
    notes: list[str] = []
    with opened(source) as file:
        try:
            cells, share_read = open_cells(file, options, needs.max_bytes, notes)
            if progress:
                cells = replace(cells, chunks=_reported(cells.chunks, share_read, progress))
            return _read(cells, options, needs, notes, stack)
        except BadInput as error:
            sheet = [note for note in notes if note.endswith("see --sheet.")]  # may be the cause
            raise type(error)(". ".join([str(error), *sheet])) from None


def _reported(
    chunks: Iterator[pl.DataFrame], share_read: Callable[[int], float], progress: Progress
) -> Iterator[pl.DataFrame]:
    for chunk in filter(len, chunks):
        yield chunk
        progress(min(share_read(chunk[LINE][-1]), 1.0))


def _read(
    cells: Cells, options: FileOptions, needs: Needs, notes: list[str], stack: ExitStack
) -> list[SpooledTable]:
    """One table, or with --tag-pattern one for each asset, since their sensors may differ."""
    first = next(filter(len, cells.chunks), None)
    if first is None:
        raise BadInput("the file has a header but no data rows")
    layout = find_layout(cells.names, first.head(5000), options, needs)
    is_long = layout.tag is not None
    timed = is_long or (needs.times and options.period is None)
    if timed and options.timezone is None:
        options = options.in_zone(zone_in([cells.names[i] for i in layout.time], notes))
    reader = RowReader(cells, layout, options, timed, notes)
    spool = stack.enter_context(closing(Spool(len(layout.values), needs.max_bytes)))
    for chunk in itertools.chain([first], cells.chunks):
        spool.append(reader.read(chunk))
    rows = reader.finish()
    outline, order = outline_of(rows, options, notes)
    words = {cells.names[position]: found for position, found in reader.numbers.words.items()}

    if is_long:
        tags = list(rows.tags.first_lines)
        values = vouched(spool.read(0, spool.rows)[:, 0], rows, cells.names, layout, options, notes)
        report_words(words, notes)
        codes = rows.tags.codes[order]
        tables = long_tables(outline, tags, codes, values[order], options, needs, notes, stack)
    else:
        tags = [cells.names[position] for position in layout.values]
        if needs.times:
            point_out_repeated_times(outline, notes)
        places = np.arange(spool.rows, dtype=np.uint32)[order]
        every = SpooledTable(outline, tuple(tags), spool, places, np.arange(len(tags)))
        tables = wide_tables(every, words, options, needs, notes)

    if options.from_ is not None or options.until is not None:
        tables = [table[rows_between(table.times, options)] for table in tables]
        if not (tables := list(filter(len, tables))):
            raise BadInput(
                f"--from and --until leave no row: {describe_times(outline.readings.times)}"
            )
    notes = summarise(cells.names, tags, layout, tables, options) + list(dict.fromkeys(notes))
    if len(notes) > _MOST_NOTES:
        notes[_MOST_NOTES:] = [f"There are {len(notes) - _MOST_NOTES:,} more such remarks."]
    return [replace(each, outline=replace(each.outline, notes=tuple(notes))) for each in tables]
