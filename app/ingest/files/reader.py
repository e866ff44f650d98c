"""From a file to a table."""

import io
import itertools
import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import IO

import numpy as np
import polars as pl

from app.detection.arrays import Floats, Ints
from app.errors import BadInput, TooLarge
from app.ingest.files import names
from app.ingest.files.cells import LINE
from app.ingest.files.containers import DAMAGE, open_cells
from app.ingest.files.header import MAX_COLUMNS
from app.ingest.files.layout import Layout, find_layout
from app.ingest.files.long import Pivot
from app.ingest.files.options import FileOptions
from app.ingest.files.quality import good_qualities
from app.ingest.files.rows import RowReader, Rows
from app.ingest.files.sensors import choose_sensors, report_words
from app.ingest.files.spool import Spool
from app.ingest.files.table import SpooledTable, Table
from app.ingest.files.times import Times
from app.ingest.files.zones import to_utc
from app.monitor.readings import SECOND, Readings, from_datetime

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
            table = _read(file, options, need_times, progress, max_bytes, stack)
        except BadInput as error:
            raise type(error)(f"{prefix}{error}") from None
        except DAMAGE as error:
            cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
            raise BadInput(f"{prefix}cannot read the file: {cause}") from None
        yield table


def _read(
    file: IO[bytes],
    options: FileOptions,
    need_times: bool,
    progress: Progress | None,
    max_bytes: int | None,
    stack: ExitStack,
) -> SpooledTable:
    notes: list[str] = []
    cells, share_read = open_cells(file, options, max_bytes, notes)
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
        if progress:
            progress(min(share_read(chunk[LINE][-1]), 1.0))
    rows = reader.finish()
    outline, newest_first = _outline(rows, options, notes)
    words = {cells.names[position]: found for position, found in reader.numbers.words.items()}
    candidates = [cells.names[position] for position in layout.values]

    if is_long:
        candidates = list(rows.tags.first_lines)
        if len(candidates) > MAX_COLUMNS:
            raise TooLarge(f"the file has {len(candidates):,} tags; the limit is {MAX_COLUMNS:,}")
        values = _vouched(
            spool.read(0, spool.rows)[:, 0], rows, cells.names, layout, options, notes
        )
        spool = stack.enter_context(closing(Spool(len(candidates), max_bytes)))
        order = slice(None, None, -1 if newest_first else 1)
        outline = _widen(outline, rows.tags.codes[order], values[order], spool, options, notes)
        if options.label is not None and layout.label is None:
            outline = _labelled(outline, spool, names.require(options.label, candidates, "--label"))
        report_words(words, notes)
        words, newest_first = {}, False

    chosen = choose_sensors(candidates, spool, words, options, notes)
    sensors = tuple(candidates[i] for i in chosen)
    notes[:0] = _summary(cells.names, candidates, layout, sensors, outline, options)
    outline = replace(outline, notes=tuple(notes))
    return SpooledTable(outline, sensors, spool, np.array(chosen), newest_first)


def _outline(rows: Rows, options: FileOptions, notes: list[str]) -> tuple[Table, bool]:
    """The rows without their values, oldest first, and whether that reversed them."""
    assets = rows.assets.codes
    newest_first = False
    if rows.times is not None:
        series = assets
        if rows.tags.first_lines:
            series = assets.astype(np.int64) * len(rows.tags.first_lines) + rows.tags.codes
        newest_first = _runs_backwards(rows.times.values, series)
    order = slice(None, None, -1 if newest_first else 1)
    if rows.times is None:
        times = _counted_times(assets, options)
    else:
        wall = Times(rows.times.values[order], rows.times.local[order])
        times = np.ascontiguousarray(to_utc(wall, series[order], rows.lines[order], options, notes))
    if newest_first:
        notes.append("The file runs newest first, so it was read from the end.")
    labels = None if rows.labels is None else rows.labels[order]
    readings = Readings((), times, np.empty((len(times), 0)))
    asset_names = tuple(rows.assets.first_lines)
    return Table(readings, rows.lines[order], labels, asset_names, assets[order], ()), newest_first


def _runs_backwards(times: Ints, series: Ints) -> bool:
    step = pl.col("time").diff()
    steps = pl.DataFrame({"time": times[:1_000_000], "series": series[:1_000_000]}).select(
        step.over("series").sign().sum()
    )
    return bool(steps.item() < 0)


