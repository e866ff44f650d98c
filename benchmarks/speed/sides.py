"""Tailchain and the baseline, each with one API process and a Redis that syncs every write."""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import httpx
import psutil

from benchmarks.speed.gateway_load import Lines
from benchmarks.speed.plant import JSON, by_name, commission, copy_asset, healthy
from tailchain.store.redis import embedded
from tests.service import eventually, free_port, running_service

SETTLED_ROWS = 86_400
FIRST_LINES = 2  # which show the assembler what a whole reading is


class Side(NamedTuple):
    url: str
    api: psutil.Process
    redis: psutil.Process
    redis_url: str


def cpu_seconds(process):
    return sum(process.cpu_times()[:2])


@contextmanager
def running(command, **options):
    """In a session of its own, as Tailchain's processes are: Linux shares the CPU by session."""
    with subprocess.Popen(command, start_new_session=True, **options) as process:
        try:
            yield psutil.Process(process.pid)
        finally:
            process.terminate()


@contextmanager
def _running_baseline(folder):
    folder.mkdir()
    socket, port = folder / "redis.sock", free_port()
    command = [sys.executable, "-m", "uvicorn", "benchmarks.speed.baseline_service:app"]
    command += ["--port", str(port), "--no-access-log", "--no-proxy-headers"]
    url, redis_url = f"http://127.0.0.1:{port}", embedded.url(socket)
    env = os.environ | {"REDIS_URL": redis_url, "OPENBLAS_NUM_THREADS": "1"}

    def answers():
        with suppress(httpx.TransportError):
            return httpx.get(f"{url}/docs").is_success

    with (
        running(embedded.command(embedded.install(), folder, socket)) as redis,
        running([*command, "--log-level", "warning"], env=env) as api,
    ):
        eventually(answers)
        yield Side(url, api, redis, redis_url)


def side_of(service):
    api, redis = (psutil.Process(service.pids(role)[0]) for role in ("API", "Redis"))
    return Side(service.url, api, redis, service.redis_url)


@contextmanager
def both_sides():
    """Gives a spare folder, Tailchain at its shipped defaults, and the baseline."""
    with (
        tempfile.TemporaryDirectory() as folder,
        running_service(Path(folder) / "ours") as service,
        _running_baseline(Path(folder) / "theirs") as baseline,
    ):
        yield Path(folder), service, baseline


def load_histories(url, assets, rows, end):
    readings = enumerate(by_name(healthy(rows, 1)), end - rows)
    body = json.dumps([{"timestamp": second, "values": values} for second, values in readings])
    with httpx.Client(base_url=url, headers=JSON, timeout=60) as http:
        for asset in assets:
            http.post(f"/v1/assets/{asset}/history", content=body).raise_for_status()


@contextmanager
def settled_fleet(service, assets, end):
    """Each asset has a day of history. On the way out, every reading must have been scored."""
    if service.http.get("/v1/assets/original").is_error:
        commission(service, "original", SETTLED_ROWS, end - FIRST_LINES)
        lines = Lines(["original"], FIRST_LINES, end - FIRST_LINES).next_body()
        service.http.post("/write", content=lines).raise_for_status()
    with service.redis() as redis:
        copy_asset(redis, "original", assets)
    yield
    check_and_delete(service, assets)


def totals(service, *metrics):
    lines = service.http.get("/metrics").text.splitlines()
    return [
        sum(float(line.split()[-1]) for line in lines if line.startswith(f"tailchain_{name}{{"))
        for name in metrics
    ]


def check_and_delete(service, assets):
    """Not every reply says that its readings were scored. Deleting also ends the refits."""
    names = "readings_total", "scored_readings_total", "rejected_total"
    taken, scored, rejected = totals(service, *names)
    assert (scored, rejected) == (taken, 0)
    assert taken > 0
    for asset in assets:
        service.http.delete(f"/v1/assets/{asset}").raise_for_status()
