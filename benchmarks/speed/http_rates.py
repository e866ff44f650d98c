"""Scored readings a second over HTTP, beside the baseline. It needs wrk.

Each case has new, young assets, so Tailchain's worker refits throughout.
"""

import subprocess
import time
from pathlib import Path

from benchmarks.speed import summary
from benchmarks.speed.plant import by_name, healthy, json_values
from benchmarks.speed.sides import (
    both_sides,
    check_and_delete,
    cpu_seconds,
    load_histories,
    side_of,
)
from benchmarks.tables import print_table

ASSETS, HISTORY_ROWS, POOL_ROWS, SECONDS = 32, 5000, 100_000, 4
NAMES = [f"a{number}" for number in range(ASSETS)]
FORMS = {"json": "JSON", "lines": "line protocol"}
# The work, its target, and its usual format, readings in a request, and connections.
WORKS = (
    ("Line protocol, 500 readings of one asset", 2, "lines", 500, 4),
    ("JSON, batches of 500", 2, "json", 500, 4),
    ("JSON, batches of 50", 1.5, "json", 50, 4),
    ("Single readings, 32 connections", 2, "json", 1, 32),
)


def drive(side, folder, case, now):
    """Scored readings a second, p99 in milliseconds, and the API's CPU microseconds a reading."""
    form, rows, connections = case
    command = ["wrk", "-t1", f"-c{connections}", f"-d{SECONDS}s", "--timeout", "30s"]
    command += [
        "-s",
        Path(__file__).with_name("http_load.lua"),
        side.url,
        "--",
        folder / form,
        form,
    ]
    before = cpu_seconds(side.api)
    output = subprocess.check_output(list(map(str, [*command, rows, ASSETS, now])), text=True)
    cpu = cpu_seconds(side.api) - before
    scored, elapsed, p99 = map(float, output.rpartition("result")[2].split())
    return scored / elapsed, p99, 1e6 * cpu / scored


def race(folder, service, baseline, case):
    now = int(time.time())
    load_histories(service.url, NAMES, HISTORY_ROWS, now)
    for asset in NAMES:
        service.wait_for_model(asset)
    ours = drive(side_of(service), folder, case, now)
    time.sleep(0.5)  # for the requests that wrk left in flight
    check_and_delete(service, NAMES)
    load_histories(baseline.url, NAMES, HISTORY_ROWS, now)
    return ours, drive(baseline, folder, case, now)


def measure(folder, service, baseline, scales):
    pool = healthy(POOL_ROWS, 2)
    (folder / "json").write_text("\n".join(json_values(pool)))
    lines = (",".join(f"{name}={value}" for name, value in row.items()) for row in by_name(pool))
    (folder / "lines").write_text("\n".join(lines))
    for work, target, form, rows, connections in WORKS:
        for scale in scales:
            size = (1, int(connections * scale)) if rows == 1 else (int(rows * scale), connections)
            ours, theirs = race(folder, service, baseline, (form, *size))
            yield (
                *(FORMS[form], *size, f"{ours[0]:,.0f}", f"{theirs[0]:,.0f}"),
                summary.note(work, target, scale, ours[0] / theirs[0]),
                *(f"{ours[1]:.0f}, {theirs[1]:.0f}", f"{ours[2]:.1f}, {theirs[2]:.1f}"),
            )


def main(options):
    header = ["Format", "Readings", "Connections", "Tailchain, readings/s", "Baseline, readings/s"]
    header += ["Ratio", "p99, ms, each", "API CPU, µs a reading, each"]
    with both_sides() as sides:
        print_table("One asset a request", header, measure(*sides, options.scales))
