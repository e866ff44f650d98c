"""From decoded pieces to the store: the one path that every live source shares."""

import asyncio
import time
from contextlib import suppress

from tailchain.errors import BadInput, Unreadable
from tailchain.ingest.assembly.admission import Refusal
from tailchain.ingest.assembly.assembler import assemble
from tailchain.ingest.assembly.mapping import Mapping
from tailchain.ingest.assembly.pieces import Decoded
from tailchain.monitor.readings import Readings
from tailchain.store.fleet import Fleet
from tailchain.store.redis import keys
from tailchain.store.write.parking import MOST_ASSETS, NO_ROOM, Delivery, unpack_delivery

_AT_ONCE = 500
_PARKED_AT_ONCE = 100
_PARKED_CLAIM_SECONDS = 10  # which is also how often a damaged asset is tried again


async def store_pieces(
    fleet: Fleet, decoded: Decoded, source: str, mapping: Mapping, *, patient: bool = False
) -> list[str]:
    """Store or park each asset's pieces, and record why any were rejected.

    Gives the assets whose pieces were lost for want of room to park, which the sender must be told.
    Assets leave `decoded` as they are dealt with, so after `TryAgain` the same call does the rest.
    """
    parked, lost = await fleet.parking.names(), []

    async def store(asset: str) -> None:
        delivery = Delivery(source, decoded.by_asset[asset], patient)
        refusals = None
        if not (asset in parked and await fleet.parking.holds(asset)):  # or these would overtake
            with suppress(Unreadable):
                refusals = await _deliver(fleet, asset, delivery, mapping)
        if refusals is None and not await fleet.parking.add(asset, delivery):
            refusals = [Refusal(NO_ROOM, delivery.rows)]
            lost.append(asset)
        for refusal in refusals or ():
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
    return lost


async def store_parked(fleet: Fleet, mapping: Mapping) -> None:
    """Give mended assets what was parked for them. A crash repeats some, as a resend would."""
    for _ in range(MOST_ASSETS):
        until = time.time() + _PARKED_CLAIM_SECONDS
        claimed = await fleet.registry.claim(keys.PARKED, until, 1)
        if not claimed:
            return
        with suppress(Unreadable):
            await _unpark(fleet, claimed[0], mapping, stop_at=until - _PARKED_CLAIM_SECONDS / 2)
            await fleet.parking.release(claimed[0], until)


async def _unpark(fleet: Fleet, asset: str, mapping: Mapping, stop_at: float) -> None:
    async def deliver(entry: bytes) -> None:
        try:
            delivery = unpack_delivery(entry)
        except Unreadable as error:
            return await fleet.reject(asset, "parking", [str(error)])
        for reason, count in await _deliver(fleet, asset, delivery, mapping):
            await fleet.reject(asset, delivery.source, [reason], count)

    while time.time() < stop_at and (entries := await fleet.parking.oldest(asset, _PARKED_AT_ONCE)):
        # The writer keeps their order, and lets them share commits.
        outcomes = await asyncio.gather(*map(deliver, entries), return_exceptions=True)
        failure = next(filter(None, outcomes), None)
        await fleet.parking.remove(
            asset, entries[: outcomes.index(failure)] if failure else entries
        )
        if failure:
            raise failure


async def _deliver(fleet: Fleet, asset: str, delivery: Delivery, mapping: Mapping) -> list[Refusal]:
    refusals: list[Refusal] = []

    def work(
        pending: bytes, now: int, watched: tuple[str, ...]
    ) -> tuple[bytes, Readings | None, int | None]:
        assembled = assemble(
            pending, delivery.pieces, now, watched, mapping, patient=delivery.patient
        )
        refusals[:] = assembled.refusals
        return assembled[:3]

    try:
        size = sum(pieces.readings.values.size for pieces in delivery.pieces)
        await fleet.assemble(asset, work, values=size)
    except Unreadable:
        raise
    except BadInput as error:
        return [Refusal(str(error), delivery.rows)]
    return refusals
