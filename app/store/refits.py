"""What the worker reads before a fit and writes after it."""

from dataclasses import dataclass, replace

from app.monitor.model import Model
from app.monitor.settings import AssetSettings
from app.monitor.state import State
from app.monitor.window import Window
from app.store import keys, scripts
from app.store.codec import decode, encode
from app.store.head import STATE_FIELDS, Fitting, Head, new_token, unfitted_cap
from app.store.link import Argument, Link, Script

LEASE_SECONDS = 10

_FIELDS = (*STATE_FIELDS, "fence", "model")


@dataclass(frozen=True, slots=True)
class Inputs:
    chunks: list[Window]
    state: State
    settings: AssetSettings
    previous: Model | None
    fitting: Fitting
    appended: int
    guard: tuple[bytes, bytes]


class Refit:
    """One worker's attempt at one asset."""

    def __init__(self, link: Link, asset: str) -> None:
        self._link, self._asset, self._holder = link, asset, new_token()

    async def hold_lease(self, seconds: float = LEASE_SECONDS) -> bool:
        """Take or renew the lease. Zero seconds gives it up."""
        return await self._run(scripts.HOLD_LEASE, self._holder, int(seconds * 1000))

    async def read(self) -> Inputs:
        its = keys.of(self._asset)
        tip, values, chunks = await self._link.run(scripts.READ_WHOLE, its, *_FIELDS)
        head = Head(self._asset, tip, _FIELDS, values)
        with head.reading():
            model = head.fields["model"]
            return Inputs(
                [decode(chunk, Window) for chunk in chunks],
                head.state(),
                head.configuration().effective,
                None if model is None else decode(model, Model),
                head.fitting(),
                head.tip.appended,
                (bytes(head.fields["fit_token"]), bytes(head.fields["fence"])),
            )

    async def publish(
        self, inputs: Inputs, model: Model, window: Window, seconds: float, now: int
    ) -> bool:
        old = inputs.fitting
        fitting = Fitting(now, seconds, old.total + 1, old.failures, consumed=inputs.appended)
        return await self._write(
            inputs,
            window,
            fitting=encode(fitting),
            model=encode(model),
            summary=encode(model.summary),
        )

    async def record_failure(self, inputs: Inputs, error: str) -> None:
        old, window = inputs.fitting, None
        fitting = replace(
            old, failures=old.failures + 1, failures_in_a_row=old.failures_in_a_row + 1, error=error
        )
        if (inputs.appended - old.consumed) % 2**32 > unfitted_cap(inputs.settings):
            # No row can be added now, so the fit would fail for ever. Start the queue afresh.
            fitted = inputs.chunks[: inputs.previous is not None]
            window = Window.concatenate(fitted or inputs.chunks[-1:])
            fitting = replace(fitting, consumed=inputs.appended)
        await self._write(inputs, window, fitting=encode(fitting))

    async def _write(self, inputs: Inputs, window: Window | None, **fields: bytes) -> bool:
        if window is not None:
            fields["fit_token"] = new_token()
        return await self._run(
            scripts.PUBLISH,
            self._holder,
            *inputs.guard,
            len(inputs.chunks),
            b"" if window is None else encode(window),
            *(part for pair in fields.items() for part in pair),
        )

    async def _run(self, script: Script, *arguments: Argument) -> bool:
        return bool(await self._link.run(script, keys.of(self._asset), *arguments))
