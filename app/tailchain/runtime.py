"""What every long-running process sets up first."""

import asyncio
import gc
import logging
import os
import signal
import sys
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from typing import Any

import structlog
import uvloop
from threadpoolctl import threadpool_limits

from tailchain.errors import TryAgain


def prepare_process() -> None:
    """Set up logging, and use one BLAS thread: the service scales by processes."""
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # for libraries not loaded yet, and for children
    threadpool_limits(1)
    log_as_json()


def collect_garbage_rarely() -> None:
    """Full collections walk every cached model, and would show up as pauses."""
    gc.freeze()
    gc.set_threshold(20_000, 20, 100)


def log_as_json() -> None:
    """Warnings and errors go to standard error, one JSON object a line."""
    stamps: list[structlog.typing.Processor] = [
        structlog.stdlib.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.processors.format_exc_info,
    ]
    structlog.configure(
        processors=[*stamps, structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        logger_factory=structlog.stdlib.LoggerFactory(),
        wrapper_class=structlog.make_filtering_bound_logger(logging.WARNING),
    )
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            processor=structlog.processors.JSONRenderer(), foreign_pre_chain=stamps
        )
    )
    logging.basicConfig(handlers=[handler], level=logging.WARNING)


def run_until_stopped(work: Coroutine[Any, Any, None]) -> None:
    """Run a coroutine, and cancel it on SIGINT or SIGTERM."""

    async def main() -> None:
        task = asyncio.create_task(work)
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, task.cancel)
        with suppress(asyncio.CancelledError):
            await task

    uvloop.run(main())


async def repeat(chore: Callable[[], Awaitable[object]], seconds: float) -> None:
    """Do a chore now and after every pause, whatever goes wrong with it."""
    while True:
        pause = seconds
        try:
            await chore()
        except TryAgain:
            pause = 1
        except Exception:
            structlog.get_logger().exception("a background chore failed")
            pause = max(seconds, 5)
        await asyncio.sleep(pause)
