"""The rolling window: rows sampled evenly from the asset's recent life.

Each reading has a fixed priority, and the window holds those below a rate that falls as it grows.
So sampling on arrival and thinning later agree, and neither needs to look at the other rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from tailchain.detection.arrays import Bools, Floats, Ints, kernel
from tailchain.errors import BadInput
from tailchain.monitor.readings import MAX_MAGNITUDE
from tailchain.monitor.stream.tracking import Tracked

HELD_EPISODES = 16  # the latest episodes, whose rows are kept so that they can be accepted
EPISODE_ROWS = 128
SHORTEST_PERIOD = 0.01  # seconds; assumed of readings that all share a timestamp

# Where a row came from.
NORMAL, EPISODE, HISTORY, HISTORY_SPIKE = range(4)

_GOLDEN = 0.6180339887498949


@dataclass(frozen=True, slots=True)
class Window:
    """Oldest first. The columns are the first of the asset's sensors."""

    seqs: Ints
    times: Ints
    origins: Ints
    values: Floats
    offsets: Floats  # the smoothed values less the values, in float32
    repeats: Ints

    def __len__(self) -> int:
        return len(self.seqs)

    def check(self, sensors: int) -> None:
        """Refuse a window that the monitor could not have written, such as an edited export."""
        for field in fields(self):
            part, like = getattr(self, field.name), getattr(_EMPTY, field.name)
            if part.dtype != like.dtype or part.ndim != like.ndim:
                raise BadInput(f"the window's {field.name} have the wrong type")
        shape = self.values.shape
        if not (
            len(self.seqs) == len(self.times) == len(self.origins) == shape[0]
            and self.offsets.shape == self.repeats.shape == shape
            and shape[1] <= sensors
        ):
            raise BadInput("the window's arrays do not agree in size")
        if any((np.abs(part) > 2 * MAX_MAGNITUDE).any() for part in (self.values, self.offsets)):
            raise BadInput(f"the window holds a value beyond ±{MAX_MAGNITUDE:g}")

    def __getitem__(self, rows: Bools | Ints) -> "Window":
        return Window(*(getattr(self, field.name)[rows] for field in fields(self)))

    @staticmethod
    def concatenate(chunks: Sequence["Window"]) -> "Window":
        chunks = chunks or [_EMPTY]
        sensors = max(chunk.values.shape[1] for chunk in chunks)

        def table(name: str, blank: float) -> Floats:
            parts = [getattr(chunk, name) for chunk in chunks]
            for at, part in enumerate(parts):
                if added := sensors - part.shape[1]:
                    parts[at] = np.pad(part, ((0, 0), (0, added)), constant_values=blank)
            return np.concatenate(parts)

        return Window(
            np.concatenate([chunk.seqs for chunk in chunks]),
            np.concatenate([chunk.times for chunk in chunks]),
            np.concatenate([chunk.origins for chunk in chunks]),
            table("values", np.nan),
            table("offsets", np.nan),
            table("repeats", 0).astype(np.uint16),
        )


_EMPTY = Window(
    np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, np.uint8),
    np.empty((0, 0)), np.empty((0, 0), np.float32), np.empty((0, 0), np.uint16),
)  # fmt: skip


def take(tracked: Tracked, times: Ints, rows: Ints, seqs: Ints, origins: Ints) -> Window:
    values = tracked.values[rows]
    offsets = (tracked.smoothed[rows] - values).astype(np.float32)
    return Window(
        seqs, times[rows], origins.astype(np.uint8), values, offsets, tracked.repeats[rows]
    )


def priorities(seqs: Ints) -> Floats:
    """The golden ratio spreads any share of them evenly, and in step with no machine's cycle."""
    return seqs * _GOLDEN % 1.0


priority = kernel(priorities)  # of one reading, inside a kernel


@kernel
def coverage(taken: int, period: float, rows: int, seconds: float, history_rows: int) -> float:
    """How many of the latest readings the window is spread over."""
    longest = max(seconds / max(period, SHORTEST_PERIOD), float(history_rows))
    return max(min(float(taken), longest), float(rows))
