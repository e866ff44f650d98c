"""Trends and comparisons, from what Redis holds."""

import asyncio
from contextlib import suppress

from tailchain.errors import NotFound, TryAgain, Unreadable
from tailchain.monitor.state import State
from tailchain.monitor.trends.common import GroupComparison
from tailchain.monitor.trends.report import Trends, trends_now
from tailchain.monitor.trends.siblings import Profile
from tailchain.store.fleet import Fleet
from tailchain.store.overview import Overview
from tailchain.store.schema.codec import decode
from tailchain.store.schema.record import AssetRecord
from tailchain.store.write.refits import Refit

_AT_ONCE = 100


async def read_trends(fleet: Fleet, asset: str) -> tuple[Trends, State]:
    """Up to the latest reading, whether or not the worker has caught up."""
    if (await fleet.overview(asset)).trends_due:  # so that its status soon agrees with this
        with suppress(TryAgain):
            await fleet.registry.queue_refit(asset)
    inputs = await Refit(fleet.bulk, asset).read()
    state = await fleet.run(asset, lambda transaction: transaction.state)  # with its open hour
    summary = inputs.previous.summary if inputs.previous else None
    trends = await asyncio.to_thread(
        lambda: trends_now(inputs.window(), state, summary, inputs.settings)
    )
    return trends, state


async def compare_group(fleet: Fleet, group: str) -> GroupComparison:
    own = [
        each
        async for each in fleet.overviews()
        if isinstance(each, Overview) and each.configuration.group == group
    ]
    if not own and group not in await fleet.groups.all():
        raise NotFound(f"there is no group named {group!r}")
    profiles: dict[str, Profile] = {}
    for start in range(0, len(own), _AT_ONCE):
        names = [each.name for each in own[start : start + _AT_ONCE]]
        found = await asyncio.gather(*(_profile(fleet, name) for name in names))
        profiles.update(zip(names, found, strict=True))
    members = [member for each in own if (member := each.member)]
    return await asyncio.to_thread(GroupComparison.of, profiles, members)


async def _profile(fleet: Fleet, asset: str) -> Profile:
    def parse(_: str, record: AssetRecord) -> Profile:
        stored = record.fields["profile"]
        return decode(stored, Profile) if stored else Profile()

    with suppress(NotFound, Unreadable):
        return await fleet.records.one(asset, ("format", "profile"), parse)
    return Profile()
