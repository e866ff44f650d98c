"""The connection to the broker, which is kept up through its outages."""

import asyncio
import ssl
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import urlsplit

import structlog
from paho.mqtt.packettypes import PacketTypes

from tailchain.errors import BadInput
from tailchain.ingest.formats.mqtt.message import MAX_PAYLOAD_BYTES, Message
from tailchain.ingest.formats.mqtt.topics import subscriptions, topic_filter
from tailchain.settings.mqtt import MqttSettings
from tailchain.store.write.writer import clock
from tailchain_workers.mqtt import packets

UNACKNOWLEDGED = 10_000  # that the broker may send ahead; its own queue is often much shorter

_BATCH_MESSAGES = UNACKNOWLEDGED // 2  # the broker sends the next batch while one is stored
_READ_BYTES = 2**19
_SESSION_SECONDS = 7 * 86400
_KEEP_ALIVE_SECONDS, _PING_SECONDS = 60, 15
_CONNECT_SECONDS, _LONGEST_PAUSE_SECONDS, _IDLE_SECONDS, _CLOSE_SECONDS = 10, 10, 0.2, 2
_AGAIN, _RETAINED = 8, 1  # flags of a message

log = structlog.get_logger()


class Opened(NamedTuple):
    """Comes before each connection's messages."""

    time: int
    away_since: int | None  # None the very first time
    resumed: bool  # the broker kept the session


class Incoming(NamedTuple):
    message: Message
    packet_id: int
    again: bool  # the broker has tried to send it before
    connection: int


class _Refused(Exception):
    pass


