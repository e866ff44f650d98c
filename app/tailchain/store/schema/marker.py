"""The small record that every commit writes."""

import struct
from typing import NamedTuple

import numpy as np

from tailchain.detection.arrays import Records
from tailchain.monitor.state import LIVE
from tailchain.store.schema.codec import seal, unseal

_MARKER = struct.Struct("<QIIIq")


class CommitMarker(NamedTuple):
    """Ends each commit in the recent list, followed by the `live` record as that commit left it."""

    version: int = 0  # counts commits
    nonce: int = 0  # tells commits of one version apart, after a failover or a restore
    checkpoint_version: int = 0  # of the last commit to rewrite the state, modulo 2**32
    appended: int = 0  # rows ever added to the window, modulo 2**32
    last_seen: int = 0  # when the latest reading arrived

    def pack(self, live: Records) -> bytes:
        return seal(_MARKER.pack(*self) + live.tobytes())


def unpack_marker(stored: bytes) -> tuple[CommitMarker, Records]:
    live = np.frombuffer(unseal(stored), LIVE, offset=_MARKER.size).reshape(1).copy()
    return CommitMarker(*_MARKER.unpack_from(stored)), live
