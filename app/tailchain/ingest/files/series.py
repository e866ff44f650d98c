"""Noticing that a wide file chains several tags or machines into one series."""

import numpy as np
import polars as pl

from tailchain.detection.arrays import Bools, Ints
from tailchain.errors import BadInput
from tailchain.ingest.files.cells import text_of

_INTERLEAVED = 0.3  # of rows differ from the row before; an operating mode lasts longer


class NameChanges:
    """Where a column of text differs from the row before."""

    def __init__(self, position: int, name: str) -> None:
        self._position, self._name = position, name
        self._last: str | None = None
        self._changes: list[Bools] = []

    def read(self, chunk: pl.DataFrame) -> None:
        if len(chunk):
            text = text_of(chunk, self._position).fill_null("")
            self._changes.append((text != text.shift(fill_value=self._last or "")).to_numpy())
            self._last = text[-1]

    def refuse_mixed_series(self, times: Ints, assets: Ints, *, one_sensor: bool) -> None:
        """The times start again where the name changes, or the names take turns at one column."""
        within = assets[1:] == assets[:-1]
        changes, steps = np.concatenate(self._changes)[1:][within], np.sign(np.diff(times))[within]
        restarts = steps == (-1 if steps.sum() >= 0 else 1)
        stacked = 2 * (changes & restarts).sum() > max(changes.sum(), restarts.sum())
        if stacked or (one_sensor and changes.sum() > max(_INTERLEAVED * len(changes), 20)):
            raise BadInput(
                f"column {self._name!r} seems to tell several series apart. If it names machines, "
                "add --asset-column; if sensors, --tag-column and --value-column; otherwise "
                "--ignore it"
            )
