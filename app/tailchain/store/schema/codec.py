"""Stored formats: MessagePack of plain values and arrays, never code. Each has a checksum."""

import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from functools import cache
from typing import Any

import msgspec
import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr

from tailchain.detection.arrays import Records
from tailchain.errors import Unreadable

_NONSENSE = (
    *(ValueError, TypeError, LookupError, ArithmeticError, AttributeError, RecursionError),
    *(SyntaxError, struct.error),  # NumPy parses a dtype's name as Python
)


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


def encode_changed(value: Any) -> bytes:
    """A dataclass without the fields that hold their defaults, which decoding puts back."""
    kind: type = type(value)
    return encode(
        {n: part for n, default in _defaults(kind) if (part := getattr(value, n)) is not default}
    )


@cache
def _defaults(kind: type) -> list[tuple[str, object]]:
    return [(field.name, field.default) for field in fields(kind)]


def decode[Value](stored: bytes, kind: type[Value]) -> Value:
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
