"""Reading an uploaded history file.

A small workbook or Parquet file can unpack to any size, inside libraries that set no limit. So
those are read by a short-lived process, whose memory and time are capped.
"""

import asyncio
import os
import pickle
import resource
import signal
import sys
from typing import Any, NamedTuple

from tailchain.errors import BadInput, TailchainError, TooLarge
from tailchain.limits import MAX_BODY_BYTES, UNPACKING_BYTES, UNPACKING_SECONDS
from tailchain.monitor.readings import Readings
from tailchain.monitor.settings import AssetSettings
from tailchain.monitor.wording import listed
lazy from tailchain.advice.advice import advice_lines
lazy from tailchain.ingest.files import Needs, open_assets
lazy from tailchain.ingest.files.containers import is_unpacked_whole
lazy from tailchain.ingest.files.history import healthy_rows, split_at_training_end
lazy from tailchain.ingest.files.spans import spans_for, spans_of_rows, with_assets_of
lazy from tailchain.ingest.files.tags import asset_name
lazy from tailchain.settings.files import file_options

_one_at_a_time = asyncio.Lock()


class History(NamedTuple):
    asset: str
    readings: Readings
    notes: tuple[str, ...]


async def read_upload(body: bytes, query: dict[str, Any], only: str | None) -> list[History]:
    """The history of each asset in the file, or of `only` one."""
    if await asyncio.to_thread(_needs_a_process, body):
        return await _in_a_process(body, query, only)
    return await asyncio.to_thread(_histories, body, query, only)


async def advise_on(history: History, settings: AssetSettings) -> tuple[str, ...]:
    async with _one_at_a_time:
        lines = await asyncio.to_thread(advice_lines, [history.readings], settings, history.asset)
    return tuple(lines)


def _needs_a_process(body: bytes) -> bool:
    """Naming it imports polars, which is too slow for the event loop."""
    return is_unpacked_whole(body)


def _histories(body: bytes, query: dict[str, Any], only: str | None) -> list[History]:
    options = file_options({name: query[name] for name in query.keys() - {"exclude"}})
    with open_assets(body, options, Needs(max_bytes=MAX_BODY_BYTES)) as assets:
        if only is None and "" in assets:
            raise BadInput("give tag_pattern or asset_column, or post to /v1/assets/NAME/history")
        if only is not None and len(assets) > 1 and only not in assets:
            raise BadInput(
                f"the file holds several assets, {listed(assets, 5)}, and not {only!r}. To load "
                "them all, post it to /v1/history or use `tailchain send --history`"
            )
        first = next(iter(assets.values()))
        if only is not None:
            assets = {only: assets.get(only, first)}
        spans = spans_of_rows(query.get("exclude", ()), options.in_zone(first.outline.timezone))
        spans, strangers = with_assets_of(spans, assets, None)
        histories, notes = [], (*first.outline.notes, *strangers)
        for asset, table in assets.items():
            try:
                table = table[split_at_training_end(table.outline, options)[0]]
                rows, kept_out = healthy_rows(table.outline, spans_for(asset, spans))
            except BadInput as error:
                raise BadInput(f"asset {asset!r}: {error}") from None
            readings = table[rows].whole().readings
            histories.append(History(asset_name(None, asset), readings, (*notes, *kept_out)))
            notes = ()  # those on the file as a whole are given once
        return histories


async def _in_a_process(*arguments: object) -> list[History]:
    pipe, nowhere = asyncio.subprocess.PIPE, asyncio.subprocess.DEVNULL
    code = f"from {__name__} import answer_parent; answer_parent()"
    few_threads = os.environ | {"POLARS_MAX_THREADS": "2", "OPENBLAS_NUM_THREADS": "1"}
    async with _one_at_a_time:
        child = await asyncio.create_subprocess_exec(
            sys.executable, "-Pc", code, stdin=pipe, stdout=pipe, stderr=nowhere, env=few_threads
        )
        answer, _ = await child.communicate(pickle.dumps(arguments))
    if child.returncode:
        raise TooLarge("the file takes too much memory or time to unpack; use `tailchain send`")
    found: list[History] | Exception = pickle.loads(answer)  # written by the lines below
    if isinstance(found, Exception):
        raise found
    return found


def answer_parent() -> None:
    os.nice(10)
    signal.alarm(UNPACKING_SECONDS)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_DATA, (UNPACKING_BYTES, UNPACKING_BYTES))
    found: list[History] | Exception
    try:
        found = _histories(*pickle.load(sys.stdin.buffer))
    except MemoryError:
        raise
    except Exception as error:
        found = error if isinstance(error, TailchainError) else RuntimeError(repr(error))
    pickle.dump(found, sys.stdout.buffer)
