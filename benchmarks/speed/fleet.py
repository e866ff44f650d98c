"""A fleet whose gateways post line protocol every second, held across a rewrite of Redis's log.

Settled assets have days of readings behind them. Their next refit is hours away, so a few young
ones, an hour old, supply as many refits as a plant would have. All have a full recent list.
"""

import os
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.client import HTTPConnection

import numpy as np
import psutil

from benchmarks.speed import plant, summary
from benchmarks.speed.gateway_load import Lines, post, warm_up
from benchmarks.speed.sides import totals
from benchmarks.tables import print_table
from tailchain.store.redis import keys
from tailchain.store.schema.recent import HORIZON_ROWS
from tests.service import eventually, running_service

SETTLED_ROWS, YOUNG_ROWS = 3 * 86400, 2048
STAGGER = 512  # copies are taken over this many readings, so that they do not act in step
GATEWAY_ASSETS, SCRAPE_SECONDS, LOOK_SECONDS = 500, 15, 0.25
ROLES = ("API", "Redis", "worker")


def populate(service, redis, kind, history_rows, count):
    """Gives each new asset's name."""
    values, start = plant.json_values(plant.healthy(HORIZON_ROWS + STAGGER, 7)), int(time.time())
    start -= len(values)
    plant.commission(service, kind, history_rows, start)
    for row, each in enumerate(values):
        plant.post_reading(service, kind, start + row, each)
        names = [f"{kind}-{n}" for n in range(count) if HORIZON_ROWS + n * STAGGER // count == row]
        plant.copy_asset(redis, kind, names)
        yield from names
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


def hold(connection, gateway, start, seconds):
    """When each request was due, and its wait from then, however late the last made it."""
    due, waits = start + np.arange(seconds), []
    for moment in due:
        body = gateway.next_body()
        time.sleep(max(moment - time.monotonic(), 0))
        eventually(partial(post, connection, gateway, body))
        waits.append(time.monotonic() - moment)
    return due, np.array(waits)


def percentiles(waits):
    found = 1000 * np.percentile(waits, [50, 99, 100], method="higher")
    return ", ".join(f"{wait:,.0f}" for wait in found)


def measure(service, redis, options, share):
    young, assets = round(options.assets * share), []
    for kind in ("settled", SETTLED_ROWS, options.assets - young), ("young", YOUNG_ROWS, young):
        assets += populate(service, redis, *kind) if kind[-1] else ()
    plant.rewrite_log(redis)
    processes = [*(psutil.Process(service.pids(role)[0]) for role in ROLES), psutil.Process()]
    empty, started, now = processes[0].memory_info().rss, time.monotonic(), int(time.time())
    assets, senders = np.random.default_rng(0).permutation(assets).tolist(), []
    for first in range(0, len(assets), GATEWAY_ASSETS):
        gateway = Lines(assets[first : first + GATEWAY_ASSETS], 1, now, first)
        senders.append((HTTPConnection("127.0.0.1", service.port), gateway))
        warm_up(*senders[-1])
    loading = time.monotonic() - started
    eventually(lambda: not redis.zcard(keys.DUE), 600)
    for connection, _ in senders:
        connection.close()  # it is opened again, and may have been idle for too long

    def cpu_seconds():
        return np.array([sum(process.cpu_times()[:4]) for process in processes])

    counted = "refits_total", "scored_readings_total"
    watch, before, cpu = Watch(service, redis), totals(service, *counted), cpu_seconds()
    with ThreadPoolExecutor(2 + len(senders)) as threads:
        watching = threads.submit(watch.follow, options.seconds), threads.submit(watch.scrape)
        starts = time.monotonic() + np.arange(len(senders)) / len(senders)
        holding = [
            threads.submit(hold, *sender, start, options.seconds)
            for sender, start in zip(senders, starts, strict=True)
        ]
        try:
            due, waits = np.hstack([each.result() for each in holding])
        finally:
            watch.over.set()
    for each in watching:
        each.result()
    cpu, queued = (cpu_seconds() - cpu) / options.seconds, redis.zcard(keys.DUE)
    refits, scored = np.subtract(totals(service, *counted), before)
    in_rewrite = np.isin(due.astype(int), np.array(watch.rewriting).astype(int))
    sent = len(assets) * options.seconds

    p99 = np.percentile(waits, 99, method="higher")
    late = f"p99 {p99:.2f} s; refits wait up to {watch.longest_queueing:.0f} s"
    work = f"{len(assets):,} assets at 1 Hz for {options.seconds} s, {share:.0%} an hour old"
    memory = redis.info("memory")["used_memory"], processes[0].memory_info().rss - empty
    figure = f"{scored / sent:.0%} scored; {late}; {memory[0] / len(assets) / 1e6:.1f} MB each"
    summary.state(work, "keeps up, in 2 MB each", 1, figure)
    yield "Assets × sensors, at 1 Hz", f"{len(assets):,} × {plant.SENSORS}, {young:,} of them young"
    yield "Readings scored", f"{scored:,.0f} of {sent:,}, in {options.seconds} s"
    yield "Reply, ms: median, p99, longest", percentiles(waits)
    yield (
        f"The same in the {in_rewrite.sum() / len(senders):.0f} s of log rewrite",
        percentiles(waits[in_rewrite]),
    )
    yield "Refits: done, queued at the end", f"{refits:,.0f}, {queued:,}"
    yield "Longest wait for a refit, s", f"{watch.longest_queueing:.1f}"
    yield "Cores needed: API, Redis, worker, sender", ", ".join(f"{cores:.2f}" for cores in cpu)
    yield "MB an asset: Redis, API", ", ".join(f"{size / len(assets) / 1e6:.2f}" for size in memory)
    yield "Bytes logged a reading, refits included", f"{watch.logged / sent:,.0f}"
    yield "Loading the fleet into the API, s", f"{loading:.0f}"


def main(options):
    for share in options.young:
        with (
            tempfile.TemporaryDirectory() as folder,
            running_service(folder) as service,
            service.redis() as redis,
        ):
            print_table("A fleet", ["Measure", "Result"], measure(service, redis, options, share))
