"""Working on a file's assets on all the cores, and reporting on them in order."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from dataclasses import dataclass, field
from functools import partial

from tailchain.cli.output import say
from tailchain.cli.process import import_scipy_sparingly, tune_process
from tailchain.errors import BadInput
lazy from tailchain.ingest.files import SpooledTable

_MOST_PROCESSES = 8  # each takes about 300 MB
_FEWEST_ROWS = 20_000  # with fewer, starting the processes takes longer than they save


@dataclass(frozen=True)
class EachAsset:
    """One asset's bad input stops no other."""

    refusal: str  # printed before an asset's error
    predicate: str  # said of all such assets at the end
    _problems: list[str] = field(default_factory=list)

    def outcomes[Outcome](
        self, assets: dict[str, SpooledTable], plan: Callable[[str], Callable[[], Outcome]]
    ) -> Iterator[tuple[str, Outcome]]:
        """Prints each asset's name, then gives its outcome or prints its error."""
        for asset, awaited in _in_order(assets, plan):
            say([f"Asset {asset}"] if asset else [])
            try:
                yield asset, awaited()
            except BadInput as error:
                if len(assets) == 1:
                    raise
                say([f"{self.refusal}: {error}"])
                self._problems.append(f"{asset!r}: {error}")

    def raise_for_problems(self) -> None:
        if count := len(self._problems):
            raise BadInput(f"{count:,} asset(s) {self.predicate}. The first is {self._problems[0]}")


def _in_order[Outcome](
    assets: dict[str, SpooledTable], plan: Callable[[str], Callable[[], Outcome]]
) -> Iterator[tuple[str, Callable[[], Outcome]]]:
    """Each asset, with a function that gives its outcome or raises its error.

    `plan` runs here, a few assets ahead. The job that it gives may run in another process.
    """
    count = min(len(assets), os.cpu_count() or 1, _MOST_PROCESSES)
    if count < 2 or sum(map(len, assets.values())) < _FEWEST_ROWS:
        yield from ((asset, partial(lambda name: plan(name)(), asset)) for asset in assets)
        return
    # Forking is not safe once polars has started its threads.
    pool = ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), _serve_parent)
    waiting: deque[tuple[str, Callable[[], Outcome]]] = deque()
    try:
        for asset in assets:
            try:
                future = pool.submit(plan(asset))
            except BadInput as error:
                future = Future()
                future.set_exception(error)
            waiting.append((asset, future.result))
            if len(waiting) > 2 * count:
                yield waiting.popleft()
        yield from waiting
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _serve_parent() -> None:
    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_DFL)  # without a traceback from each
    threading.Thread(target=end_with_parent, daemon=True).start()
    tune_process()
    import_scipy_sparingly()
