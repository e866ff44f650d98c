"""A second core, for a caller that has one to spare. Results do not depend on it.

Only work that is mostly in kernels gains, since the rest holds the GIL.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar

_helper: ContextVar[ThreadPoolExecutor | None] = ContextVar("helper", default=None)


@contextmanager
def second_core() -> Iterator[None]:
    with ThreadPoolExecutor(1) as helper, _helper.set(helper):
        yield


def beside[*Arguments, Outcome](
    work: Callable[[*Arguments], Outcome], *arguments: *Arguments
) -> Callable[[], Outcome]:
    """Start some work. What this gives is called once, for the outcome.

    Work that the second core has not begun by then is taken back, so nothing waits in a queue.
    """
    if (helper := _helper.get()) is None:
        outcome = work(*arguments)
        return lambda: outcome
    future = helper.submit(work, *arguments)
    return lambda: work(*arguments) if future.cancel() else future.result()


def share_rows(work: Callable[[slice], None], count: int) -> None:
    """Do some work on `count` rows, half on each core if there are two."""
    if _helper.get() is None:
        return work(slice(None))
    later = beside(work, slice(count // 2, None))
    work(slice(count // 2))
    return later()
