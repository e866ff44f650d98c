"""Reads of many assets that load no model and no recent list."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass

from tailchain.errors import NotFound, Unreadable
from tailchain.monitor.learning.schedule import readings_until_due
from tailchain.monitor.learning.summary import ModelSummary
from tailchain.monitor.state import State
from tailchain.monitor.transitions import serves
from tailchain.monitor.trends.common import Member
from tailchain.monitor.trends.report import stamp_of
from tailchain.monitor.trends.summary import TrendSummary
from tailchain.store import damage, rejections
from tailchain.store.redis import keys, scripts
from tailchain.store.redis.link import Link
from tailchain.store.registry import Registry
from tailchain.store.rejections import Rejection
from tailchain.store.schema.record import AssetRecord, Configuration, Fitting, LostModel
from tailchain.store.write.migrator import Migrator

type Parse[Part] = Callable[[str, AssetRecord], Part]

OVERVIEW_FIELDS = (
    *("format", "settings", "current", "summary", "fitting", "assembly", "trends"),
    *(damage.STATE, damage.MODEL, *rejections.FIELDS),
)

_SLICE = 50  # assets read between chances for other requests to run
_BLANK = State()


@dataclass(frozen=True, slots=True)
class Overview:
    name: str
    state: State  # its `live` and `current` only
    configuration: Configuration
    summary: ModelSummary | None
    lost_model: str  # why there is no summary, if the model is damaged
    fitting: Fitting
    trends: TrendSummary
    last_seen: int
    assembly: bytes
    rejected_total: int
    rejections: list[Rejection]

    @staticmethod
    def of(name: str, record: AssetRecord) -> Overview:
        if noted := record.fields[damage.STATE]:
            raise Unreadable(noted.decode())
        try:
            summary, lost_model = record.summary(), ""
        except LostModel as error:
            summary, lost_model = None, str(error)
        return Overview(
            name,
            State(record.live, _BLANK.clock, _BLANK.trackers, _BLANK.averages, record.current()),
            record.configuration(),
            summary,
            lost_model,
            record.fitting(),
            record.trends(),
            record.marker.last_seen,
            record.fields["assembly"] or b"",
            *rejections.parse(*(record.fields[field] for field in rejections.FIELDS)),
        )

    @property
    def readings_until_due(self) -> int:
        return max(readings_until_due(self.summary, self.state, self.configuration.effective), 0)

    @property
    def fit_due(self) -> bool:
        return not self.readings_until_due

    @property
    def trends_due(self) -> bool:
        summary, settings = self.summary, self.configuration.effective
        return summary is not None and self.trends.stamp != stamp_of(self.state, summary, settings)

    @property
    def member(self) -> Member | None:
        """What its group needs of it, to tell a common cause."""
        if not serves(self.summary, self.state.current):
            return None
        return Member(self.name, self.state.current.open_episodes, self.trends.sensors)


@dataclass(frozen=True, slots=True)
class Damaged:
    name: str
    error: str


class RecordReader:
    def __init__(self, link: Link, registry: Registry, migrator: Migrator) -> None:
        self._link, self._registry, self._migrator = link, registry, migrator

    async def one[Part](self, name: str, fields: Sequence[str], parse: Parse[Part]) -> Part:
        async def read() -> Part:
            marker, values = await self._link.run(scripts.READ_RECORD, keys.of(name)[:2], *fields)
            record = AssetRecord(name, marker, fields, values)
            with record.reading():
                return parse(name, record)

        return await self._migrator.current(name, read)

    async def every[Part](
        self, fields: Sequence[str], parse: Parse[Part]
    ) -> AsyncIterator[Part | Damaged]:
        names = await self._registry.names()
        for start in range(0, len(names), _SLICE):
            some = names[start : start + _SLICE]
            reads = (self.one(name, fields, parse) for name in some)
            parts = await asyncio.gather(*reads, return_exceptions=True)
            for name, part in zip(some, parts, strict=True):
                if isinstance(part, Unreadable):
                    yield Damaged(name, str(part))
                elif not isinstance(part, BaseException):
                    yield part
                elif not isinstance(part, NotFound):
                    raise part
