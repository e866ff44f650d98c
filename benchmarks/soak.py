"""Whether memory and files level off: `python -m benchmarks.soak [READINGS]`.

Ten machines report every 10 s, so each window rolls over several times. Each fails now and then,
so that episodes and snapshots reach their caps too.
"""

import sys
import tempfile
import time
from contextlib import suppress

import msgspec
import numpy as np
import psutil

from benchmarks.tables import print_table
from tests.service import running_service

ASSETS, SENSORS, BATCH_ROWS, PERIOD = 10, 8, 1000, 10
FAULT_EVERY, FAULT_ROWS = 3, 20  # batches; readings
PARTS = 5
GROWTH_ALLOWED = 1.1  # of the last part's peak over the middle part's

Values = msgspec.defstruct("Values", [f"sensor_{number}" for number in range(SENSORS)])
Reading = msgspec.defstruct("Reading", ["timestamp", "values"])


def body(random, first_time, faulty):
    values = 10 + random.normal(size=(BATCH_ROWS, 1)) + random.normal(0, 0.2, (BATCH_ROWS, SENSORS))
    values[500 : 500 + FAULT_ROWS, 0] += 5 * faulty
    rows = enumerate(values.round(4).tolist())
    return msgspec.json.encode([Reading(first_time + PERIOD * n, Values(*row)) for n, row in rows])


def megabytes(service, processes, redis):
    files = 0
    for path in service.data_dir.rglob("*"):
        with suppress(FileNotFoundError):  # a rewrite has just ended
            files += path.stat().st_size
    sizes = {name: process.memory_info().rss for name, process in processes.items()}
    sizes |= {"Redis's data": redis.info("memory")["used_memory"], "Redis's files": files}
    return {name: size / 2**20 for name, size in sizes.items()}


def soak(service, readings):
    """Gives each thing's peak size in each part of the run."""
    processes = {role: psutil.Process(*service.pids(role)) for role in ("API", "worker", "Redis")}
    processes["serve"] = psutil.Process(service.process.pid)
    random, start, peaks = np.random.default_rng(0), int(time.time()), {}
    rounds = readings // (ASSETS * BATCH_ROWS)
    with service.redis() as redis:
        for turn in range(rounds):
            for asset in range(ASSETS):
                faulty = turn > 20 and turn % FAULT_EVERY == 0
                content = body(random, start + turn * BATCH_ROWS * PERIOD, faulty)
                route = f"/v1/assets/soak-{asset}/readings"
                service.http.post(route, content=content).raise_for_status()
            service.http.get("/metrics").raise_for_status()
            for name, size in megabytes(service, processes, redis).items():
                parts, part = peaks.setdefault(name, [0] * PARTS), turn * PARTS // rounds
                parts[part] = max(parts[part], size)
    return peaks


def main():
    readings = int(sys.argv[1]) if len(sys.argv) > 1 else 10_000_000
    with tempfile.TemporaryDirectory() as folder, running_service(folder) as service:
        peaks = soak(service, readings)
        fleet, log = service.http.get("/v1/assets").json(), service.log().splitlines()[1:]
    header = ["Peak MB", *(f"to {readings * (n + 1) / PARTS / 1e6:g} M" for n in range(PARTS))]
    print_table("Soak", header, [[name, *map(round, sizes)] for name, sizes in peaks.items()])
    taken, episodes, fits = (
        sum(each[name] for each in fleet)
        for name in ("readings_total", "episodes_total", "model_version")
    )
    print(f"\n{taken:,} readings, {episodes:,} episodes, {fits:,} fits, {len(log)} lines logged")
    growing = [name for name, s in peaks.items() if s[-1] > GROWTH_ALLOWED * s[PARTS // 2]]
    sys.exit(f"still growing: {', '.join(growing)}" if growing else taken != readings)


if __name__ == "__main__":
    main()
