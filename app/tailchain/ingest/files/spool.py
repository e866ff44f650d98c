"""Rows of numbers that move to a temporary file once they outgrow memory."""

import tempfile

import numpy as np

from tailchain.detection.arrays import Floats
from tailchain.errors import TooLarge

_IN_MEMORY = 64 << 20


class Spool:
    """Also keeps the few facts about each column that need all of its rows."""

    def __init__(self, width: int, max_bytes: int | None) -> None:
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115
        self._max_bytes = max_bytes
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
        self._file.seek(start * self.width * values.itemsize)
        self._file.readinto(values.data)
        return values

    def sample(self) -> Floats:
        return self.read(0, min(self.rows, 1000))

    def close(self) -> None:
        self._file.close()
