"""What comes out of the monitor: one result for each reading."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from tailchain.detection.arrays import Ints, Records

MAX_CONTRIBUTORS = 5


class Status(IntEnum):
    scored = 0
    warming_up = 1
    stopped = 2
    duplicate = 3
    late = 4
    rejected = 5


# NaN, an `in_chain` of -1 and a `model_version` of 0 stand for null.
RESULT = np.dtype(
    [
        ("time", "<i8"),
        ("p_value", "<f8"),
        ("distance", "<f8"),
        ("model_version", "<i4"),
        ("status", "u1"),
        ("in_chain", "i1"),
        ("alarm", "?"),
        ("drift", "?"),
        ("unfamiliar", "?"),
    ]
)

# `row` indexes the results, `sensor` their sensor names.
CONTRIBUTION = np.dtype(
    [("row", "<i4"), ("sensor", "<i2"), ("share", "<f4"), ("value", "<f8"), ("expected", "<f8")]
)


@dataclass(frozen=True, slots=True)
class Contributor:
    sensor: str
    share: float
    value: float
    expected: float


@dataclass(frozen=True, slots=True)
class Results:
    rows: Records  # of RESULT
    contributions: Records  # of CONTRIBUTION, by row and then largest share first
    sensors: tuple[str, ...]  # the asset's sensors; a name keeps its position for good

    def __len__(self) -> int:
        return len(self.rows)

    def contributors(self) -> dict[int, list[Contributor]]:
        """The contributors of each unusual reading, by row."""
        by_row: dict[int, list[Contributor]] = {}
        for row, sensor, share, value, expected in self.contributions.tolist():
            contributor = Contributor(self.sensors[sensor], round(share, 4), value, expected)
            by_row.setdefault(row, []).append(contributor)
        return by_row


def contributions_of(contributions: Records, rows: Ints) -> Records:
    """Those of the given rows, renumbered in that order. A row may repeat."""
    starts = np.searchsorted(contributions["row"], rows)
    counts = np.searchsorted(contributions["row"], rows, side="right") - starts
    offsets = np.repeat(starts - (np.cumsum(counts) - counts), counts)
    taken: Records = contributions[offsets + np.arange(len(offsets))]
    taken["row"] = np.repeat(np.arange(len(rows)), counts)
    return taken
