"""An asset's latest readings with their results.

One copy does three jobs: it answers resends, it lets `catch_up` rebuild the part of the state
that is not written with every commit, and it feeds charts.
"""

from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import msgspec
import numpy as np

from tailchain.detection.arrays import Floats, Ints, Records
from tailchain.limits import MAX_BATCH_ROWS, MAX_VALUES
from tailchain.monitor.readings import Readings
from tailchain.monitor.results import CONTRIBUTION, RESULT, Results, contributions_of
from tailchain.monitor.settings import AssetSettings
from tailchain.monitor.state import State
from tailchain.monitor.stream.step import catch_up
from tailchain.monitor.stream.tracking import columns_of
from tailchain.store.schema.codec import seal, unseal

# A commit stays while fewer than HORIZON_ROWS readings follow it. For senders of batches, it also
# stays while fewer than HORIZON_COMMITS commits and two of the largest batches follow it.
HORIZON_ROWS = 1500
HORIZON_COMMITS = 32
_MOST_COMMITS = 4096  # pieces of readings make commits with no rows
_SPARE_ROOM = np.zeros(256, np.uint64)

_Part = tuple[int, bytes, bytes, bytes, bytes]
_decode_parts = msgspec.msgpack.Decoder(list[_Part]).decode


@dataclass(slots=True)
class ScoredRows:
    identities: Ints
    results: Records
    values: Floats  # columns are the first so many of the asset's sensors
    contributions: Records

    @staticmethod
    def of(identities: Ints, readings: Readings, results: Results) -> ScoredRows:
        values = readings.values
        if readings.sensors != results.sensors:
            values = values.take(columns := columns_of(results.sensors, readings.sensors), 1)
            if len(readings.sensors) < len(columns):
                values[:, columns < 0] = np.nan
        return ScoredRows(identities, results.rows, values, results.contributions)

    @staticmethod
    def join(parts: Sequence[ScoredRows]) -> ScoredRows:
        return _joined(_as_parts(parts))

    def __len__(self) -> int:
        return len(self.results)

    @property
    def nbytes(self) -> int:
        arrays = (self.identities, self.results, self.values, self.contributions)
        return sum(each.nbytes for each in arrays)

    def take(self, rows: Ints) -> ScoredRows:
        """The given rows in the given order. A row may repeat."""
        rows = np.where(rows < 0, rows + len(self), rows)
        contributions = contributions_of(self.contributions, rows)
        return ScoredRows(
            self.identities[rows], self.results[rows], self.values[rows], contributions
        )

    def readings(self, sensors: tuple[str, ...]) -> Readings:
        return Readings(sensors[: self.values.shape[1]], self.results["time"].copy(), self.values)


def encode_rows(parts: Sequence[ScoredRows]) -> bytes:
    return seal(msgspec.msgpack.encode(_as_parts(parts)))


def decode_rows(entries: Sequence[bytes]) -> ScoredRows:
    return _joined([part for entry in entries for part in _decode_entry(entry)])


def caught_up(
    state: State, entries: Sequence[bytes], behind: int, settings: AssetSettings
) -> State:
    """Bring a clock and trackers that are so many commits behind up to the last of the entries."""
    if not 0 <= behind <= len(entries):
        raise ValueError("its recent list does not reach back to its checkpoint")
    if behind and len(rows := decode_rows(entries[-behind:])):
        return catch_up(state, rows.readings(state.current.sensors), settings)
    return state


def _decode_entry(entry: bytes) -> list[_Part]:
    return _decode_parts(unseal(entry))


def _as_parts(parts: Sequence[ScoredRows]) -> list[_Part]:
    return [
        (
            part.values.shape[1],
            part.identities.tobytes(),
            part.results.tobytes(),
            part.values.tobytes(),
            part.contributions.tobytes(),
        )
        for part in parts
    ]


def _joined(parts: list[_Part]) -> ScoredRows:
    identities = np.frombuffer(bytearray().join(part[1] for part in parts), np.uint64)
    results = np.frombuffer(bytearray().join(part[2] for part in parts), RESULT)
    contributions = np.frombuffer(bytearray().join(part[4] for part in parts), CONTRIBUTION)
    sizes = np.array([len(part[1]) // 8 for part in parts], np.int32)
    counts = np.array([len(part[4]) // CONTRIBUTION.itemsize for part in parts], np.int32)
    contributions["row"] += np.repeat(np.cumsum(sizes) - sizes, counts)
    values = np.full((len(results), max((part[0] for part in parts), default=0)), np.nan)
    row = 0
    for width, alike in groupby(parts, key=lambda part: part[0]):
        run = list(alike)
        count = sum(len(part[1]) for part in run) // 8
        block = np.frombuffer(b"".join(part[3] for part in run))
        values[row : row + count, :width] = block.reshape(count, width)
        row += count
    return ScoredRows(identities, results, values, contributions)


class ResendHorizon:
    """All that a process keeps of a recent list: its identities, and each commit's row count."""

    __slots__ = ("_room", "identities", "sizes")

    def __init__(self) -> None:
        self._room: Ints = np.empty(0, np.uint64)
        self.identities: Ints = self._room  # its start, so that a commit need not copy the others
        self.sizes = array("i")

    def extend(self, entries: Sequence[bytes]) -> None:
        by_commit = [b"".join(part[1] for part in _decode_entry(entry)) for entry in entries]
        self.sizes.extend(len(identities) // 8 for identities in by_commit)
        self.append(np.frombuffer(b"".join(by_commit), np.uint64))

    def append(self, identities: Ints) -> None:
        held = len(self.identities)
        end = held + len(identities)
        if end > len(self._room):
            self._room = np.concatenate([self.identities, identities, _SPARE_ROOM])
        else:
            self._room[held:end] = identities
        self.identities = self._room[:end]

    def commits_to_keep(self, added_rows: int, sensors: int) -> int:
        """How many commits the horizon spans once one more is added."""
        sizes = np.array(self.sizes + array("i", (added_rows, 0)), np.int64)
        rows_after = sizes[:0:-1].cumsum()  # for each commit, newest first
        largest_batch = min(MAX_BATCH_ROWS, MAX_VALUES // max(sensors, 1))
        for_rows, for_batches = rows_after.searchsorted((HORIZON_ROWS, 2 * largest_batch)).tolist()
        return int(min(max(for_rows, min(for_batches, HORIZON_COMMITS)), _MOST_COMMITS))

    def keep(self, commits: int) -> None:
        dropped = sum(self.sizes[:-commits])
        self._room, self.identities = self._room[dropped:], self.identities[dropped:]
        del self.sizes[:-commits]
