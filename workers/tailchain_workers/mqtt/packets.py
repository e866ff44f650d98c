"""The packets of MQTT 5 and 3.1.1 that a subscriber needs.

paho reads and acknowledges one message at a time, which costs more than storing it does.
"""

import struct
from collections.abc import Iterable

from paho.mqtt.client import convert_connack_rc_to_reason_code
from paho.mqtt.enums import ConnackCode
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.reasoncodes import ReasonCode

from tailchain.settings.mqtt import MqttSettings

PING, DISCONNECT = b"\xc0\x00", b"\xe0\x00"
_FAILURES_FROM = 0x80  # as a reason code
_SESSION_EXPIRY, _RECEIVE_MAXIMUM = 0x11, 0x21  # properties
_HAS_USERNAME, _HAS_PASSWORD = 0x80, 0x40
_RECEIPTS = {1: PacketTypes.PUBACK << 4, 2: PacketTypes.PUBREC << 4}  # by QoS
_SHORT = struct.Struct(">BBH")  # a packet that holds only a packet number


def split(buffer: bytearray) -> list[tuple[int, bytes]]:
    """Take the whole packets off its front: the first byte and the body of each."""
    packets, start = [], 0
    with memoryview(buffer) as view:
        while start + 1 < len(view):
            try:
                size, body = _number_at(view, start + 1)
            except IndexError:
                break
            if body + size > len(view):
                break
            packets.append((view[start], view[body : body + size].tobytes()))
            start = body + size
    del buffer[:start]
    return packets


def acknowledgement(number: int, qos: int) -> bytes:
    return _SHORT.pack(_RECEIPTS[qos], 2, number) if qos else b""


def completion(release: bytes) -> bytes:
    """QoS 2 is never asked for, but another program may have done so under the same name."""
    return _packet(PacketTypes.PUBCOMP << 4, release[:2])


class Dialect:
    """What differs between the two versions. A malformed body raises IndexError or ValueError."""

    def __init__(self, settings: MqttSettings) -> None:
        self._settings, self._modern = settings, settings.version == "5"
        self._no_properties = b"\0" * self._modern

    def connect(self, keep_alive: int, session_seconds: int, unacknowledged: int) -> bytes:
        """It asks for the session that the broker has kept."""
        settings, flags, properties = self._settings, 0, b""
        texts = [settings.client_id]
        if settings.username is not None:
            flags, texts = _HAS_USERNAME, [*texts, settings.username]
            if settings.password:
                flags, texts = flags | _HAS_PASSWORD, [*texts, settings.password.get_secret_value()]
        if self._modern:
            properties = struct.pack(
                ">BIBH", _SESSION_EXPIRY, session_seconds, _RECEIVE_MAXIMUM, unacknowledged
            )
            properties = _number(len(properties)) + properties
        head = _text("MQTT") + struct.pack(">BBH", 5 if self._modern else 4, flags, keep_alive)
        return _packet(PacketTypes.CONNECT << 4, head, properties, *map(_text, texts))

    def subscribe(self, filters: Iterable[str]) -> bytes:
        """At QoS 1."""
        wanted = (_text(each) + b"\1" for each in filters)
        return _packet(PacketTypes.SUBSCRIBE << 4 | 2, b"\0\1", self._no_properties, *wanted)

    def unsubscribe(self, filters: Iterable[str]) -> bytes:
        unwanted = map(_text, filters)
        return _packet(PacketTypes.UNSUBSCRIBE << 4 | 2, b"\0\2", self._no_properties, *unwanted)

    def publish(self, topic: str, payload: bytes) -> bytes:
        """At QoS 0."""
        return _packet(PacketTypes.PUBLISH << 4, _text(topic), self._no_properties, payload)

    def published(self, first: int, body: bytes) -> tuple[str, bytes, int, int]:
        """A message's topic, payload, QoS and packet number."""
        qos, at, number = first >> 1 & 3, 2 + (body[0] << 8 | body[1]), 0
        if qos == 3:
            raise ValueError("there is no QoS 3")
        topic = body[2:at].decode(errors="replace")
        if qos:
            number, at = body[at] << 8 | body[at + 1], at + 2
        return topic, body[self._past_properties(body, at) :], qos, number

    def connected(self, body: bytes) -> tuple[bool, str | None]:
        """Whether the broker has kept the session, and why it refused, if it did."""
        code = body[1]
        if 0 < code < _FAILURES_FROM:  # as a broker that only knows 3.1.1 answers either
            code = convert_connack_rc_to_reason_code(ConnackCode(code)).value
        return bool(body[0] & 1), _failure(PacketTypes.CONNACK, code)

    def subscribed(self, body: bytes) -> list[str | None]:
        """For each filter, why it was refused, if it was."""
        codes = body[self._past_properties(body, 2) :]
        return [_failure(PacketTypes.SUBACK, code) for code in codes]

    def disconnected(self, body: bytes) -> str:
        return _failure(PacketTypes.DISCONNECT, body[0] if body else 0) or "the broker ended it"

    def _past_properties(self, body: bytes, at: int) -> int:
        return sum(_number_at(body, at)) if self._modern else at


def _failure(packet: int, code: int) -> str | None:
    try:
        return str(ReasonCode(packet, identifier=code)) if code >= _FAILURES_FROM else None
    except (KeyError, ValueError):
        return f"reason {code:#x}"


def _packet(first: int, *parts: bytes) -> bytes:
    body = b"".join(parts)
    return bytes([first]) + _number(len(body)) + body


def _text(text: str) -> bytes:
    encoded = text.encode()
    return len(encoded).to_bytes(2) + encoded


def _number(number: int) -> bytes:
    """Seven bits to a byte, lowest first. The eighth says that more follow."""
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _number(number >> 7)


def _number_at(data: bytes | memoryview, at: int) -> tuple[int, int]:
    """The number, and where it ends."""
    number = 0
    for shift in (0, 7, 14, 21):
        byte, at = data[at], at + 1
        number |= (byte & 127) << shift
        if byte < 128:
            return number, at
    raise ValueError("a length has more than four bytes")
