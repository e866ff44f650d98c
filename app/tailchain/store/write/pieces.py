"""From decoded pieces to the store: the one path that every live source shares."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress

from tailchain.errors import BadInput, TryAgain, Unreadable
from tailchain.ingest.assembly.admission import Refusal
from tailchain.ingest.assembly.assembler import Assembled, assemble
from tailchain.ingest.assembly.mapping import Mapping
from tailchain.ingest.assembly.pieces import Decoded, Pieces
from tailchain.store.fleet import Fleet
from tailchain.store.redis import keys
from tailchain.store.write.jobs import Job
from tailchain.store.write.parking import MOST_ASSETS, NO_ROOM, Delivery, unpack_delivery
from tailchain.store.write.transaction import Transaction

_AT_ONCE = 500
_PARKED_AT_ONCE = 100
_PARKED_CLAIM_SECONDS = 10  # which is also how often a damaged asset is tried again


async def store_pieces(
    fleet: Fleet, decoded: Decoded, source: str, mapping: Mapping, *, patient: bool = False,
    refusable: bool = True,
) -> list[str]:  # fmt: skip
    """Store or park each asset's pieces, and record why any were rejected.

    Gives the assets whose pieces were lost for want of room to park, which the sender must be told.
    If it is not `refusable`, they are kept and `TryAgain` is raised instead.
    Assets leave `decoded` as they are dealt with, so after `TryAgain` the same call does the rest.
    """
    parked, lost = await fleet.parking.names(), []

    async def park(asset: str) -> None:
        delivery = Delivery(source, decoded.by_asset[asset], patient)
        if not await fleet.parking.add(asset, delivery, refusable=refusable):
            if not refusable:
                raise TryAgain(f"asset {asset!r}: {NO_ROOM}")
            decoded.reject(asset, NO_ROOM, delivery.rows)
            lost.append(asset)
        del decoded.by_asset[asset]

    assets = list(decoded.by_asset)
    for start in range(0, len(assets), _AT_ONCE):
        some, failures = assets[start : start + _AT_ONCE], []
        # These must not overtake what is parked for them.
        aside = [each for each in some if each in parked and await fleet.parking.holds(each)]
        jobs = [_job(e, decoded.by_asset[e], mapping, patient) for e in some if e not in aside]
        await fleet.assemble(jobs)
        for job in jobs:
            try:
                for refusal in _refusals(job, decoded.by_asset[job.asset]):
                    decoded.reject(job.asset, *refusal)
                del decoded.by_asset[job.asset]
            except Unreadable:
                aside.append(job.asset)
            except Exception as error:
                failures.append(error)
                # They may be stored after all, and with no time of their own would count twice.
                for each in decoded.by_asset[job.asset]:
                    each.resent |= not each.timed
        outcomes = await asyncio.gather(*map(park, aside), return_exceptions=True)
        if failure := next(filter(None, (*failures, *outcomes)), None):
            raise failure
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
        job = _job(asset, delivery.pieces, mapping, delivery.patient)
        await fleet.assemble([job])
        for reason, count in _refusals(job, delivery.pieces):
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


def _job(asset: str, pieces: Sequence[Pieces], mapping: Mapping, patient: bool) -> Job:
    def work(transaction: Transaction) -> Assembled:
        return transaction.assemble(
            lambda pending, now, watched: assemble(
                pending, pieces, now, watched, mapping, patient=patient
            )
        )

    size = 0
    for each in pieces:
        size += each.readings.values.size
    return Job(asset, work, True, size)


def _refusals(job: Job, pieces: Sequence[Pieces]) -> list[Refusal]:
    """Raises the job's error, unless the pieces themselves are at fault."""
    if isinstance(job.answer, Assembled):
        return job.answer.refusals
    if isinstance(job.answer, BadInput) and not isinstance(job.answer, Unreadable):
        return [Refusal(str(job.answer), sum(each.count for each in pieces))]
    raise job.answer
