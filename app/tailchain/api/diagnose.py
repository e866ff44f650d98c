"""A live model's diagnostics, worked out in a short-lived process of low priority.

They take seconds of Python and may compile kernels. In a thread, that would hold the GIL
against the readings.
"""

import asyncio
import json
import os
import sys
from hashlib import sha256

import numpy as np

from tailchain.detection.chains.pcod import Chains
from tailchain.errors import TryAgain
from tailchain.monitor.learning.model import Model
from tailchain.store.schema.codec import decode, encode

_KEPT = 16
_MOST_WAITING = 4

_jobs: dict[bytes, asyncio.Task[bytes]] = {}
_one_at_a_time = asyncio.Lock()


async def diagnostics_of(model: Model) -> bytes:
    """As JSON. Callers that ask about the same model share one answer."""
    key = sha256(encode((model.summary, model.detector.held_out))).digest()
    if key not in _jobs:
        if sum(not job.done() for job in _jobs.values()) >= _MOST_WAITING:
            raise TryAgain("other diagnostics are being worked out")
        _jobs[key] = asyncio.create_task(_in_a_process(model))
        if len(_jobs) > _KEPT:
            del _jobs[next(iter(_jobs))]
    try:
        return await asyncio.shield(_jobs[key])
    except Exception:
        _jobs.pop(key, None)
        raise


async def _in_a_process(model: Model) -> bytes:
    pipe = asyncio.subprocess.PIPE
    async with _one_at_a_time:
        child = await asyncio.create_subprocess_exec(
            sys.executable, "-Pm", __name__, stdin=pipe, stdout=pipe, stderr=pipe
        )
        answer, complaint = await child.communicate(encode(model))
    if child.returncode:
        raise RuntimeError(f"the diagnostics failed: {complaint.decode(errors='replace')}")
    return answer


def _describe(model: Model) -> dict[str, object]:
    from tailchain.detection.table.diagnostics import diagnose
    from tailchain.web.diagnostics import figures, fit_rows

    detector = model.detector
    found = diagnose(
        detector.indexes[0].points,
        detector.metric,
        distances=detector.held_out.astype(np.float64),
        family=detector.tail.family,
        chains=Chains.from_labels(detector.chain_labels.astype(np.int64), detector.mean_links),
        gamma=detector.gamma,
    )
    return {
        "model_version": model.summary.version,
        "family": detector.tail.family,
        "fits": [row._asdict() for row in fit_rows(found)],
        "figures": {name: json.loads(each.to_json()) for name, each in figures(found).items()},
    }


if __name__ == "__main__":
    os.nice(10)
    json.dump(_describe(decode(sys.stdin.buffer.read(), Model)), sys.stdout)
