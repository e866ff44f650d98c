"""A fleet that posts single readings at 1 Hz, held across a rewrite of Redis's log.

Most assets have days of readings behind them, as in a plant that has been running. Their next
refit is hours away, so a few that are an hour old supply as many refits as a plant would have.
All have a full recent list.
"""

import os
import resource
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil

from benchmarks.speed import plant
from benchmarks.speed.fleet_load import Sender, hold
from benchmarks.tables import print_table
from tailchain.store.redis import keys
from tailchain.store.schema.recent import HORIZON_ROWS
from tests.service import eventually, running_service

SETTLED_ROWS, YOUNG_ROWS = 3 * 86400, 2048
STAGGER = 512  # copies are taken over this many readings, so that they do not act in step
POOL_ROWS, SCRAPE_SECONDS, LOOK_SECONDS = 100_000, 15, 0.25
ROLES = ("API", "Redis", "worker")


def populate(service, redis, kind, history_rows, count):
    """Gives each new asset's name and the time of its next reading."""
    values, start = plant.json_values(plant.healthy(HORIZON_ROWS + STAGGER, 7)), int(time.time())
    start -= len(values)
    plant.commission(service, kind, history_rows, start)
    for row, each in enumerate(values):
        plant.post_reading(service, kind, start + row, each)
        names = [f"{kind}-{n}" for n in range(count) if HORIZON_ROWS + n * STAGGER // count == row]
        plant.copy_asset(redis, kind, names)
        yield from ((name, start + row + 1) for name in names)
    service.http.delete(f"/v1/assets/{kind}").raise_for_status()


class Watch:
    """Follows Redis's log and the queue of refits, and asks for a rewrite a third of the way in."""

    def __init__(self, service, redis):
        self._service, self._redis, self.over = service, redis, threading.Event()
        self.logged, self.rewriting, self.longest_queueing = 0, [], 0.0

    def _newest_log(self):
        logs = self._service.data_dir.glob("*/*.incr.aof")
        return max(logs, key=lambda path: int(path.name.split(".")[-3]))

    def follow(self, seconds):
        rewrite_at, log = time.monotonic() + seconds / 3, self._newest_log().open("rb")
        self.logged -= os.fstat(log.fileno()).st_size
        while not self.over.wait(LOOK_SECONDS):
            if self._redis.info("persistence")["aof_rewrite_in_progress"]:
                self.rewriting.append(time.monotonic())
            elif time.monotonic() > rewrite_at:
                self._redis.bgrewriteaof()
                self.rewriting.append(time.monotonic())
                rewrite_at = np.inf
            if str(newest := self._newest_log()) != log.name:
                self._count(log)
                log = newest.open("rb")
            for _, since in self._redis.zrange(keys.DUE, 0, 0, withscores=True):
                self.longest_queueing = max(self.longest_queueing, time.time() - since)
        self._count(log)

    def _count(self, log):
        with log:
            self.logged += os.fstat(log.fileno()).st_size

    def scrape(self):
        while not self.over.wait(SCRAPE_SECONDS):
            self._service.http.get("/metrics").raise_for_status()


def total(service, metric):
    lines = service.http.get("/metrics").text.splitlines()
    return sum(
        float(line.split()[-1]) for line in lines if line.startswith(f"tailchain_{metric}{{")
    )


def percentiles(waits):
    found = 1000 * np.percentile(waits, [50, 99, 100], method="higher")
    return ", ".join(f"{wait:,.0f}" for wait in found)


def measure(service, redis, options):
    young, assets = round(options.assets * options.young), {}
    for kind in ("settled", SETTLED_ROWS, options.assets - young), ("young", YOUNG_ROWS, young):
        assets.update(populate(service, redis, *kind) if kind[-1] else ())
    plant.rewrite_log(redis)
    pool = [values.encode() for values in plant.json_values(plant.healthy(POOL_ROWS, 8))]
    processes = [*(psutil.Process(service.pids(role)[0]) for role in ROLES), psutil.Process()]
    empty = processes[0].memory_info().rss
    loads = [
        plant.post_reading(service, name, second, pool[second % POOL_ROWS].decode())
        for name, second in assets.items()
    ]
    eventually(lambda: not redis.zcard(keys.DUE), 600)
    senders = [
        Sender(service.port, name, assets[name] + 1, pool, 997 * number)
        for number, name in enumerate(np.random.default_rng(0).permutation(list(assets)).tolist())
    ]

    def cpu_seconds():
        return np.array([sum(process.cpu_times()[:4]) for process in processes])

    watch, refits, cpu = Watch(service, redis), total(service, "refits_total"), cpu_seconds()
    with ThreadPoolExecutor(2) as threads:
        watching = threads.submit(watch.follow, options.seconds), threads.submit(watch.scrape)
        try:
            due, waits = hold(senders, options.seconds)
        finally:
            watch.over.set()
    for each in watching:
        each.result()
    cpu = (cpu_seconds() - cpu) / options.seconds
    refits, queued = total(service, "refits_total") - refits, redis.zcard(keys.DUE)
    in_rewrite = np.isin(due.astype(int), np.array(watch.rewriting).astype(int))

    yield "Assets × sensors, at 1 Hz", f"{len(assets):,} × {plant.SENSORS}, {young:,} of them young"
    yield (
        "Readings scored",
        f"{np.isfinite(waits).sum():,} of {len(waits):,}, in {options.seconds} s",
    )
    yield "Reply, ms: median, p99, longest", percentiles(waits)
    yield (
        f"The same in the {in_rewrite.sum() / len(assets):.0f} s of log rewrite",
        percentiles(waits[in_rewrite]),
    )
    yield "Refits: done, queued at the end", f"{refits:,.0f}, {queued:,}"
    yield "Longest wait for a refit, s", f"{watch.longest_queueing:.1f}"
    yield "Cores used: API, Redis, worker, sender", ", ".join(f"{cores:.2f}" for cores in cpu)
    memory = redis.info("memory")["used_memory"], processes[0].memory_info().rss - empty
    yield "MB an asset: Redis, API", ", ".join(f"{size / len(assets) / 1e6:.2f}" for size in memory)
    yield "Bytes logged a reading, refits included", f"{watch.logged / len(waits):,.0f}"
    yield "An asset's first reply, which loads it, ms", f"{1000 * np.median(loads):.0f}"


def main(options):
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with (
        tempfile.TemporaryDirectory() as folder,
        running_service(folder) as service,
        service.redis() as redis,
    ):
        print_table("A fleet", ["Measure", "Result"], measure(service, redis, options))
