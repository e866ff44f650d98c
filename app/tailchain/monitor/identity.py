"""What makes two readings the same reading, as a 64-bit hash. Stored, so it must never change."""

from dataclasses import replace
from functools import lru_cache
from hashlib import blake2b

import numpy as np

from tailchain.detection.arrays import Floats, Ints, kernel
from tailchain.monitor.readings import Readings

ALWAYS_NEW = 0  # the identity of a reading with neither an id nor a timestamp

_FEW = 12  # rows, for which a plain search is quicker than a table
_NONE_KNOWN = np.empty(0, np.uint64)


def identify_text(text: str) -> int:
    digest = blake2b(text.encode(errors="surrogatepass"), digest_size=8).digest()
    return int.from_bytes(digest, "little") | 1


def identify(readings: Readings) -> Ints:
    """Hash each row's time and values. Sensor order, and null against absent, do not count."""
    times, values = np.ascontiguousarray(readings.times), np.ascontiguousarray(readings.values)
    hashes = np.empty(len(times), np.uint64)  # here, as a kernel is slow to hand an array back
    _hash_rows(times, values, _salts(readings.sensors), hashes)
    return hashes


def first_occurrences(identities: Ints, known: Ints = _NONE_KNOWN) -> Ints:
    """For each row, the first row with its identity: itself if it is new.

    A match among the `known` identities, which came earlier, is a negative index into them.
    """
    return _first_occurrences(identities, known)


@kernel
def are_new(identities: Ints, known: Ints) -> bool:
    """Whether each row is its own first occurrence."""
    matches = 0
    if len(identities) > _FEW:
        first = _first_occurrences(identities, known)
        for row in range(len(first)):
            matches += first[row] != row
        return matches == 0
    for row in range(len(identities)):
        identity = identities[row]
        if identity != ALWAYS_NEW:
            for earlier in range(row):
                matches += identities[earlier] == identity
            for earlier in range(len(known)):
                matches += known[earlier] == identity
    return matches == 0


def without_reused_ids(
    first: Ints, readings: Readings, identities: Ints, earlier: Readings, known: Ints
) -> Ints:
    """Correct `first_occurrences` for a counter that has restarted.

    A resend has its first copy's time or its values. With neither, only the id is the same.
    """
    times = np.concatenate([readings.times, earlier.times])
    contents = np.concatenate(
        [identify(replace(each, times=np.zeros_like(each.times))) for each in (readings, earlier)]
    )
    count = len(readings)
    if ((times[first] == times[:count]) | (contents[first] == contents[:count])).all():
        return first
    names = np.concatenate([identities, known]).tolist()
    by_time, by_content = dict[tuple[int, int], int](), dict[tuple[int, int], int]()
    found = np.arange(count)
    for row in range(-len(earlier), count):
        when, what = (names[row], int(times[row])), (names[row], int(contents[row]))
        match = by_time.get(when, by_content.get(what))
        if match is None or row < 0 or names[row] == ALWAYS_NEW:
            by_time[when] = by_content[what] = row
        else:
            found[row] = match
    return found


@lru_cache(maxsize=256)
def _salts(sensors: tuple[str, ...]) -> Ints:
    return np.array([identify_text(name) for name in sensors], np.uint64)


@kernel
def _mix(bits: np.uint64) -> np.uint64:
    """The finaliser of SplitMix64."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@kernel
def _hash_rows(times: Ints, values: Floats, salts: Ints, hashes: Ints) -> None:
    bits = values.view(np.uint64)
    for row in range(len(times)):
        total = _mix(np.uint64(times[row]))
        for column in range(len(salts)):
            if values[row, column] == 0:  # of either sign
                total += _mix(salts[column])
            elif not np.isnan(values[row, column]):
                total += _mix(_mix(bits[row, column]) ^ salts[column])
        hashes[row] = _mix(total) | np.uint64(1)


@kernel
def _slot(table: Ints, identity: np.uint64) -> int:
    mask = len(table) - 1
    slot = int(np.int64(identity >> np.uint64(1))) & mask
    while table[slot] != ALWAYS_NEW and table[slot] != identity:
        slot = (slot + 1) & mask
    return slot


@kernel
def _first_occurrences(identities: Ints, known: Ints) -> Ints:
    size = 256
    while size < (16 if len(identities) < 2**14 else 2) * len(identities):
        size *= 2
    table, first = np.zeros(size, np.uint64), np.empty(size, np.int64)
    for row in range(len(identities) - 1, -1, -1):
        slot = _slot(table, identities[row])
        table[slot], first[slot] = identities[row], row
    for row in range(len(known)):
        slot = _slot(table, known[row])
        if table[slot] != ALWAYS_NEW:
            first[slot] = row - len(known)
    found = np.arange(len(identities))
    for row in range(len(identities)):
        if identities[row] != ALWAYS_NEW:
            found[row] = first[_slot(table, identities[row])]
    return found
