"""The MQTT subscriber. It acknowledges a message only once the message is stored."""

import asyncio
import queue
import ssl
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import structlog
from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from tailchain.errors import BadInput, TryAgain
from tailchain.ingest.assembly.mapping import MqttSettings
from tailchain.ingest.formats.mqtt_payload import (
    MAX_PAYLOAD_BYTES,
    Message,
    decode_messages,
    topic_filter,
)
from tailchain.settings.config import Config
from tailchain.store.fleet import Fleet
from tailchain.store.write.pieces import store_pieces
from tailchain.store.write.writer import clock

_UNACKNOWLEDGED = 10_000  # that the broker may send ahead; its own queue is often much shorter
_BATCH_MESSAGES = 500
_SESSION_SECONDS = 7 * 86400

log = structlog.get_logger()


class _Delivery(NamedTuple):
    message: Message
    packet_id: int
    qos: int
    connection: int


async def subscribe(config: Config) -> None:
    """Run until cancelled, through outages of the broker and of Redis."""
    subscription = _Subscription(config.mqtt)
    async with Fleet.open(config) as fleet:
        subscription.start()
        try:
            while True:
                batch = await asyncio.to_thread(subscription.next_batch)
                storing = asyncio.ensure_future(_store(fleet, config, batch))
                try:
                    await asyncio.shield(storing)
                finally:  # When stopped, finish the batch, lest it be stored and then sent again.
                    await asyncio.wait_for(storing, 5)
                    subscription.acknowledge(batch)
        except TimeoutError:
            log.warning("stopped with messages not stored; the broker will send them again")
        finally:
            await asyncio.to_thread(subscription.stop)


async def _store(fleet: Fleet, config: Config, batch: list[_Delivery]) -> None:
    decoded = decode_messages((each.message for each in batch), config.mqtt.topics, config.mapping)
    warned = False
    while True:
        try:
            await store_pieces(fleet, decoded, "MQTT", config.mapping)
            return
        except TryAgain as error:
            if not warned:
                log.warning("cannot store MQTT messages yet", cause=str(error))
            warned = True
            await asyncio.sleep(1)


class _Subscription:
    """The connection. paho keeps it up on a thread of its own, which runs the callbacks."""

    def __init__(self, settings: MqttSettings) -> None:
        if settings.url is None:
            raise BadInput("name the broker with --broker mqtt://HOST, or as `url` under [mqtt]")
        self._settings = settings
        self._url = urlsplit(settings.url)
        self._waiting: queue.Queue[_Delivery] = queue.Queue(_BATCH_MESSAGES)
        self._connection = 0
        self._arrived = 0
        self._stopping = False
        self._problem = ""
        self._client = self._new_client()

    def _new_client(self) -> Client:
        settings = self._settings
        modern = settings.version == "5"
        client = Client(
            CallbackAPIVersion.VERSION2,
            settings.client_id,
            clean_session=None if modern else False,
            protocol=MQTTProtocolVersion.MQTTv5 if modern else MQTTProtocolVersion.MQTTv311,
            manual_ack=True,
        )
        password = settings.password.get_secret_value() if settings.password else None
        client.username_pw_set(settings.username, password)
        if self._url.scheme == "mqtts":
            try:
                client.tls_set_context(ssl.create_default_context(cafile=settings.ca_file))
            except OSError as error:
                raise BadInput(f"cannot use ca_file {settings.ca_file}: {error}") from None
        client.reconnect_delay_set(1, 10)
        client.on_connect = self._on_connect
        client.on_subscribe = self._on_subscribe
        client.on_message = self._on_message
        client.on_connect_fail = lambda *_: self._report("cannot connect")
        client.on_disconnect = lambda *_: self._report("lost the connection")
        return client

    def start(self) -> None:
        session: dict[str, Any] = {}
        if self._settings.version == "5":
            properties = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
            properties.SessionExpiryInterval = _SESSION_SECONDS
            properties.ReceiveMaximum = _UNACKNOWLEDGED
            session = {"clean_start": False, "properties": properties}
        try:
            port = self._url.port or (8883 if self._url.scheme == "mqtts" else 1883)
            self._client.connect_async(self._url.hostname or "", port, **session)
        except ValueError as error:
            raise BadInput(f"{self._settings.url!r} is not a broker's address: {error}") from None
        self._client.loop_start()

    def stop(self) -> None:
        self._stopping = True
        self._client.disconnect()
        self._client.loop_stop()

    def next_batch(self) -> list[_Delivery]:
        batch: list[_Delivery] = []
        size = 0
        with suppress(queue.Empty):
            while len(batch) < _BATCH_MESSAGES and size < MAX_PAYLOAD_BYTES:
                batch.append(self._waiting.get(block=not batch, timeout=0.2))
                size += len(batch[-1].message.payload)
        return batch

    def acknowledge(self, batch: list[_Delivery]) -> None:
        for delivery in batch:
            # On a later connection, the same number may stand for a message not yet stored.
            if delivery.connection == self._connection:
                self._client.ack(delivery.packet_id, delivery.qos)

    def _on_connect(self, client: Client, _: Any, __: Any, reason: ReasonCode, ___: Any) -> None:
        self._connection += 1
        if reason.is_failure:
            return self._report(f"refused the connection: {reason}")
        if self._problem:
            log.warning("connected to the MQTT broker again", broker=self._settings.url)
        self._problem = ""
        client.subscribe(
            [(topic, 1) for topic in dict.fromkeys(map(topic_filter, self._settings.topics))]
        )

    def _on_subscribe(
        self, _: Client, __: Any, ___: int, reasons: list[ReasonCode], ____: Any
    ) -> None:
        for reason in reasons:
            if reason.is_failure:
                self._report(f"refused a topic: {reason}")

    def _on_message(self, _: Client, __: Any, received: MQTTMessage) -> None:
        self._arrived = max(clock(), self._arrived + 1)
        payload = bytes(received.payload[: MAX_PAYLOAD_BYTES + 1])
        message = Message(received.topic, payload, received.retain, self._arrived)
        delivery = _Delivery(message, received.mid, received.qos, self._connection)
        while not self._stopping:  # Waiting here leaves the backlog with the broker.
            with suppress(queue.Full):
                return self._waiting.put(delivery, timeout=0.2)

    def _report(self, problem: str) -> None:
        """Say it once for each outage."""
        if not self._problem and not self._stopping:
            log.warning("trouble with the MQTT broker", broker=self._settings.url, problem=problem)
        self._problem = problem
