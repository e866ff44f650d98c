"""From decoded pieces to the store: the one path that every live source shares."""

import asyncio

from tailchain.errors import BadInput
from tailchain.ingest.assembly.admission import Refusal
from tailchain.ingest.assembly.assembler import assemble
from tailchain.ingest.assembly.mapping import Mapping
from tailchain.ingest.assembly.pieces import Decoded
from tailchain.monitor.readings import Readings
from tailchain.store.fleet import Fleet

_AT_ONCE = 500


async def store_pieces(
    fleet: Fleet, decoded: Decoded, source: str, mapping: Mapping, *, patient: bool = False
) -> None:
    """Store each asset's pieces, and record why any were rejected.

    Assets leave `decoded` as they are dealt with, so after `TryAgain` the same call does the rest.
    """

    async def store(asset: str) -> None:
        refusals: list[Refusal] = []

        def work(
            pending: bytes, now: int, watched: tuple[str, ...]
        ) -> tuple[bytes, Readings | None, int | None]:
            batches = decoded.by_asset[asset]
            assembled = assemble(pending, batches, now, watched, mapping, patient=patient)
            refusals[:] = assembled.refusals
            return assembled[:3]

        try:
            size = sum(pieces.readings.values.size for pieces in decoded.by_asset[asset])
            await fleet.assemble(asset, work, values=size)
        except BadInput as error:
            count = sum(len(pieces.readings) for pieces in decoded.by_asset[asset])
            decoded.reject(asset, str(error), count)
        else:
            for refusal in refusals:
                decoded.reject(asset, *refusal)
        del decoded.by_asset[asset]

    assets = list(decoded.by_asset)
    for start in range(0, len(assets), _AT_ONCE):
        jobs = map(store, assets[start : start + _AT_ONCE])
        for outcome in await asyncio.gather(*jobs, return_exceptions=True):
            if outcome is not None:
                raise outcome
    await asyncio.gather(
        *(
            fleet.reject(asset, source, decoded.reasons[asset], count)
            for asset, count in decoded.rejected.items()
        )
    )
