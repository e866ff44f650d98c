"""A message, as the subscriber hands it to a decoder."""

from typing import NamedTuple

from tailchain.errors import BadInput

MAX_PAYLOAD_BYTES = 1 << 20


class Message(NamedTuple):
    topic: str
    payload: bytes
    arrived: int
    retained: bool = False
    qos: int = 1
    resent: bool = False  # it came before, at `arrived`, and may or may not have been stored


def within_limit(payload: bytes) -> bytes:
    if len(payload) > MAX_PAYLOAD_BYTES:
        raise BadInput(f"the payload is larger than {MAX_PAYLOAD_BYTES:,} bytes")
    return payload