class Connection:
    def __init__(self, settings: MqttSettings) -> None:
        if settings.url is None:
            raise BadInput("name the broker with --broker mqtt://HOST, or as `url` under [mqtt]")
        self.is_up = False
        self.problem = "not connected yet"
        self._settings, self._dialect = settings, packets.Dialect(settings)
        self._address = _address(settings.url)
        self._tls = _tls_context(settings) if settings.url.startswith("mqtts:") else None
        self._filters = subscriptions(settings.topics)
        self._stale: set[str] = set()
        self._waiting: list[Opened | Incoming] = []
        self._waiting_bytes = 0
        self._arrived, self._taken = asyncio.Event(), asyncio.Event()
        self._writer: asyncio.StreamWriter | None = None
        self._lost: int | None = None
        self._count = self._next_arrival = 0
        self._pause = 1
        self._told: set[str] = set()

    @property
    def filters(self) -> list[str]:
        """All that the broker's session may hold."""
        return sorted({*self._filters, *self._stale})

    @property
    def heard(self) -> int | None:
        """When it was last connected."""
        return clock() if self.is_up else self._lost

    def start(self, earlier_filters: Iterable[str], heard: int | None) -> None:
        # The unmerged filters too, for a session from before any record of it was kept.
        earlier = {*earlier_filters, *map(topic_filter, self._settings.topics)}
        self._stale, self._lost = earlier - set(self._filters), heard
        self._tasks = asyncio.create_task(self._keep_up()), asyncio.create_task(self._ping())

    async def stop(self) -> None:
        writer = self._writer
        self._send(packets.DISCONNECT)
        for task in self._tasks:
            task.cancel()
        await asyncio.wait(self._tasks)
        self.problem = "stopped"
        if writer is not None:
            with suppress(OSError):  # The last acknowledgements may still be on their way.
                await asyncio.wait_for(writer.wait_closed(), _CLOSE_SECONDS)

    async def next_batch(self) -> list[Opened | Incoming]:
        """It is empty if nothing came for a moment."""
        for task in self._tasks:
            if task.done():
                task.result()  # Only a bug ends one, and it must not go unseen.
        if not self._waiting:
            self._arrived.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(_IDLE_SECONDS):
                    await self._arrived.wait()
        batch = self._waiting[:_BATCH_MESSAGES]
        del self._waiting[:_BATCH_MESSAGES]
        left = (each for each in self._waiting if isinstance(each, Incoming))
        self._waiting_bytes = sum(len(each.message.payload) for each in left)
        self._taken.set()
        return batch

    def acknowledge(self, batch: list[Opened | Incoming]) -> None:
        # On a later connection, the same number may stand for a message not yet stored.
        own = [each for each in batch if type(each) is Incoming and each.connection == self._count]
        self._send(b"".join([packets.acknowledgement(e.packet_id, e.message.qos) for e in own]))

    def publish(self, topic: str, payload: bytes) -> None:
        if self.is_up:
            self._send(self._dialect.publish(topic, payload))

    def _send(self, data: bytes) -> None:
        if self._writer is not None and not self._writer.is_closing():
            self._writer.write(data)

    async def _ping(self) -> None:
        while True:
            await asyncio.sleep(_PING_SECONDS)
            if self.is_up:
                self._send(packets.PING)

    async def _keep_up(self) -> None:
        while True:
            try:
                await self._connect_and_listen()
            except _Refused as refusal:
                self._report(f"refused the connection: {refusal}")
            except OSError as error:
                what = "cannot connect" if self._writer is None else "lost the connection"
                self._report(f"{what}: {str(error) or 'the broker does not answer'}")
            finally:
                if self._writer is not None:
                    self._writer.close()
                self._lost, self.is_up, self._writer = self.heard, False, None
            await asyncio.sleep(self._pause)
            self._pause = min(2 * self._pause, _LONGEST_PAUSE_SECONDS)

    async def _connect_and_listen(self) -> None:
        async with asyncio.timeout(_CONNECT_SECONDS):
            reader, self._writer = await asyncio.open_connection(
                *self._address, ssl=self._tls, limit=_READ_BYTES
            )
        self._count += 1
        self._send(self._dialect.connect(_KEEP_ALIVE_SECONDS, _SESSION_SECONDS, UNACKNOWLEDGED))
        buffer = bytearray()
        while True:
            # Waiting here leaves the backlog with the broker.
            while len(self._waiting) >= _BATCH_MESSAGES or self._waiting_bytes > MAX_PAYLOAD_BYTES:
                self._taken.clear()
                await self._taken.wait()
            async with asyncio.timeout(_KEEP_ALIVE_SECONDS if self.is_up else _CONNECT_SECONDS):
                data = await reader.read(_READ_BYTES)
            if not data:
                raise ConnectionError("the broker closed it")
            buffer += data
            try:
                self._receive(packets.split(buffer))
            except (IndexError, ValueError):
                raise ConnectionError("what the broker sent is not MQTT") from None
            finally:
                self._arrived.set()

    def _receive(self, received: list[tuple[int, bytes]]) -> None:
        arrived = max(clock(), self._next_arrival)
        for first, body in received:
            if not self.is_up:
                self._on_connect(first, body)
            elif first >> 4 == PacketTypes.PUBLISH:
                topic, payload, qos, number = self._dialect.published(first, body)
                payload = payload[: MAX_PAYLOAD_BYTES + 1]
                message = Message(topic, payload, arrived, bool(first & _RETAINED), qos)
                self._waiting.append(Incoming(message, number, bool(first & _AGAIN), self._count))
                self._waiting_bytes += len(payload)
                # A microsecond for each object.
                self._next_arrival = arrived = arrived + 1 + payload.count(b"{")
            else:
                self._on_control(first >> 4, body)

    def _on_connect(self, first: int, body: bytes) -> None:
        if first >> 4 != PacketTypes.CONNACK:
            raise ValueError("the first packet must answer the request to connect")
        resumed, refusal = self._dialect.connected(body)
        if refusal:
            raise _Refused(refusal)
        if self._told:
            log.warning("connected to the MQTT broker again", broker=self._settings.url)
        self._told.clear()
        self._waiting.append(Opened(clock(), self._lost, resumed))
        self.is_up, self._pause = True, 1
        self._send(self._dialect.subscribe(self._filters))

    def _on_control(self, kind: int, body: bytes) -> None:
        if kind == PacketTypes.SUBACK:
            self.problem = ""
            for topic, refusal in zip(self._filters, self._dialect.subscribed(body), strict=False):
                if refusal:
                    self._report(f"refused the topic {topic!r}: {refusal}")
            if self._stale:
                self._send(self._dialect.unsubscribe(sorted(self._stale)))
        elif kind == PacketTypes.UNSUBACK:
            self._stale = set()
        elif kind == PacketTypes.PUBREL:
            self._send(packets.completion(body))
        elif kind == PacketTypes.DISCONNECT:
            raise ConnectionError(self._dialect.disconnected(body))

    def _report(self, problem: str) -> None:
        """Give each cause once for each outage."""
        self.problem = problem
        if problem not in self._told:
            self._told.add(problem)
            log.warning("trouble with the MQTT broker", broker=self._settings.url, problem=problem)


def _address(url: str) -> tuple[str, int]:
    try:
        parts = urlsplit(url)
        if not (parts.hostname or "").encode("idna"):
            raise ValueError("it names no host")
        return str(parts.hostname), parts.port or (8883 if parts.scheme == "mqtts" else 1883)
    except ValueError as error:
        raise BadInput(f"{url!r} is not a broker's address: {error}") from None


def _tls_context(settings: MqttSettings) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=settings.ca_file)
    except OSError as error:
        raise BadInput(f"cannot use ca_file {settings.ca_file}: {error}") from None
    if settings.cert_file:
        try:
            # With no password given, OpenSSL would ask for one on the terminal.
            context.load_cert_chain(settings.cert_file, settings.key_file, password="")
        except OSError as error:
            raise BadInput(
                f"cannot use cert_file {settings.cert_file} with its key, which must be readable, "
                f"in PEM and not encrypted: {error}"
            ) from None
    return context
