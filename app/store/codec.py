"""Stored formats: MessagePack of plain values and arrays, never code."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple, TypeVar

import msgspec
import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr

from app.detection.arrays import Records
from app.errors import Unreadable
from app.monitor.state import LIVE

FORMAT = 1  # of the service's own keys, of each asset, and of an export

Value = TypeVar("Value")

_NONSENSE = (ValueError, TypeError, LookupError, ArithmeticError, RecursionError, struct.error)
_TIP = struct.Struct("<QIIIq")


class Tip(NamedTuple):
    """The last element of a journal. With the packed `live` record, it ends every commit."""

    version: int = 0  # counts commits
    nonce: int = 0  # tells commits of one version apart, after a failover or a restore
    edition: int = 0  # changes whenever a commit rewrites part of the state in the head
    appended: int = 0  # rows ever added to the window, modulo 2**32
    last_seen: int = 0  # when the latest reading arrived

    def pack(self, live: Records) -> bytes:
        return _TIP.pack(*self) + live.tobytes()


def unpack_tip(stored: bytes) -> tuple[Tip, Records]:
    live = np.frombuffer(stored, LIVE, offset=_TIP.size).reshape(1).copy()
    return Tip(*_TIP.unpack_from(stored)), live


def encode(value: object) -> bytes:
    return _encoder.encode(value)


def decode(stored: bytes, kind: type[Value]) -> Value:
    value: Value = _decoder(kind).decode(stored)  # type: ignore[arg-type]
    return value


def check_format(stored: bytes | int, what: str) -> None:
    if int(stored) != FORMAT:
        raise Unreadable(
            f"{what} is in format {int(stored)}, and this release reads format {FORMAT}: "
            "upgrade Tailchain"
        )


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
