"""What a subscriber must know of its session at the broker, when it starts again."""

import time
from contextlib import suppress
from typing import NamedTuple

import msgspec

from tailchain.errors import TryAgain, Unreadable
from tailchain.monitor.readings import SECOND
from tailchain.settings.config import Config
from tailchain.settings.mqtt import MqttSettings
from tailchain.store.heartbeat import ALIVE_SECONDS
from tailchain.store.redis import keys
from tailchain.store.redis.link import Link, Script
from tailchain.store.schema.codec import decode, encode, reading

_KEPT_SECONDS = 400 * 86400

_NOTE = Script(f"""
redis.call('RPUSH', KEYS[1], unpack(ARGV, 2))
redis.call('LTRIM', KEYS[1], -tonumber(ARGV[1]), -1)
redis.call('EXPIRE', KEYS[1], {_KEPT_SECONDS})
""")


class Report(msgspec.Struct):
    filters: list[str] = []
    heard: int | None = None  # when the subscriber was last connected
    problem: str = ""


class Receipt(NamedTuple):
    packet_id: int
    checksum: int
    arrived: int


class StoredSession:
    def __init__(self, link: Link, settings: MqttSettings) -> None:
        self._link = link
        self._report, self._receipts = keys.of_mqtt_session(settings.url or "", settings.client_id)

    async def report(self) -> Report:
        stored = await self._link.call("GET", self._report)
        with suppress(Unreadable), reading("the MQTT session"):  # it is soon written afresh
            return decode(stored or b"", Report)
        return Report()

    async def save_report(self, report: Report) -> None:
        await self._link.call("SET", self._report, encode(report), "EX", _KEPT_SECONDS)

    async def receipts(self) -> list[Receipt]:
        stored = await self._link.call("LRANGE", self._receipts, 0, -1)
        with suppress(Unreadable), reading("the MQTT session"):
            return [decode(each, Receipt) for each in stored]
        return []

    async def add_receipts(self, receipts: list[Receipt], kept: int) -> None:
        """Up to 7,000 at a time, which is all that Lua unpacks."""
        await self._link.run(_NOTE, [self._receipts], kept, *map(encode, receipts))


async def check_subscriber(config: Config) -> None:
    link = Link(*config.redis_address(), may_lose_data=True)  # it only reads
    try:
        report = await StoredSession(link, config.mqtt).report()
    finally:
        await link.close()
    if report.problem:
        raise TryAgain(f"the MQTT subscriber is in trouble: {report.problem}")
    if time.time() - (report.heard or 0) / SECOND > ALIVE_SECONDS:
        raise TryAgain("no MQTT subscriber with this broker and client_id has reported lately")
