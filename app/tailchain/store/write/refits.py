"""What the worker reads before a fit and writes after it."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

from tailchain.errors import TryAgain
from tailchain.monitor.learning.model import Model
from tailchain.monitor.learning.window import Window
from tailchain.monitor.settings import AssetSettings
from tailchain.monitor.state import State
from tailchain.monitor.trends.siblings import Profile
from tailchain.monitor.trends.summary import TrendSummary
from tailchain.store import damage
from tailchain.store.redis import keys, scripts
from tailchain.store.redis.link import Argument, Link, Script
from tailchain.store.schema.codec import decode, encode, reading
from tailchain.store.schema.record import (
    STATE_FIELDS,
    AssetRecord,
    Fitting,
    LostModel,
    new_token,
    unfitted_cap,
)

LEASE_SECONDS = 10

_FIELDS = (*STATE_FIELDS, "fit_guard", "model", "summary", damage.MODEL)


@dataclass(frozen=True, slots=True)
class Inputs:
    chunks: list[bytes]
    state: State
    settings: AssetSettings
    previous: Model | None  # None too if it is damaged
    fitting: Fitting
    appended: int
    guard: tuple[bytes, bytes]

    def window(self) -> Window:
        with reading("the stored window"):
            return Window.concatenate([decode(chunk, Window) for chunk in self.chunks])


class Refit:
    """One worker's attempt at one asset."""

    def __init__(self, link: Link, asset: str) -> None:
        self._link, self._asset, self._holder = link, asset, new_token()

    async def hold_lease(self, seconds: float = LEASE_SECONDS) -> bool:
        """Take or renew the lease. Zero seconds gives it up."""
        return await self._run(scripts.HOLD_LEASE, self._holder, int(seconds * 1000))

    async def under_lease[Value](self, work: Callable[[], Value]) -> Value:
        """Do some work in a thread, renewing the lease meanwhile."""
        working = asyncio.ensure_future(asyncio.to_thread(work))
        while not (await asyncio.wait([working], timeout=LEASE_SECONDS / 3))[0]:
            with suppress(TryAgain):  # publishing checks the lease
                await self.hold_lease()
        return working.result()

    async def read(self) -> Inputs:
        its = keys.of(self._asset)
        marker, values, chunks = await self._link.run(scripts.READ_WHOLE, its, *_FIELDS)
        record = AssetRecord(self._asset, marker, _FIELDS, values)
        with record.reading():
            model = None
            with suppress(LostModel):
                model = record.model(record.fields["model"]) if record.summary() else None
            return Inputs(
                chunks,
                record.state(),
                record.configuration().effective,
                model,
                record.fitting(),
                record.marker.appended,
                (bytes(record.fields["fit_token"]), bytes(record.fields["fit_guard"])),
            )

    async def publish(
        self, inputs: Inputs, model: Model, window: Window, seconds: float, now: int
    ) -> bool:
        old = inputs.fitting
        fitting = Fitting(now, seconds, old.total + 1, old.failures, consumed=inputs.appended)
        # Versions keep rising after a lost model, of which the fit knew nothing.
        model = replace(model, summary=replace(model.summary, version=fitting.total))
        return await self._write(
            inputs,
            encode(window),
            fitting=encode(fitting),
            model=encode(model),
            summary=encode(model.summary),
            **{damage.MODEL: b""},
        )

    async def publish_trends(
        self, inputs: Inputs, summary: TrendSummary, profile: Profile, settled: Window | None
    ) -> bool:
        """With no `settled` window, the stored one stays as it is."""
        fields = {"trends": encode(summary), "profile": encode(profile)}
        if settled is None:
            return await self._write(inputs, b"", **fields)
        # A chunk of hours alone counts as one row that waits, and no fit need come for it.
        hours_alone = sum(not len(decode(chunk, Window)) for chunk in inputs.chunks[1:])
        consumed = (inputs.fitting.consumed + hours_alone) % 2**32
        fitting = encode(replace(inputs.fitting, consumed=consumed))
        return await self._write(inputs, encode(settled), fitting=fitting, **fields)

    async def record_failure(self, inputs: Inputs, error: str) -> None:
        old, window = inputs.fitting, b""
        fitting = replace(
            old, failures=old.failures + 1, failures_in_a_row=old.failures_in_a_row + 1, error=error
        )
        if (inputs.appended - old.consumed) % 2**32 > unfitted_cap(inputs.settings):
            # No row can be added now, so the fit would fail for ever. Start the queue afresh.
            window = b"".join(inputs.chunks[:1] if old.total else inputs.chunks[-1:])
            fitting = replace(fitting, consumed=inputs.appended)
        await self._write(inputs, window, fitting=encode(fitting))

    async def _write(self, inputs: Inputs, window: bytes, **fields: bytes) -> bool:
        if window:
            fields["fit_token"] = new_token()
        return await self._run(
            scripts.PUBLISH,
            self._holder,
            *inputs.guard,
            len(inputs.chunks),
            window,
            *(part for pair in fields.items() for part in pair),
        )

    async def _run(self, script: Script, *arguments: Argument) -> bool:
        return bool(await self._link.run(script, keys.of(self._asset), *arguments))
