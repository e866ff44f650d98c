"""Prometheus metrics, all read from Redis: they outlive restarts and agree between replicas."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector

from tailchain.api.metrics.assets import HELP, series_of
from tailchain.api.metrics.traffic import BUCKETS, Key, Traffic
from tailchain.api.metrics.trends import Labelled, common_series
from tailchain.api.routes.depends import FleetOf
from tailchain.errors import TryAgain, Unreadable
from tailchain.monitor.trends.common import Member
from tailchain.store import heartbeat
from tailchain.store.fleet import Fleet
from tailchain.store.overview import Damaged, Overview
from tailchain.store.schema.codec import reading
from tailchain.wall_clock import clock

router = APIRouter(tags=["Service"])


@dataclass(frozen=True)
class _Collected(Collector):
    family: Metric

    def collect(self) -> Iterable[Metric]:
        return [self.family]


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
async def metrics(request: Request, fleet: FleetOf) -> Response:
    """With Redis down this still answers, to say so."""
    try:
        families = await _of_service(fleet, request.app.state.traffic) + await _of_assets(fleet)
    except TryAgain:
        families = []
    families.append(_gauge("redis_up", "Whether Redis answers.", bool(families)))
    parts = []
    for family in families:
        parts.append(generate_latest(_Collected(family)))
        await asyncio.sleep(0)  # let readings through
    return Response(b"".join(parts), media_type=CONTENT_TYPE_PLAIN_0_0_4)


async def _of_assets(fleet: Fleet) -> list[Metric]:
    families = {
        name: Metric(
            f"tailchain_{name.removesuffix('_total')}",
            text,
            "counter" if name.endswith("_total") else "gauge",
        )
        for name, text in HELP.items()
    }
    now, assets = clock(), 0
    groups: dict[str, list[Member]] = {}
    async for overview in fleet.overviews():
        assets += 1
        for name, labels, value in _series(overview, now):
            families[name].add_sample(f"tailchain_{name}", labels, value)
        if not isinstance(overview, Overview):
            continue
        if (group := overview.configuration.group) and (member := overview.member):
            groups.setdefault(group, []).append(member)
    for members in groups.values():
        for name, labels, value in common_series(members):
            families[name].add_sample(f"tailchain_{name}", labels, value)
    return [_gauge("assets", "Assets in the fleet.", assets), *families.values()]


def _series(overview: Overview | Damaged, now: int) -> list[Labelled]:
    if isinstance(overview, Overview) and not overview.lost_model:
        with suppress(Unreadable), reading(overview.name):
            return list(series_of(overview, now))
    return [("asset_damaged", {"asset": overview.name}, 1)]


async def _of_service(fleet: Fleet, traffic: Traffic) -> list[Metric]:
    beats = await heartbeat.latest_beats(fleet.bulk)
    used = GaugeMetricFamily("tailchain_redis_memory_used_bytes", "Memory in use.", labels=["node"])
    limit = GaugeMetricFamily(
        "tailchain_redis_memory_limit_bytes", "Redis's maxmemory; 0 is no limit.", labels=["node"]
    )
    for node, (used_bytes, limit_bytes) in (await fleet.bulk.memory()).items():
        used.add_metric([node], used_bytes)
        limit.add_metric([node], limit_bytes)
    return [
        used,
        limit,
        _gauge(
            "workers", "Refit workers heard from in the last 30 s.", len(heartbeat.alive(beats))
        ),
        _gauge(
            "worker_heartbeat_timestamp_seconds",
            "When a refit worker was last heard from.",
            max(beats.values(), default=0),
        ),
        CounterMetricFamily(
            "tailchain_unattributed_rejected_total",
            "Rejected input that named no existing asset.",
            (await fleet.unattributed_rejections())[0],
        ),
        *_of_requests(await traffic.totals()),
    ]


def _of_requests(totals: dict[Key, int]) -> list[Metric]:
    requests = CounterMetricFamily(
        "tailchain_http_requests_total", "Requests answered.", labels=["route", "code"]
    )
    durations = HistogramMetricFamily(
        "tailchain_http_request_duration_seconds", "Time to answer a request.", labels=["route"]
    )
    bounds = [*map(str, BUCKETS), "+Inf"]
    for (route, kind, number), total in sorted(totals.items()):
        if kind == "code":
            requests.add_metric([route, str(number)], total)
        elif kind == "microseconds":
            counts = accumulate(totals.get((route, "bucket", at), 0) for at in range(len(bounds)))
            durations.add_metric([route], list(zip(bounds, counts, strict=True)), total / 1e6)
    return [requests, durations]


def _gauge(name: str, text: str, value: float) -> Metric:
    return GaugeMetricFamily(f"tailchain_{name}", text, value)