def _counted_times(assets: Ints, options: FileOptions) -> Ints:
    period = 1.0 if options.period is None else options.period
    if not (math.isfinite(period) and 1e-6 <= period <= 6e9 / len(assets)):
        raise BadInput(
            "--period must be above 0, and small enough for the rows to fit in 190 years"
        )
    try:
        start = datetime.fromisoformat(options.start)
    except ValueError:
        raise BadInput(f"--start {options.start!r} is not like 2027-01-02T08:00:00Z") from None
    counts = pl.DataFrame({"asset": assets}).select(pl.int_range(pl.len()).over("asset"))
    offsets = (counts.to_series().to_numpy() * (period * SECOND)).round().astype(np.int64)
    return np.asarray(offsets + from_datetime(start if start.tzinfo else start.replace(tzinfo=UTC)))


def _vouched(
    values: Floats,
    rows: Rows,
    columns: tuple[str, ...],
    layout: Layout,
    options: FileOptions,
    notes: list[str],
) -> Floats:
    if layout.quality is None:
        return values
    column = columns[layout.quality]
    good = np.array(good_qualities(rows.qualities.first_lines, column, options.quality, notes))
    bad = ~good[rows.qualities.codes]
    if bad.all():
        raise BadInput(f"column {column!r} marks every value as bad. Check --quality")
    if bad.any():
        kinds = names.listed(itertools.compress(rows.qualities.first_lines, ~good), 8)
        notes.append(f"{bad.sum():,} value(s) are missing because {column!r} is {kinds}.")
    return np.where(bad, np.nan, values)


def _widen(
    entries: Table, tags: Ints, values: Floats, spool: Spool, options: FileOptions, notes: list[str]
) -> Table:
    pivot = Pivot(entries.asset_codes, entries.readings.times, tags, values)
    for block in pivot.blocks(spool.width, options.hold):
        spool.append(block)
    if pivot.held:
        notes.append(
            f"{pivot.held:,} gap(s) were filled with the tag's last value, "
            f"for up to {options.hold:g} s; see --hold."
        )
    if pivot.repeats:
        notes.append(
            f"{pivot.repeats:,} value(s) repeat a tag and a time, and make readings of their own. "
            "If that is wrong, see --timezone and --asset-column."
        )
    outline = entries[pivot.order[pivot.starts]]
    if entries.labels is None:
        return outline
    return replace(
        outline, labels=np.logical_or.reduceat(entries.labels[pivot.order], pivot.starts)
    )


def _labelled(outline: Table, spool: Spool, tag: int) -> Table:
    starts = range(0, spool.rows, 1000)
    flags = [spool.read(start, min(start + 1000, spool.rows))[:, tag] > 0 for start in starts]
    return replace(outline, labels=np.concatenate(flags))


def _summary(
    columns: tuple[str, ...],
    candidates: list[str],
    layout: Layout,
    sensors: tuple[str, ...],
    outline: Table,
    options: FileOptions,
) -> list[str]:
    roles = {
        "time": () if options.period else layout.time,
        f"{len(outline.assets):,} asset(s)": (layout.asset,),
        "label": (layout.label,),
        "sensor names": (layout.tag,),
        "values": () if layout.tag is None else layout.values,
        "quality": (layout.quality,),
    }
    parts = [f"{len(outline):,} rows"]
    used = set(layout.values)
    for role, positions in roles.items():
        if found := [position for position in positions if position is not None]:
            parts.append(f"{role} from {names.listed(columns[i] for i in found)}")
            used.update(found)
    lines = ["; ".join(parts) + ".", f"{len(sensors):,} sensor(s): {names.listed(sensors)}."]
    known = [*columns, *candidates]
    unused = [name for i, name in enumerate(columns) if i not in used]
    unused += [name for name in options.ignore if layout.tag is not None and name in candidates]
    if unused:
        lines.append(f"Left out: {names.listed(unused)}.")
    if absent := [n for n in (*options.ignore, *options.keep) if names.find(n, known) is None]:
        lines.append(f"Named in an option, but not in the file: {names.listed(absent)}.")
    return lines
