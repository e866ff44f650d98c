"""Work for an asset, and the caller who waits for its answer."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from tailchain.errors import TailchainError
from tailchain.store.schema.record import no_such_asset
from tailchain.store.write.transaction import Transaction


@dataclass(slots=True)
class Job:
    asset: str
    work: Callable[[Transaction], Any]
    creates: bool = False
    values: int = 0  # its size
    answer: Any = None  # or the error that stopped it


class Caller:
    """One wait for any number of jobs, which costs far less than a task for each."""

    __slots__ = ("_left", "served")

    def __init__(self, jobs: int) -> None:
        self._left, self.served = jobs, asyncio.get_running_loop().create_future()

    def count_one(self) -> None:
        self._left -= 1
        if not (self._left or self.served.cancelled()):
            self.served.set_result(None)


def run_jobs(jobs: Sequence[Job], transaction: Transaction) -> Transaction:
    """The last job's step, if it has one, is left for the caller to finish."""
    for job in jobs:
        transaction.finish_step()
        try:
            if not (job.creates or transaction.asset.stored_marker):
                raise no_such_asset(job.asset)
            job.answer = job.work(transaction)
        except TailchainError as error:
            job.answer = error
    return transaction
