"""A table without its values: the order and times of its rows, and what to say of it."""

import math
from dataclasses import replace
from datetime import UTC, datetime
from itertools import chain

import numpy as np
import polars as pl

from tailchain.detection.arrays import Ints
from tailchain.errors import BadInput
from tailchain.ingest.files import names
from tailchain.ingest.files.layout import Layout
from tailchain.ingest.files.options import FileOptions
from tailchain.ingest.files.rows import RowDetails
from tailchain.ingest.files.table import SpooledTable, Table
from tailchain.ingest.files.tags import split_tags
from tailchain.ingest.files.times import Times
from tailchain.ingest.files.zones import to_utc
from tailchain.monitor.readings import SECOND, Readings, from_datetime


def outline_of(rows: RowDetails, options: FileOptions, notes: list[str]) -> tuple[Table, slice]:
    """The rows without their values, oldest first, and how to put the file's rows in that order."""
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
    marks = None if rows.marks is None else rows.marks[order]
    readings = Readings((), times, np.empty((len(times), 0)))
    asset_names = tuple(rows.assets.first_lines)
    table = Table(readings, rows.lines[order], marks, asset_names, assets[order])
    return replace(table, timezone=options.timezone), order


def _runs_backwards(times: Ints, series: Ints) -> bool:
    step = pl.col("time").diff()
    steps = pl.DataFrame({"time": times[:1_000_000], "series": series[:1_000_000]}).select(
        step.over("series").sign().sum()
    )
    return bool(steps.item() < 0)


def point_out_repeated_times(outline: Table, notes: list[str]) -> None:
    times, assets = outline.readings.times, outline.asset_codes
    repeats = np.flatnonzero((times[1:] == times[:-1]) & (assets[1:] == assets[:-1])) + 1
    if len(repeats):
        notes.append(
            f"{len(repeats):,} row(s) have the time of the row before, from line "
            f"{outline.lines[repeats[0]]}. If the seconds were lost in saving, see --period."
        )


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


def summarise(
    columns: tuple[str, ...],
    candidates: list[str],
    layout: Layout,
    tables: list[SpooledTable],
    options: FileOptions,
) -> list[str]:
    outline = max(tables, key=len).outline
    sensors = list(dict.fromkeys(name for table in tables for name in table.sensors))
    roles = {
        "time": () if options.period else layout.time,
        f"{len(outline.assets):,} asset(s)": (layout.asset,),
        "label": (layout.label,),
        "sensor names": (layout.tag,),
        "values": () if layout.tag is None else layout.values,
        "quality": (layout.quality, *layout.vouchers),
    }
    parts = [f"{len(outline):,} rows"]
    if options.tag_pattern is not None:
        assets = names.listed((table.outline.assets[0] for table in tables), 5)
        parts = [f"{len(tables):,} asset(s) of up to {parts[0]}: {assets}"]
    used = set(layout.values)
    for role, positions in roles.items():
        if found := [position for position in positions if position is not None]:
            parts.append(f"{role} from {names.listed(columns[i] for i in found)}")
            used.update(found)
    lines = ["; ".join(parts) + ".", f"{len(sensors):,} sensor(s): {names.listed(sensors)}."]
    known = [*columns, *candidates]
    if options.tag_pattern is not None:
        known += chain.from_iterable(split_tags(candidates, options.tag_pattern, []).values())
    unused = [name for i, name in enumerate(columns) if i not in used]
    unused += [name for name in options.ignore if layout.tag is not None and name in candidates]
    if unused:
        lines.append(f"Left out: {names.listed(unused)}.")
    named = filter(None, (*options.ignore, *options.keep, options.label))
    if absent := [name for name in named if names.find(name, known) is None]:
        lines.append(f"Named in an option, but not in the file: {names.listed(absent)}.")
    return lines
