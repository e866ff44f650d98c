"""Stored formats: MessagePack of plain values and arrays, never code. Each has a checksum."""

import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple, TypeVar

import msgspec
import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr

from tailchain.detection.arrays import Records
from tailchain.errors import Unreadable
from tailchain.monitor.state import LIVE

Value = TypeVar("Value")

_NONSENSE = (
    *(ValueError, TypeError, LookupError, ArithmeticError, AttributeError, RecursionError),
    *(SyntaxError, struct.error),  # NumPy parses a dtype's name as Python
)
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


def seal(content: bytes) -> bytes:
    """Kernels check no bounds, so one changed bit in a model could otherwise end the process."""
    return content + zlib.crc32(content).to_bytes(4, "little")


def unseal(stored: bytes) -> memoryview:
    content = memoryview(stored)[:-4]
    if zlib.crc32(content).to_bytes(4, "little") != stored[-4:]:
        raise ValueError("a checksum does not match")
    return content


def encode(value: object) -> bytes:
    return seal(_encoder.encode(value))


def decode(stored: bytes, kind: type[Value]) -> Value:
    value: Value = _decoder(kind).decode(unseal(stored))  # type: ignore[arg-type]
    return value


@contextmanager
def reading(what: str) -> Iterator[None]:
    """Report any failure to make sense of stored bytes as damage."""
    try:
        yield
    except _NONSENSE as error:
        raise Unreadable(f"{what} is damaged: {error}") from error


_describe = cache(dtype_to_descr)


def _from_numpy(value: object) -> object:
    if isinstance(value, np.ndarray):
        return _describe(value.dtype), value.shape, value.tobytes()
    if isinstance(value, np.generic):
        return value.item()
    raise NotImplementedError(type(value))


def _to_array(_: type, stored: Any) -> Records:
    description, shape, content = stored
    # A copy is aligned and writable, so kernels need no second compilation for it.
    return np.frombuffer(content, descr_to_dtype(description)).reshape(shape).copy()


_encoder = msgspec.msgpack.Encoder(enc_hook=_from_numpy)


@cache
def _decoder(kind: type) -> msgspec.msgpack.Decoder[Any]:
    return msgspec.msgpack.Decoder(kind, dec_hook=_to_array)
