"""Scored readings a second over HTTP, beside the baseline. It needs wrk.

Each side has one API process and a Redis of the same build that syncs every write. Tailchain runs
its shipped defaults, with its worker refitting meanwhile.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import numpy as np
import psutil

from app.store import embedded
from tests.service import eventually, free_port, running_service

ASSETS, SENSORS, HISTORY_ROWS, POOL_ROWS = 32, 16, 5000, 100_000
NAMES = [f"sensor_{number}" for number in range(SENSORS)]

# Format, rows in a request, connections.
USUAL = [("json", 1, 32), ("json", 500, 4), ("lines", 500, 4)]
OTHER_SIZES = [("json", 1, 3), ("json", 1, 320), ("json", 50, 4), ("json", 5000, 4)]
OTHER_SIZES += [("lines", 50, 4), ("lines", 5000, 4)]


def healthy(count, seed):
    """Sensors that follow four hidden loads, each with noise of its own."""
    mixing, random = np.random.default_rng(0).normal(size=(4, SENSORS)), np.random.default_rng(seed)
    table = (
        50 + random.normal(size=(count, 4)) @ mixing + 0.3 * random.normal(size=(count, SENSORS))
    )
    return [dict(zip(NAMES, row, strict=True)) for row in table.round(3).tolist()]


def load_histories(url, end):
    rows = healthy(HISTORY_ROWS, 1)
    body = json.dumps(
        [{"timestamp": end - len(rows) + at, "values": v} for at, v in enumerate(rows)]
    )
    with httpx.Client(
        base_url=url, headers={"content-type": "application/json"}, timeout=60
    ) as http:
        for asset in range(ASSETS):
            http.post(f"/v1/assets/a{asset}/history", content=body).raise_for_status()


@contextmanager
def running(command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def baseline(folder, now):
    folder.mkdir()
    socket, port = folder / "redis.sock", free_port()
    api = [sys.executable, "-m", "uvicorn", "benchmarks.baseline_service:app", "--port", str(port)]
    api += ["--no-access-log", "--no-proxy-headers", "--log-level", "warning"]
    url, env = f"http://127.0.0.1:{port}", os.environ | {"REDIS_URL": embedded.url(socket)}

    def answers():
        with suppress(httpx.TransportError):
            return httpx.get(f"{url}/docs").is_success

    with (
        running(embedded.command(embedded.install(), folder, socket)),
        running(api, env=env | {"OPENBLAS_NUM_THREADS": "1"}) as process,
    ):
        eventually(answers)
        load_histories(url, now)
        yield url, process.pid


@contextmanager
def tailchain(folder, now):
    with running_service(folder) as service:
        load_histories(service.url, now)
        for asset in range(ASSETS):
            service.wait_for_model(f"a{asset}")
        yield service.url, service.pids("API")[0]
        # Line protocol's replies do not say so, but every reading must have been scored.
        for asset in range(ASSETS):
            counts = service.metrics(asset=f"a{asset}")
            assert counts["tailchain_scored_readings_total"] == counts["tailchain_readings_total"]
            assert counts["tailchain_rejected_total"] == 0


def measure(side, folder, case, seconds):
    """Scored readings a second, p99 in milliseconds, and the API's CPU microseconds a reading."""
    form, rows, connections = case
    now = int(time.time())
    with tempfile.TemporaryDirectory() as scratch, side(Path(scratch) / "data", now) as (url, pid):
        command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "--timeout", "30s"]
        command += ["-s", Path(__file__).with_name("http_load.lua"), url, "--", folder / form, form]
        before = sum(psutil.Process(pid).cpu_times()[:2])
        output = subprocess.check_output(list(map(str, [*command, rows, ASSETS, now])), text=True)
        cpu = sum(psutil.Process(pid).cpu_times()[:2]) - before
    scored, elapsed, p99 = map(float, output.rpartition("result")[2].split())
    return scored / elapsed, p99, 1e6 * cpu / scored


def main(seconds=10, cases=(*USUAL, *OTHER_SIZES)):
    print(
        "| Work | Tailchain /s | Baseline /s | Ratio | p99 ms, each | API CPU µs a reading, each |"
    )
    print("| --- | ---: | ---: | ---: | ---: | ---: |")
    with tempfile.TemporaryDirectory() as scratch:
        folder, pool = Path(scratch), healthy(POOL_ROWS, 2)
        (folder / "json").write_text("\n".join(json.dumps(row, separators=",:") for row in pool))
        lines = (",".join(f"{name}={value}" for name, value in row.items()) for row in pool)
        (folder / "lines").write_text("\n".join(lines))
        for case in cases:
            form, rows, connections = case
            ours, theirs = (measure(side, folder, case, seconds) for side in (tailchain, baseline))
            work = "Single readings" if rows == 1 else f"Batches of {rows:,}"
            print(
                f"| {work}, {'JSON' if form == 'json' else 'line protocol'}, {connections} "
                f"connections | {ours[0]:,.0f} | {theirs[0]:,.0f} | {ours[0] / theirs[0]:.1f}x "
                f"| {ours[1]:.0f}, {theirs[1]:.0f} | {ours[2]:.0f}, {theirs[2]:.0f} |",
                flush=True,
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=10)
    parser.add_argument("--usual", action="store_true", help="only the three usual sizes")
    options = parser.parse_args()
    main(options.seconds, USUAL if options.usual else (*USUAL, *OTHER_SIZES))
