"""Steps that the store's tests share."""

import asyncio
from functools import wraps

import numpy as np

from tailchain.monitor.identity import identify
from tailchain.monitor.readings import SECOND, Readings
from tailchain_workers.refit import refit_due
from tests.machine import SENSORS, table

FUTURE = 4_000_000_000  # so that no reading counts as a backlog


def in_loop(test):
    @wraps(test)
    def run(*arguments, **named):
        asyncio.run(test(*arguments, **named))

    return run


def readings(count, first=0, **shifts):
    times = (FUTURE + first + np.arange(count)) * SECOND
    return Readings(SENSORS, times, table(count, first, **shifts))


async def take(fleet, batch, asset="a"):
    return await fleet.take(asset, batch, identify(batch))


async def commission(fleet, asset="a", count=1000):
    await fleet.run(
        asset, lambda transaction: transaction.load_history(readings(count)), creates=True
    )
    await refit_due(fleet)


async def total(fleet, asset="a"):
    return (await fleet.overview(asset)).state.live["readings"][0]
