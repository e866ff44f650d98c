"""The connection to the broker. It is kept up through the broker's outages.

paho is driven from the event loop. With a thread of its own, handing each message over and each
acknowledgement back cost more than reading it.
"""

import asyncio
import logging
import ssl
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import structlog
from paho.mqtt.client import Client, ConnectFlags, DisconnectFlags, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from tailchain.errors import BadInput
from tailchain.ingest.formats.mqtt.message import MAX_PAYLOAD_BYTES, Message
from tailchain.ingest.formats.mqtt.topics import subscriptions, topic_filter
from tailchain.settings.mqtt import MqttSettings
from tailchain.wall_clock import clock

UNACKNOWLEDGED = 10_000  # that the broker may send ahead; its own queue is often much shorter

_BATCH_MESSAGES = 2000
_SESSION_SECONDS = 7 * 86400
_IDLE_SECONDS, _KEEP_ALIVE_CHECK_SECONDS, _LONGEST_PAUSE_SECONDS = 0.2, 1, 10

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


class _LatestError(logging.Handler):
    """paho tells only its logger why a socket failed, as when a certificate is refused."""

    text = ""

    def emit(self, record: logging.LogRecord) -> None:
        self.text = record.getMessage()


class Connection:
    def __init__(self, settings: MqttSettings) -> None:
        if settings.url is None:
            raise BadInput("name the broker with --broker mqtt://HOST, or as `url` under [mqtt]")
        self.is_up = False
        self.problem = "not connected yet"
        self._settings = settings
        self._url = urlsplit(settings.url)
        self._filters = subscriptions(settings.topics)
        self._stale: set[str] = set()
        self._waiting: list[Opened | Incoming] = []
        self._waiting_bytes = 0
        self._arrived = asyncio.Event()
        self._stirred = asyncio.Event()  # there may be something to read or to write
        self._pause = 1
        self._lost: int | None = None
        self._count = self._next_arrival = 0
        self._stopping = False
        self._told: set[str] = set()
        self._error = _LatestError()
        self._client = self._new_client()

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
        loop = asyncio.get_running_loop()
        # With this set, paho writes only when told to. Connecting calls it from a thread.
        self._client.on_socket_register_write = lambda *_: self._stir(loop)
        self._keeping_up = asyncio.create_task(self._keep_up())

    async def stop(self) -> None:
        self._stopping = True
        self._keeping_up.cancel()
        await asyncio.wait([self._keeping_up])
        if self.is_up:
            self._client.disconnect()
            self._client.loop_write()  # the last acknowledgements too
        self._lost, self.is_up, self.problem = self.heard, False, "stopped"

    async def next_batch(self) -> list[Opened | Incoming]:
        """It is empty if nothing came for a moment."""
        if self._keeping_up.done():
            self._keeping_up.result()  # Only a bug ends it, and that must not go unseen.
        if not self._waiting:
            await _wait(self._arrived, _IDLE_SECONDS)
        batch, self._waiting, self._waiting_bytes = self._waiting, [], 0
        self._arrived.clear()
        self._stirred.set()
        return batch

    def acknowledge(self, batch: list[Opened | Incoming]) -> None:
        for event in batch if self.is_up else ():
            # On a later connection, the same number may stand for a message not yet stored.
            if isinstance(event, Incoming) and event.connection == self._count:
                self._client.ack(event.packet_id, event.message.qos)

    def publish(self, topic: str, payload: bytes) -> None:
        self._client.publish(topic, payload)

    def _stir(self, loop: asyncio.AbstractEventLoop) -> None:
        loop.call_soon_threadsafe(self._stirred.set)

    @property
    def _has_room(self) -> bool:
        """Without it, the backlog is left with the broker."""
        return len(self._waiting) < _BATCH_MESSAGES and self._waiting_bytes < MAX_PAYLOAD_BYTES

    async def _keep_up(self) -> None:
        client = self._client
        while True:
            try:
                await asyncio.to_thread(client.reconnect)
            except OSError as error:
                self._report(f"cannot connect: {error}")
            while (socket := client.socket()) is not None:
                await self._until_stirred(socket.fileno())
                self._read()  # first, or a failed write would hide why TLS refused us
                client.loop_write()
                client.loop_misc()
            await asyncio.sleep(self._pause)
            self._pause = min(2 * self._pause, _LONGEST_PAUSE_SECONDS)

    async def _until_stirred(self, socket: int) -> None:
        loop = asyncio.get_running_loop()
        if self._has_room:
            loop.add_reader(socket, self._stirred.set)
        if self._client.want_write():
            loop.add_writer(socket, self._stirred.set)
        try:
            await _wait(self._stirred, _KEEP_ALIVE_CHECK_SECONDS)
        finally:
            loop.remove_reader(socket)
            loop.remove_writer(socket)
            self._stirred.clear()

    def _read(self) -> None:
        """paho reads a packet at a time. TLS may hold more than the socket shows."""
        more = True
        while more and self._has_room:
            before = len(self._waiting)
            self._client.loop_read()
            socket = self._client.socket()
            more = len(self._waiting) > before or (
                isinstance(socket, ssl.SSLSocket) and socket.pending() > 0
            )
        if self._waiting:
            self._arrived.set()

    def _new_client(self) -> Client:
        settings = self._settings
        modern, secure = settings.version == "5", self._url.scheme == "mqtts"
        client = Client(
            CallbackAPIVersion.VERSION2,
            settings.client_id,
            clean_session=None if modern else False,
            protocol=MQTTProtocolVersion.MQTTv5 if modern else MQTTProtocolVersion.MQTTv311,
            manual_ack=True,
        )
        password = settings.password.get_secret_value() if settings.password else None
        client.username_pw_set(settings.username, password)
        if secure:
            client.tls_set_context(_tls_context(settings))
        client.logger = logger = logging.Logger("paho", logging.ERROR)
        logger.addHandler(self._error)
        client.on_connect = self._on_connect
        client.on_disconnect = self._on_disconnect
        client.on_subscribe = self._on_subscribe
        client.on_unsubscribe = self._on_unsubscribe
        client.on_message = self._on_message

        session: dict[str, Any] = {}
        if modern:
            properties = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
            properties.SessionExpiryInterval = _SESSION_SECONDS
            properties.ReceiveMaximum = UNACKNOWLEDGED
            session = {"clean_start": False, "properties": properties}
        try:
            port = self._url.port or (8883 if secure else 1883)
            client.connect_async(self._url.hostname or "", port, **session)
        except ValueError as error:
            raise BadInput(f"{settings.url!r} is not a broker's address: {error}") from None
        return client

    def _on_connect(
        self, client: Client, _: Any, flags: ConnectFlags, reason: ReasonCode, __: Any
    ) -> None:
        self._count += 1
        if reason.is_failure:
            return self._report(f"refused the connection: {reason}")
        if self._told:
            log.warning("connected to the MQTT broker again", broker=self._settings.url)
        self._told.clear()
        self._waiting.append(Opened(clock(), self._lost, flags.session_present))
        self.is_up, self._pause = True, 1
        client.subscribe([(topic, 1) for topic in self._filters])

    def _on_subscribe(
        self, client: Client, _: Any, __: int, reasons: list[ReasonCode], ___: Any
    ) -> None:
        self.problem = ""
        for topic, reason in zip(self._filters, reasons, strict=False):
            if reason.is_failure:
                self._report(f"refused the topic {topic!r}: {reason}")
        if self._stale:
            client.unsubscribe(sorted(self._stale))

    def _on_unsubscribe(self, *_: Any) -> None:
        self._stale = set()

    def _on_disconnect(
        self, _: Client, __: Any, ___: DisconnectFlags, reason: ReasonCode, ____: Any
    ) -> None:
        self._lost, self.is_up = self.heard, False
        cause, self._error.text = self._error.text or reason, ""
        if not self.problem.startswith("refused the connection"):
            self._report(f"lost the connection: {cause}")

    def _on_message(self, _: Client, __: Any, received: MQTTMessage) -> None:
        payload = bytes(received.payload[: MAX_PAYLOAD_BYTES + 1])
        arrived = max(clock(), self._next_arrival)
        self._next_arrival = arrived + 1 + payload.count(b"{")  # a microsecond for each object
        message = Message(received.topic, payload, arrived, bool(received.retain), received.qos)
        self._waiting.append(Incoming(message, received.mid, bool(received.dup), self._count))
        self._waiting_bytes += len(payload)

    def _report(self, problem: str) -> None:
        """Give each cause once for each outage."""
        self.problem = problem
        if problem not in self._told and not self._stopping:
            self._told.add(problem)
            log.warning("trouble with the MQTT broker", broker=self._settings.url, problem=problem)


async def _wait(event: asyncio.Event, seconds: float) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()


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
