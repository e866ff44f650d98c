"""MQTT at QoS 1, one value a message, beside a plain subscriber. It needs Mosquitto.

Each subscriber is paused while the messages are published, and timed as it clears that backlog.
"""

import socket
import sys
import time

import psutil
from redis import Redis

from benchmarks.speed import summary
from benchmarks.speed.gateway_load import asset_names
from benchmarks.speed.plant import NAMES, SENSORS, healthy
from benchmarks.speed.sides import FIRST_LINES, both_sides, cpu_seconds, running, settled_fleet
from benchmarks.tables import print_table
from tailchain.ingest.assembly.mapping import Mapping
from tailchain.store.redis import keys
from tailchain.store.schema.marker import unpack_marker
from tests.ingest.brokers import Broker, Subscriber
from tests.service import eventually

USUAL_ASSETS, READINGS, WARM_UP_SECONDS = 100, 5000, 2
_AT_ONCE, _REPLY_BYTES = 2000, 4
_UNLIMITED = "max_queued_messages 0\nmax_inflight_messages 0\nset_tcp_nodelay true\n"


def messages(assets, first, seconds):
    table = healthy(seconds * len(assets), first).reshape(seconds, len(assets), SENSORS).tolist()
    return [
        (f"tailchain/{asset}/{name}", f'{{"timestamp":{second},"value":{value}}}')
        for second, rows in enumerate(table, first)
        for asset, row in zip(assets, rows, strict=True)
        for name, value in zip(NAMES, row, strict=True)
    ]


def flood(broker, messages):
    """Publish short messages at QoS 1, many times faster than paho does."""

    def packet(first, body):
        assert len(body) < 128
        return bytes([first, len(body)]) + body

    with socket.create_connection(("127.0.0.1", broker.port)) as link, link.makefile("rb") as heard:
        link.sendall(packet(0x10, b"\0\4MQTT\4\2\0\0\0\0"))
        heard.read(_REPLY_BYTES)
        for start in range(0, len(messages), _AT_ONCE):
            some = list(enumerate(messages[start : start + _AT_ONCE], 1))
            bodies = (
                len(topic).to_bytes(2) + topic.encode() + number.to_bytes(2) + payload.encode()
                for number, (topic, payload) in some
            )
            link.sendall(b"".join(packet(0x32, body) for body in bodies))
            assert len(heard.read(_REPLY_BYTES * len(some))) == _REPLY_BYTES * len(some)


def clear_backlog(broker, process, assets, now, stored):
    """Messages a second, and the subscriber's microseconds a message. `stored` is by asset."""
    seconds = READINGS // len(assets)

    def wait_for(count):
        while any(stored(asset) < count for asset in reversed(assets)):
            assert process.status() != psutil.STATUS_ZOMBIE
            time.sleep(0.01)

    eventually(lambda: "tailchain/+/+" in broker.log())
    flood(broker, messages(assets, now, WARM_UP_SECONDS))
    wait_for(WARM_UP_SECONDS)
    process.suspend()
    try:
        flood(broker, backlog := messages(assets, now + WARM_UP_SECONDS, seconds))
        started, cpu = time.perf_counter(), cpu_seconds(process)
    finally:
        process.resume()
    wait_for(WARM_UP_SECONDS + seconds)
    elapsed, cpu = time.perf_counter() - started, cpu_seconds(process) - cpu
    return len(backlog) / elapsed, 1e6 * cpu / len(backlog)


def ours(folder, service, assets, now):
    def stored(asset):
        return (
            unpack_marker(redis.lindex(keys.of(asset).recent, -1))[1]["readings"][0] - FIRST_LINES
        )

    with (
        settled_fleet(service, assets, now),
        service.redis() as redis,
        Broker(folder, _UNLIMITED, "log_type subscribe") as broker,
        Subscriber(
            service, broker.url, Mapping().wait_seconds, client_id=f"of-{len(assets)}"
        ) as subscriber,
    ):
        return clear_backlog(broker, psutil.Process(subscriber.process.pid), assets, now, stored)


def theirs(folder, baseline, assets, now):
    command = [sys.executable, "-m", "benchmarks.speed.baseline_subscriber", baseline.redis_url]
    with (
        Redis.from_url(baseline.redis_url) as redis,
        Broker(folder, _UNLIMITED, "log_type subscribe") as broker,
        running([*command, str(broker.port), *assets]) as process,
    ):
        redis.delete(*assets)
        return clear_backlog(broker, process, assets, now, redis.xlen)


def measure(folder, service, baseline, scales):
    now = int(time.time())
    for scale in scales:
        assets = asset_names(int(USUAL_ASSETS * scale))
        our, their = ours(folder, service, assets, now), theirs(folder, baseline, assets, now)
        ratio = summary.note("MQTT, one value a message", 2, scale, our[0] / their[0])
        yield (
            len(assets),
            f"{our[0]:,.0f}",
            f"{their[0]:,.0f}",
            ratio,
            f"{our[1]:.0f}, {their[1]:.0f}",
        )


def main(options):
    header = ["Assets", "Tailchain, messages/s", "Baseline, messages/s", "Ratio"]
    header.append("Subscriber's CPU, µs a message, each")
    with both_sides() as sides:
        print_table("MQTT", header, measure(*sides, options.scales))
