"""A row for each tag and time, turned into a row for each time."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from app.detection.arrays import Floats, Ints
from app.monitor.readings import SECOND

_CHUNK_CELLS = 1 << 20


class Pivot:
    def __init__(self, assets: Ints, times: Ints, tags: Ints, values: Floats) -> None:
        entries = pl.DataFrame({"asset": assets, "time": times, "tag": tags, "value": values})
        entries = entries.with_row_index("source").sort("asset", "time", maintain_order=True)
        instant = pl.struct("asset", "time").rle_id()
        entries = entries.with_columns(
            slot=instant.cast(pl.Int64) * (int(tags.max()) + 1) + pl.col("tag")
        )
        # A tag with two values at one time makes two readings, as two rows of a wide file do.
        self.repeats = len(entries) - entries["slot"].n_unique()
        turn = pl.int_range(pl.len()).over("slot") if self.repeats else pl.lit(0)
        entries = entries.with_columns(turn=turn).sort("asset", "time", "turn", maintain_order=True)
        self._rows = (
            entries.select(pl.struct("asset", "time", "turn").rle_id()).to_series().to_numpy()
        )
        self._tags = entries["tag"].to_numpy()
        self._values = entries["value"].to_numpy()
        self.order = entries["source"].to_numpy()  # the file's rows, by asset and time
        self.starts = np.flatnonzero(np.diff(self._rows.astype(np.int64), prepend=-1))
        self._times = times[self.order[self.starts]]
        self._assets = assets[self.order[self.starts]]
        self.held = 0

    def blocks(self, width: int, hold_seconds: float) -> Iterator[Floats]:
        """The wide rows. A tag with no entry at a time keeps its last value for a while."""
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
            usable &= self._times[here] - self._times[origin] <= hold_seconds * SECOND
            values = np.where(usable, self._values[source], np.nan)
            self.held += int(((origin != here) & ~np.isnan(values)).sum())
            yield values
