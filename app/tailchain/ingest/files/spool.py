"""Rows of numbers that move to a temporary file once they outgrow memory."""

import copy
import tempfile
from collections.abc import Sequence

import numpy as np

from tailchain.detection.arrays import Floats, Ints
from tailchain.errors import TooLarge

CHUNK_CELLS = 1 << 20
_IN_MEMORY = 64 << 20
_CELL_BYTES = 8


class Spool:
    """Also keeps the few facts about each column that need all of its rows."""

    def __init__(self, width: int, max_bytes: int | None) -> None:
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115
        self._max_bytes = max_bytes
        self._first_cell = 0
        self.width = width
        self.rows = 0
        self.numbers = np.zeros(width, np.int64)
        self.switches = np.zeros(width, np.int64)
        self.two_valued = np.ones(width, bool)  # no number but 0, 1 or -1

    def append(self, values: Floats) -> None:
        self.rows += len(values)
        if self._max_bytes is not None and self.rows * self.width > self._max_bytes:
            raise TooLarge(f"the file makes a table of more than {self._max_bytes:,} cells")
        finite = np.isfinite(values)
        self.numbers += finite.sum(axis=0)
        if not finite.all():
            self.switches += np.isinf(values).sum(axis=0)
        open_ = np.flatnonzero(self.two_valued)
        sizes = np.abs(values[:, open_])
        self.two_valued[open_] = ((sizes == 0) | (sizes == 1) | ~finite[:, open_]).all(axis=0)
        self._file.write(values.tobytes())

    def read(self, start: int, stop: int) -> Floats:
        values = np.empty((stop - start, self.width))
        self._seek(start)
        self._file.readinto(values.data)
        return values

    def split(self, parts: Sequence[tuple[Ints, Ints]]) -> list[Spool]:
        """A spool for each part's ascending rows and its columns, all in one pass.

        They lie further on in the same file, and close with it.
        """
        spools, free = [], self.rows * self.width
        for rows, columns in parts:
            spools.append(own := copy.copy(self))
            own._first_cell, own.rows, own.width = free, len(rows), len(columns)
            own.numbers, own.switches = self.numbers[columns], self.switches[columns]
            own.two_valued = self.two_valued[columns]
            free += own.rows * own.width
        if free * _CELL_BYTES > _IN_MEMORY:
            self._file.rollover()
        step = max(CHUNK_CELLS // self.width, 1)
        for start in range(0, self.rows, step):
            values = self.read(start, min(start + step, self.rows))
            for own, (rows, columns) in zip(spools, parts, strict=True):
                first, end = rows.searchsorted(np.array([start, start + step], rows.dtype))
                own._seek(int(first))
                self._file.write(values[np.ix_(rows[first:end] - start, columns)].tobytes())
        return spools

    def _seek(self, row: int) -> None:
        self._file.seek((self._first_cell + row * self.width) * _CELL_BYTES)

    def sample(self) -> Floats:
        return self.read(0, min(self.rows, 1000))

    def close(self) -> None:
        self._file.close()
