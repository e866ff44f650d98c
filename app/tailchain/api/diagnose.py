"""A live model's diagnostics, worked out in a short-lived process of low priority.

They take seconds of Python and may compile kernels. In a thread, that would hold the GIL
against the readings.
"""

import asyncio
import os
import sys
from collections.abc import Awaitable, Callable
from hashlib import sha256

import msgspec

from tailchain.errors import TryAgain
from tailchain.monitor.learning.model import Model
from tailchain.monitor.readings import Readings
from tailchain.store.schema.codec import decode, encode
from tailchain.store.transfer import parse_export
lazy from tailchain.web.model_screen import describe_model

Export = Callable[[], Awaitable[bytes]]

_KEPT = 16
_MOST_WAITING = 4

_jobs: dict[bytes, asyncio.Task[bytes]] = {}
_one_at_a_time = asyncio.Lock()


async def diagnostics_of(model: Model, export: Export) -> bytes:
    """As JSON. Callers that ask about the same model share one answer."""
    key = sha256(encode(model)).digest()
    if key not in _jobs:
        if sum(not job.done() for job in _jobs.values()) >= _MOST_WAITING:
            raise TryAgain("other diagnostics are being worked out")
        _jobs[key] = asyncio.create_task(_in_a_process(model, export))
        if len(_jobs) > _KEPT:
            del _jobs[next(iter(_jobs))]
    try:
        return await asyncio.shield(_jobs[key])
    except Exception:
        _jobs.pop(key, None)
        raise


async def _in_a_process(model: Model, export: Export) -> bytes:
    pipe = asyncio.subprocess.PIPE
    async with _one_at_a_time:
        question = msgspec.msgpack.encode((encode(model), await export()))
        child = await asyncio.create_subprocess_exec(
            sys.executable, "-Pm", __name__, stdin=pipe, stdout=pipe, stderr=pipe
        )
        answer, complaint = await child.communicate(question)
    if child.returncode:
        raise RuntimeError(f"the diagnostics failed: {complaint.decode(errors='replace')}")
    return answer


def _answer(question: bytes) -> bytes:
    model, export = msgspec.msgpack.decode(question, type=tuple[bytes, bytes])
    exported = parse_export(export)
    window = Readings(exported.state.current.sensors, exported.window.times, exported.window.values)
    return msgspec.json.encode(describe_model(decode(model, Model), window))


if __name__ == "__main__":
    os.nice(10)
    sys.stdout.buffer.write(_answer(sys.stdin.buffer.read()))
