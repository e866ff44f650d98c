"""Telling a request's series apart, and remembering their names from one request to the next."""

import os
from collections.abc import Callable
from functools import lru_cache
from itertools import pairwise
from typing import Any, cast

import numpy as np

from tailchain.detection.arrays import Ints, kernel
from tailchain.ingest.assembly.mapping import Mapping

_MOST_BYTES, _BYTES_AN_ENTRY = 64 * 2**20, 400
# Numba compiles a kernel again for each type of integer that it is given, and each literal.
wide = cast(Callable[[Any], int], np.int64)
_PRIME = np.uint64(0x9E3779B97F4A7C15)


class Namer[Names](dict[bytes, Names]):
    """The names for each series' key. Senders repeat their keys, and naming is slow."""

    def __init__(self, name: Callable[[bytes, Mapping], Names], mapping: Mapping) -> None:
        self._name, self._mapping, self._bytes = name, mapping, 0

    def __missing__(self, key: bytes) -> Names:
        size = 4 * len(key) + _BYTES_AN_ENTRY
        if self._bytes + size > _MOST_BYTES:
            self.clear()
            self._bytes = 0
        self[key] = names = self._name(key, self._mapping)
        self._bytes += size
        return names


@lru_cache(maxsize=1024)
def shared(sensors: tuple[str, ...]) -> tuple[str, ...]:
    """One copy for all the assets that have these, which is also quicker to compare."""
    return sensors


def distinct_keys(text: Ints, ends: Ints) -> tuple[list[bytes], Ints]:
    """Of keys that lie end to end: the distinct ones, and the number of each among those."""
    seed = np.uint64(int.from_bytes(os.urandom(7)))  # so that no sender can make them all collide
    numbers, firsts = np.empty(len(ends), np.int64), np.empty(len(ends) + 1, np.int64)
    count = _number(text, ends, seed, numbers, firsts)
    kept = text[: firsts[count]].tobytes()
    return [kept[start:end] for start, end in pairwise(firsts[: count + 1].tolist())], numbers


@kernel
def _number(text: Ints, ends: Ints, seed: np.uint64, numbers: Ints, firsts: Ints) -> int:
    """It moves the distinct keys to the front of `text`, where `firsts` says that each starts."""
    size = 16
    while size < 2 * len(ends):
        size *= 2
    table, count, start = np.zeros(size, np.int64), 0, 0
    firsts[0] = 0
    for at in range(len(ends)):
        key, start = text[start : ends[at]], ends[at]
        if at and _same(key, text[firsts[numbers[at - 1]] : firsts[numbers[at - 1] + 1]]):
            numbers[at] = numbers[at - 1]
            continue
        digest = seed
        for byte in key:
            digest = (digest ^ np.uint64(byte)) * _PRIME
        slot = np.int64(digest >> np.uint64(32)) & (size - 1)
        while table[slot] and not _same(key, text[firsts[table[slot] - 1] : firsts[table[slot]]]):
            slot = (slot + 1) & (size - 1)
        if not table[slot]:
            for offset in range(len(key)):
                text[np.uint64(firsts[count] + offset)] = key[offset]
            firsts[count + 1] = firsts[count] + len(key)
            table[slot] = count = count + 1
        numbers[at] = table[slot] - 1
    return count


@kernel
def _same(one: Ints, other: Ints) -> bool:
    if len(one) != len(other):
        return False
    same = True
    for at in range(len(one)):
        same &= one[at] == other[at]
    return same
