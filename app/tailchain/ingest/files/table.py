"""What a file holds, once read."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from tailchain.detection.arrays import Bools, Floats, Ints
from tailchain.ingest.files.spool import Spool
from tailchain.monitor.readings import Readings

_CHUNK_CELLS = 1 << 20


@dataclass(frozen=True)
class Table:
    readings: Readings
    lines: Ints  # where each row is in the file, from 1
    labels: Bools | None
    assets: tuple[str, ...]  # empty without an asset column
    asset_codes: Ints  # for each row, a position in `assets`
    notes: tuple[str, ...]  # sentences for the user

    def __len__(self) -> int:
        return len(self.readings)

    def __getitem__(self, rows: slice | Ints) -> "Table":
        return replace(
            self,
            readings=self.readings[rows],
            lines=self.lines[rows],
            labels=None if self.labels is None else self.labels[rows],
            asset_codes=self.asset_codes[rows],
        )

    def by_asset(self, default: str = "") -> Iterator[tuple[str, "Table"]]:
        """Each asset's rows, in order. Without an asset column, all of them under `default`."""
        if not self.assets:
            yield default, self
            return
        order = np.argsort(self.asset_codes, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(self.asset_codes[order])) + 1):
            if len(rows):
                yield self.assets[self.asset_codes[rows[0]]], self[rows]


@dataclass(frozen=True)
class SpooledTable:
    """A table of any size, already checked from end to end, to be taken a chunk at a time."""

    outline: Table  # everything but the sensors and their values
    sensors: tuple[str, ...]
    spool: Spool
    columns: Ints  # the sensors' places in the spool
    newest_first: bool

    def __len__(self) -> int:
        return len(self.outline)

    @property
    def notes(self) -> tuple[str, ...]:
        return self.outline.notes

    def chunks(self, rows: int | None = None) -> Iterator[Table]:
        step = rows or self._chunk_rows
        for start in range(0, len(self), step):
            stop = min(start + step, len(self))
            yield self._filled(self.outline[start:stop], self._values(start, stop))

    def whole(self) -> Table:
        values = np.empty((len(self), len(self.sensors)))
        for start in range(0, len(self), self._chunk_rows):
            stop = min(start + self._chunk_rows, len(self))
            values[start:stop] = self._values(start, stop)
        return self._filled(self.outline, values)

    @property
    def _chunk_rows(self) -> int:
        return _CHUNK_CELLS // self.spool.width

    def _filled(self, outline: Table, values: Floats) -> Table:
        return replace(outline, readings=Readings(self.sensors, outline.readings.times, values))

    def _values(self, start: int, stop: int) -> Floats:
        if self.newest_first:
            stored = self.spool.read(len(self) - stop, len(self) - start)[::-1]
        else:
            stored = self.spool.read(start, stop)
        values = stored.take(self.columns, axis=1)
        for i in np.flatnonzero(self.spool.switches[self.columns]):
            column = values[:, i]
            worded = np.isinf(column)
            is_switch = self.spool.two_valued[self.columns[i]]
            column[worded] = column[worded] > 0 if is_switch else np.nan
        return values
