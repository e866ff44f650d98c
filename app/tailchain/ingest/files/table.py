"""What a file holds, once read."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from tailchain.detection.arrays import Bools, Floats, Ints
from tailchain.ingest.files.labels import FAULTY
from tailchain.ingest.files.spool import CHUNK_CELLS, Spool
from tailchain.monitor.readings import Readings


@dataclass(frozen=True)
class Table:
    readings: Readings
    lines: Ints  # where each row is in the file, from 1
    marks: Ints | None  # HEALTHY, FAULTY or UNKNOWN, by --label or else by a column named like one
    assets: tuple[str, ...]  # empty for a file that names none
    asset_codes: Ints  # for each row, a position in `assets`
    notes: tuple[str, ...] = ()  # sentences for the user
    timezone: str | None = None  # of the file's local times, and so of those that refer to it

    def __len__(self) -> int:
        return len(self.readings)

    def __getitem__(self, rows: slice | Ints) -> Table:
        return replace(
            self,
            readings=self.readings[rows],
            lines=self.lines[rows],
            marks=None if self.marks is None else self.marks[rows],
            asset_codes=self.asset_codes[rows],
        )

    @property
    def labels(self) -> Bools | None:
        """Which rows are marked as faulty."""
        return None if self.marks is None else self.marks == FAULTY

    def by_asset(self) -> Iterator[tuple[str, Table]]:
        return ((name, self[rows]) for name, rows in self.rows_by_asset())

    def rows_by_asset(self) -> Iterator[tuple[str, slice | Ints]]:
        """Each asset's rows, in order. In a file that names none, all of them under ""."""
        if not self.assets:
            yield "", slice(None)
            return
        order = np.argsort(self.asset_codes, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(self.asset_codes[order])) + 1):
            if len(rows):
                yield self.assets[self.asset_codes[rows[0]]], rows


@dataclass(frozen=True)
class SpooledTable:
    """A table of any size, already checked from end to end, to be taken a chunk at a time."""

    outline: Table  # everything but the sensors and their values
    sensors: tuple[str, ...]
    spool: Spool
    rows: Ints  # the rows' places in the spool
    columns: Ints  # and the sensors'

    def __len__(self) -> int:
        return len(self.outline)

    def __getitem__(self, rows: slice | Ints) -> SpooledTable:
        return replace(self, outline=self.outline[rows], rows=self.rows[rows])

    @property
    def times(self) -> Ints:
        return self.outline.readings.times

    def chunks(self, rows: int) -> Iterator[Table]:
        return (self[start : start + rows].whole() for start in range(0, len(self), rows))

    def whole(self) -> Table:
        values = np.empty((len(self), len(self.sensors)))
        stretches = self.rows // max(CHUNK_CELLS // self.spool.width, 1)
        order = np.argsort(stretches, kind="stable")
        for at in filter(len, np.split(order, np.flatnonzero(np.diff(stretches[order])) + 1)):
            first, last = int(self.rows[at].min()), int(self.rows[at].max())
            stored = self.spool.read(first, last + 1)
            values[at] = stored.take(self.columns, axis=1)[self.rows[at] - first]
        self._settle_switches(values)
        return replace(self.outline, readings=Readings(self.sensors, self.times, values))

    def _settle_switches(self, values: Floats) -> None:
        for i in np.flatnonzero(self.spool.switches[self.columns]):
            column = values[:, i]
            worded = np.isinf(column)
            is_switch = self.spool.two_valued[self.columns[i]]
            column[worded] = column[worded] > 0 if is_switch else np.nan


def kept_apart(tables: list[SpooledTable]) -> list[SpooledTable]:
    """Tables that share a spool get one each, or reading each would read them all."""
    if len(tables) < 2 or tables[0].spool is not tables[1].spool:
        return tables
    parts = [(np.sort(table.rows), table.columns) for table in tables]
    return [
        replace(
            table,
            spool=spool,
            rows=rows.searchsorted(table.rows).astype(np.uint32),
            columns=np.arange(spool.width),
        )
        for table, (rows, _), spool in zip(tables, parts, tables[0].spool.split(parts), strict=True)
    ]
