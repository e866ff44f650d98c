"""A row for each tag and time, turned into a row for each time."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tailchain.detection.arrays import Bools, Floats, Ints
from tailchain.errors import BadInput
from tailchain.ingest.files import names
from tailchain.ingest.files.layout import Layout
from tailchain.ingest.files.options import FileOptions
from tailchain.ingest.files.quality import good_qualities
from tailchain.ingest.files.rows import Rows
from tailchain.ingest.files.spool import Spool
from tailchain.ingest.files.table import Table
from tailchain.ingest.holds import holds_after
from tailchain.monitor.readings import SECOND

_CHUNK_CELLS = 1 << 20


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
        step = _CHUNK_CELLS // width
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


def widen(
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
    if entries.labels is None:
        return outline
    return replace(
        outline, labels=np.logical_or.reduceat(entries.labels[pivot.order], pivot.starts)
    )


def labelled(outline: Table, spool: Spool, tag: int) -> Table:
    starts = range(0, spool.rows, 1000)
    flags = [spool.read(start, min(start + 1000, spool.rows))[:, tag] > 0 for start in starts]
    return replace(outline, labels=np.concatenate(flags))
