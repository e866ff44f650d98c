"""Scored readings a second over HTTP, beside the baseline. It needs wrk.

Each side has one API process and a Redis of the same build that syncs every write. Tailchain runs
its shipped defaults, with its worker refitting meanwhile. Each case has new assets.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil

from benchmarks.speed.plant import JSON, by_name, healthy, json_values
from benchmarks.tables import print_table
from tailchain.store.redis import embedded
from tests.service import eventually, free_port, running_service

ASSETS, HISTORY_ROWS, POOL_ROWS, SECONDS = 32, 5000, 100_000, 5
CONNECTIONS, BATCH_ROWS, BATCH_CONNECTIONS = 32, 500, 4
NAMES = [f"a{number}" for number in range(ASSETS)]
FORMS = {"json": "JSON", "lines": "line protocol", "mixed": f"line protocol, {ASSETS} assets mixed"}


def load_histories(url, end):
    rows = enumerate(by_name(healthy(HISTORY_ROWS, 1)), end - HISTORY_ROWS)
    body = json.dumps([{"timestamp": second, "values": values} for second, values in rows])
    with httpx.Client(base_url=url, headers=JSON, timeout=60) as http:
        for asset in NAMES:
            http.post(f"/v1/assets/{asset}/history", content=body).raise_for_status()


@contextmanager
def running(command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def running_baseline(folder):
    """Gives its URL and the id of its API process."""
    folder.mkdir()
    socket, port = folder / "redis.sock", free_port()
    api = [sys.executable, "-m", "uvicorn", "benchmarks.speed.baseline_service:app"]
    api += ["--port", str(port), "--no-access-log", "--no-proxy-headers", "--log-level", "warning"]
    url, env = f"http://127.0.0.1:{port}", os.environ | {"REDIS_URL": embedded.url(socket)}

    def answers():
        with suppress(httpx.TransportError):
            return httpx.get(f"{url}/docs").is_success

    with (
        running(embedded.command(embedded.install(), folder, socket)),
        running(api, env=env | {"OPENBLAS_NUM_THREADS": "1"}) as process,
    ):
        eventually(answers)
        yield url, process.pid


def drive(url, pid, folder, case, now):
    """Scored readings a second, p99 in milliseconds, and the API's CPU microseconds a reading."""
    form, rows, connections = case
    command = ["wrk", "-t1", f"-c{connections}", f"-d{SECONDS}s", "--timeout", "30s"]
    pool = folder / ("json" if form == "json" else "lines")
    command += ["-s", Path(__file__).with_name("http_load.lua"), url, "--", pool, form]
    before = sum(psutil.Process(pid).cpu_times()[:2])
    output = subprocess.check_output(list(map(str, [*command, rows, ASSETS, now])), text=True)
    cpu = sum(psutil.Process(pid).cpu_times()[:2]) - before
    scored, elapsed, p99 = map(float, output.rpartition("result")[2].split())
    return scored / elapsed, p99, 1e6 * cpu / scored


def drive_tailchain(service, folder, case, now):
    load_histories(service.url, now)
    for asset in NAMES:
        service.wait_for_model(asset)
    figures = drive(service.url, service.pids("API")[0], folder, case, now)
    time.sleep(0.5)  # for the requests that wrk left in flight
    for asset in NAMES:
        # Line protocol's replies do not say so, but every reading must have been scored.
        counts = service.metrics(asset=asset)
        assert counts["tailchain_scored_readings_total"] == counts["tailchain_readings_total"] > 0
        assert counts["tailchain_rejected_total"] == 0
    for asset in NAMES:  # which also ends the refits, before the baseline's turn
        service.http.delete(f"/v1/assets/{asset}").raise_for_status()
    return figures


def measure(folder, cases):
    pool = healthy(POOL_ROWS, 2)
    (folder / "json").write_text("\n".join(json_values(pool)))
    lines = (",".join(f"{name}={value}" for name, value in row.items()) for row in by_name(pool))
    (folder / "lines").write_text("\n".join(lines))
    with running_service(folder / "ours") as service, running_baseline(folder / "theirs") as peer:
        for case in cases:
            now, (form, rows, connections) = int(time.time()), case
            ours = drive_tailchain(service, folder, case, now)
            load_histories(peer[0], now)
            theirs = drive(*peer, folder, case, now)
            work = "Single readings" if rows == 1 else f"Batches of {rows:,}"
            yield (
                *(f"{work}, {FORMS[form]}", connections),
                *(f"{ours[0]:,.0f}", f"{theirs[0]:,.0f}", f"{ours[0] / theirs[0]:.1f}x"),
                *(f"{ours[1]:.0f}, {theirs[1]:.0f}", f"{ours[2]:.1f}, {theirs[2]:.1f}"),
            )


def main(options):
    cases = [("json", 1, int(CONNECTIONS * scale)) for scale in options.scales]
    for form in ("json", "lines"):
        cases += [(form, int(BATCH_ROWS * scale), BATCH_CONNECTIONS) for scale in options.scales]
    cases.append(("mixed", BATCH_ROWS, 1))  # on one connection, as Telegraf sends
    header = ["Work", "Connections", "Tailchain, readings/s", "Baseline, readings/s", "Ratio"]
    header += ["p99, ms, each", "API CPU, µs a reading, each"]
    with tempfile.TemporaryDirectory() as folder:
        print_table("Readings over HTTP", header, measure(Path(folder), cases))
