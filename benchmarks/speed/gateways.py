"""A gateway's traffic, beside the baseline: many assets in a request, on one connection."""

import time
from http.client import HTTPConnection
from itertools import product

import httpx

from benchmarks.speed import summary
from benchmarks.speed.gateway_load import Lines, RemoteWrite, asset_names, post, warm_up
from benchmarks.speed.sides import (
    both_sides,
    cpu_seconds,
    load_histories,
    settled_fleet,
    side_of,
)
from benchmarks.tables import print_table

SHAPES = ((100, 5), (500, 1))  # assets, and readings of each
TURNS, TURN_SECONDS = 4, 0.75


def timed_post(connection, gateway):
    body, started = gateway.next_body(), time.perf_counter()
    assert post(connection, gateway, body)
    return time.perf_counter() - started


def race(sides, gateways):
    """For each: readings a second, and microseconds of API and Redis a reading. They take turns."""
    connections = [HTTPConnection(side.url.removeprefix("http://")) for side in sides]
    entrants = list(zip(connections, gateways, strict=True))
    for entrant in entrants:
        warm_up(*entrant)
    before = [(cpu_seconds(side.api), cpu_seconds(side.redis)) for side in sides]
    waits = [[] for _ in sides]
    for _ in range(TURNS):
        for entrant, own in zip(entrants, waits, strict=True):
            until = time.perf_counter() + TURN_SECONDS
            while time.perf_counter() < until:
                own.append(timed_post(*entrant))
    for side, gateway, own, (api, redis) in zip(sides, gateways, waits, before, strict=True):
        count = len(own) * gateway.readings
        spent = cpu_seconds(side.api) - api, cpu_seconds(side.redis) - redis
        yield count / sum(own), " + ".join(f"{1e6 * each / count:.0f}" for each in spent)


def measure(service, baseline, scales):
    now = int(time.time())
    load_histories(baseline.url, ["original"], 2048, now)
    for (usual, rows), scale in product(SHAPES, scales):
        assets, second = asset_names(int(usual * scale)), now
        httpx.post(f"{baseline.url}/copies/original", json=assets, timeout=60).raise_for_status()
        with settled_fleet(service, assets, now):
            for kind in (Lines, RemoteWrite):
                gateways = [kind(assets, rows, second) for _ in range(2)]
                ours, theirs = race([side_of(service), baseline], gateways)
                work, second = f"{usual} assets × {rows}, {kind.title}", gateways[0].second
                yield (
                    *(f"{len(assets):,} × {rows}, {kind.title}", f"{ours[0]:,.0f}"),
                    *(f"{theirs[0]:,.0f}", summary.note(work, 2, scale, ours[0] / theirs[0])),
                    f"{ours[1]}, {theirs[1]}",
                )


def main(options):
    header = ["Assets × readings", "Tailchain, readings/s", "Baseline, readings/s", "Ratio"]
    header.append("CPU of API + Redis, µs a reading, each")
    with both_sides() as (_, service, baseline):
        print_table("Gateways", header, measure(service, baseline, options.scales))
