"""A row for each tag and time, turned into a row for each time."""

import itertools
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import replace

import numpy as np

from tailchain.detection.arrays import Bools, Floats, Ints
from tailchain.errors import BadInput, TooLarge
from tailchain.ingest.files import names
from tailchain.ingest.files.header import MAX_COLUMNS
from tailchain.ingest.files.layout import Layout
from tailchain.ingest.files.options import FileOptions, Needs
from tailchain.ingest.files.quality import good_qualities
from tailchain.ingest.files.rows import RowDetails
from tailchain.ingest.files.sensors import choose_sensors
from tailchain.ingest.files.spool import CHUNK_CELLS, Spool
from tailchain.ingest.files.table import SpooledTable, Table
from tailchain.ingest.files.tags import for_each_asset, options_for, split_tags
from tailchain.ingest.holds import holds_after
from tailchain.monitor.readings import SECOND


def _changes(column: Ints) -> Bools:
    return np.append(True, column[1:] != column[:-1])


class _Pivot:
    def __init__(self, assets: Ints, times: Ints, tags: Ints, values: Floats) -> None:
        self.order = np.lexsort((tags, times, assets)).astype(np.uint32)  # the file's rows
        new_row = _changes(times[self.order]) | _changes(assets[self.order])
        repeated = ~(new_row | _changes(tags[self.order]))
        self.repeats = int(repeated.sum())
        if self.repeats:  # Each makes a reading of its own, as two rows of a wide file do.
            places = np.arange(len(repeated), dtype=np.int32)
            turns = places - np.maximum.accumulate(np.where(repeated, 0, places))
            by_turn = np.lexsort((turns, new_row.cumsum(dtype=np.int32)))
            self.order = self.order[by_turn]
            new_row |= _changes(turns[by_turn])
        self._rows = new_row.cumsum(dtype=np.int32) - 1
        self._tags = tags[self.order]
        self._values = values[self.order]
        self.starts = np.flatnonzero(new_row)
        self._times = times[self.order[self.starts]]
        self._assets = assets[self.order[self.starts]]
        self.held = 0

    def _holds_by_pace(self) -> Floats:
        """How long each entry's value stands."""
        holds = np.empty(len(self._rows))
        by_tag = np.argsort(self._tags, kind="stable")
        new_series = _changes(self._tags[by_tag]) | _changes(self._assets[self._rows[by_tag]])
        for entries in np.split(by_tag, np.flatnonzero(new_series)[1:]):
            rows = self._rows[entries]
            times = self._times[rows]
            silences = self._times[rows[1:] - 1] - times[:-1]
            silences[np.isnan(self._values[entries[:-1]])] = 0
            holds[entries] = holds_after(times, np.append(0, silences))
        return holds

    def blocks(self, width: int, hold_seconds: float | None) -> Iterator[Floats]:
        """The wide rows. A tag with no entry at a time keeps its last value for a while."""
        holds = (
            self._holds_by_pace()
            if hold_seconds is None
            else np.broadcast_to(hold_seconds * SECOND, len(self._rows))
        )
        latest = np.full(width, -1)
        step = CHUNK_CELLS // width
        bounds = np.append(self.starts, len(self._rows))
        for start in range(0, len(self.starts), step):
            rows = np.arange(start, min(start + step, len(self.starts)))
            entries = np.arange(bounds[start], bounds[rows[-1] + 1])
            source = np.tile(latest, (len(rows), 1))
            source[self._rows[entries] - start, self._tags[entries]] = entries
            source = np.maximum.accumulate(source, axis=0)
            latest = source[-1]
            origin, here = self._rows[source], rows[:, None]
            usable = (source >= 0) & (self._assets[origin] == self._assets[here])
            usable &= self._times[here] - self._times[origin] <= holds[source]
            values = np.where(usable, self._values[source], np.nan)
            self.held += int(((origin != here) & ~np.isnan(values)).sum())
            yield values


def vouched(
    values: Floats,
    rows: RowDetails,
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


def long_tables(
    entries: Table,
    tags: list[str],
    codes: Ints,
    values: Floats,
    options: FileOptions,
    needs: Needs,
    notes: list[str],
    stack: ExitStack,
) -> list[SpooledTable]:
    """Each entry has a value, and a position in `tags`."""
    if len(tags) > MAX_COLUMNS:
        raise TooLarge(f"the file has {len(tags):,} tags; the limit is {MAX_COLUMNS:,}")
    room = needs.max_bytes

    def widened(
        own: Table, rows: slice | Ints, sensors: dict[str, int], own_notes: list[str]
    ) -> SpooledTable:
        nonlocal room
        spool = stack.enter_context(closing(Spool(len(sensors), room)))
        columns = np.searchsorted(list(sensors.values()), codes[rows]).astype(np.int32)
        outline = _widen(own, columns, values[rows], spool, options, own_notes)
        room = None if room is None else room - spool.rows * spool.width
        places = np.arange(spool.rows, dtype=np.uint32)
        table = SpooledTable(outline, tuple(sensors), spool, places, np.arange(spool.width))
        own_options = options_for(options, sensors, tags)
        return choose_sensors(table, spool.sample(), {}, own_options, needs, own_notes)

    if options.tag_pattern is None:
        return [widened(entries, slice(None), {tag: i for i, tag in enumerate(tags)}, notes)]
    by_tag = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes)))

    def table_of(asset: str, sensors: dict[str, int], own_notes: list[str]) -> SpooledTable:
        rows = np.sort(np.concatenate([by_tag[tag] for tag in sensors.values()]))
        return widened(replace(entries[rows], assets=(asset,)), rows, sensors, own_notes)

    return for_each_asset(split_tags(tags, options.tag_pattern, notes), table_of, notes)


def _widen(
    entries: Table, tags: Ints, values: Floats, spool: Spool, options: FileOptions, notes: list[str]
) -> Table:
    pivot = _Pivot(entries.asset_codes, entries.readings.times, tags, values)
    for block in pivot.blocks(spool.width, options.hold):
        spool.append(block)
    if pivot.held:
        span = (
            "as long as its pace suggests" if options.hold is None else f"up to {options.hold:g} s"
        )
        notes.append(
            f"{pivot.held:,} gap(s) were filled with the tag's last value, for {span}; see --hold."
        )
    if pivot.repeats:
        notes.append(
            f"{pivot.repeats:,} value(s) repeat a tag and a time, and make readings of their own. "
            "If that is wrong, see --timezone and --asset-column."
        )
    outline = entries[pivot.order[pivot.starts]]
    if entries.marks is None:
        return outline
    return replace(outline, marks=np.maximum.reduceat(entries.marks[pivot.order], pivot.starts))
