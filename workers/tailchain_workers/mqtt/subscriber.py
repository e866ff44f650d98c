"""From the broker to the store. A message is acknowledged only once it is stored."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

import structlog

from tailchain.errors import TryAgain
from tailchain.ingest.assembly.pieces import Decoded
from tailchain.ingest.formats.mqtt.message import Message
from tailchain.ingest.formats.mqtt.payload import DecodedMessages, decode_messages
from tailchain.ingest.formats.mqtt.sparkplug import SparkplugHost
from tailchain.ingest.formats.mqtt.topics import SPARKPLUG, names_in
from tailchain.monitor.readings import SECOND
from tailchain.runtime import collect_garbage_rarely
from tailchain.settings.config import Config
from tailchain.store.fleet import Fleet
from tailchain.store.mqtt_session import Report, StoredSession
from tailchain.store.write.pieces import store_pieces
from tailchain.wall_clock import clock
from tailchain_workers.mqtt.connection import UNACKNOWLEDGED, Connection, Incoming, Opened
from tailchain_workers.mqtt.redelivery import Redeliveries

_REPORT_EVERY = 5 * SECOND
_STOP_SECONDS = 5

log = structlog.get_logger()


async def subscribe(config: Config) -> None:
    """Run until cancelled, through outages of the broker and of Redis."""
    connection = Connection(config.mqtt)
    collect_garbage_rarely()
    async with Fleet.open(config) as fleet:
        session = StoredSession(fleet.link, config.mqtt)
        earlier = await _patiently(session.report)
        redeliveries = Redeliveries(await _patiently(session.receipts))
        subscriber = _Subscriber(config, fleet, connection, session, redeliveries)
        connection.start(earlier.filters, earlier.heard)
        try:
            while True:
                batch = await connection.next_batch()
                storing = asyncio.ensure_future(subscriber.take(batch))
                try:
                    await asyncio.shield(storing)
                finally:  # When stopped, finish the batch.
                    await asyncio.wait_for(storing, _STOP_SECONDS)
                    connection.acknowledge(batch)
        except TimeoutError:
            log.warning("stopped with messages not stored; the broker will send them again")
        finally:
            await connection.stop()
            with suppress(TryAgain):
                await subscriber.report()


class _Subscriber:
    def __init__(
        self,
        config: Config,
        fleet: Fleet,
        connection: Connection,
        session: StoredSession,
        redeliveries: Redeliveries,
    ) -> None:
        self._settings, self._mapping, self._fleet = config.mqtt, config.mapping, fleet
        self._connection, self._session, self._redeliveries = connection, session, redeliveries
        self._sparkplug = SparkplugHost(config.mapping, config.mqtt.sparkplug_folders)
        self._opened = Opened(0, None, False)
        self._at_qos_0: set[str] = set()  # the assets seen so on this connection
        self._ticked = self._reported = 0
        self._report = Report()

    async def take(self, batch: list[Opened | Incoming]) -> None:
        decoded, plain, now = DecodedMessages(), list[Message](), clock()
        for event in batch:
            if isinstance(event, Opened):
                self._open(event, decoded)
            elif message := self._redeliveries.screen(event):
                now = event.message.arrived  # A backlog must not look like a silence.
                if not message.topic.startswith(SPARKPLUG):
                    plain.append(message)
                elif names_in(message.topic, self._settings.topics):
                    self._sparkplug.take(message, decoded)
        topics, away_since = self._settings.topics, self._opened.away_since
        decode_messages(plain, topics, self._mapping, away_since, decoded)
        self._note_qos_0(decoded)
        if self._connection.is_up and abs(now - self._ticked) >= SECOND:
            self._ticked = now
            for request in self._sparkplug.tick(now, decoded):
                if self._settings.sparkplug_rebirth:
                    self._connection.publish(*request)

        receipts = self._redeliveries.take_new()
        untimed = any(not each.timed for pieces in decoded.by_asset.values() for each in pieces)
        if receipts and untimed:
            await _patiently(partial(self._session.add_receipts, receipts, UNACKNOWLEDGED))
        await _patiently(partial(self._store, decoded))
        changed = self._connection.problem != self._report.problem
        if changed or abs(clock() - self._reported) >= _REPORT_EVERY:
            with suppress(TryAgain):
                await self.report()

    async def report(self, problem: str = "") -> None:
        connection, self._reported = self._connection, clock()
        self._report = Report(connection.filters, connection.heard, problem or connection.problem)
        await self._session.save_report(self._report)

    async def _store(self, decoded: Decoded) -> None:
        try:
            await store_pieces(self._fleet, decoded, "MQTT", self._mapping, refusable=False)
        except TryAgain as error:
            with suppress(TryAgain):
                await self.report(f"it cannot store its messages: {error}")
            raise

    def _open(self, opened: Opened, decoded: Decoded) -> None:
        self._opened = opened
        self._at_qos_0.clear()
        self._sparkplug.reconnected()
        if opened.away_since is not None and not opened.resumed:
            reason = f"the broker kept no session, so {self._loss()}"
            log.warning("MQTT messages may be lost", cause=reason)
            decoded.reject(None, reason)

    def _note_qos_0(self, decoded: DecodedMessages) -> None:
        """Each asset's status explains its gap. Only the first counts, so that one alert fires."""
        for asset in sorted(decoded.at_qos_0 - self._at_qos_0):
            reason = "its messages have QoS 0, which a broker does not keep. Publish at QoS 1"
            if self._opened.away_since is not None:
                reason = f"{self._loss()}: {reason}"
                decoded.reject(asset, reason, 0 if self._at_qos_0 else 1)
            if not self._at_qos_0:
                log.warning("MQTT messages may be lost", asset=asset, cause=reason)
            self._at_qos_0.add(asset)

    def _loss(self) -> str:
        seconds = (self._opened.time - (self._opened.away_since or 0)) / SECOND
        return f"whatever was sent in the {seconds:,.0f} s that the subscriber was away is lost"


async def _patiently[Answer](call: Callable[[], Awaitable[Answer]]) -> Answer:
    warned = False
    while True:
        try:
            return await call()
        except TryAgain as error:
            if not warned:
                log.warning("cannot store MQTT messages yet", cause=str(error))
            warned = True
            await asyncio.sleep(1)
