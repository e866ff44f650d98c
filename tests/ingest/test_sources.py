"""Real senders against the real service."""

import json
import os
import signal
import subprocess
import sys
import time

import numpy as np
import polars as pl
import psutil
from influxdb_client import InfluxDBClient, Point
from influxdb_client.client.write_api import SYNCHRONOUS
from prometheus_client import CollectorRegistry, start_http_server
from prometheus_client.core import GaugeMetricFamily

from tests import machine
from tests.ingest.samples import TOKEN, program, recent
from tests.service import clean_env, eventually, free_port


def write(service, lines):
    reply = service.http.post("/write?db=plant&precision=s", content="\n".join(lines))
    assert reply.status_code == 204, reply.text


def test_a_run_scores_the_same_however_it_arrives(service, broker, shared_data, tmp_path):
    run = pl.read_csv(shared_data / "skab/valve1/0.csv", separator=";", try_parse_dates=True)
    run = run.drop("anomaly", "changepoint")
    history, live = run[:400], run[400:]
    ways = ["json", "influx", "mqtt", "mqtt-pieces", "wide", "long"]
    for way in ways:
        options = {"content": history.write_csv(), "headers": {"content-type": "text/csv"}}
        service.http.post(f"/v1/assets/{way}/history", **options).raise_for_status()
        service.wait_for_model(way)
    rows = [
        {"timestamp": f"{row.pop('datetime'):%FT%TZ}", "values": row} for row in live.to_dicts()
    ]

    expected = service.http.post("/v1/assets/json/readings", json=rows).json()
    with InfluxDBClient(service.url, token=TOKEN, org="plant", enable_gzip=True) as client:
        assert client.ping()
        points = [
            Point.from_dict(
                {"measurement": "influx", "time": r["timestamp"], "fields": r["values"]}
            )
            for r in rows
        ]
        client.write_api(SYNCHRONOUS).write("bucket", record=points)
    broker.publish(("tailchain/mqtt", json.dumps(row)) for row in rows)
    broker.publish(
        (f"tailchain/mqtt-pieces/{name}", json.dumps({"ts": row["timestamp"], "value": value}))
        for row in rows
        for name, value in row["values"].items()
    )
    live.write_csv(tmp_path / "wide")
    live.unpivot(index="datetime", variable_name="tag").write_csv(tmp_path / "long")
    for way in ("wide", "long"):
        assert service.cli("send", tmp_path / way, "--asset", way).returncode == 0

    assert {result["status"] for result in expected} == {"scored"}
    for way in ways:
        results = recent(service, way, len(rows))["results"]
        assert [each["timestamp"] for each in results] == [each["timestamp"] for each in expected]
        assert [each["p_value"] for each in results] == [each["p_value"] for each in expected]
        assert [each["distance"] for each in results] == [each["distance"] for each in expected]


def test_ten_lines_in_two_requests_are_one_reading(service):
    lines = [f"opcua,asset=ten,id=n{i} s{i}={i} 1700000000" for i in range(10)]
    write(service, lines[:5])
    write(service, lines[5:])
    assert recent(service, "ten", 1)["values"] == {f"s{i}": [i] for i in range(10)}


def test_a_batch_with_a_bad_line_sent_three_times_counts_once(service):
    lines = [f"thrice a={i},b={-i} {1_700_000_000 + i}" for i in range(100)]
    for _ in range(3):
        write(service, [*lines[:50], "thrice a=oops", *lines[50:]])
    status = service.status("thrice")
    assert status["readings_total"] == 100
    assert status["rejected_total"] == 3
    assert "line 51" in status["rejections"][0]["reason"]


def test_a_sensor_sent_once_is_held_through_a_restart_and_shows_its_age(service):
    write(service, ["held setpoint=7 1700000000"])
    write(service, [f"held flow={i} {1_700_000_000 + i}" for i in range(31)])
    os.kill(killed := service.pids("API")[0], signal.SIGKILL)
    eventually(lambda: set(service.pids("API")) - {killed})
    assert recent(service, "held", 31)["values"]["setpoint"] == [7] * 31
    assert service.status("held")["held_seconds"] == {"setpoint": 30}


def test_what_senders_ask_besides_writing(service):
    post = service.http.post
    assert post("/query", data={"q": 'CREATE DATABASE "telegraf"'}).status_code == 200
    assert post("/query", data={"q": "SELECT 1"}).status_code == 422
    assert post("/api/v2/write", headers={"authorization": "Token wrong"}).status_code == 401
    version_2 = {"content-type": "application/x-protobuf;proto=io.prometheus.write.v2.Request"}
    assert post("/api/v1/write", headers=version_2).status_code == 415
    assert post("/api/v1/write", content=b"\x05junk").status_code == 422
    assert "snappy" in service.http.get("/v1/rejections").text


def test_mqtt_outlives_its_broker(service, broker):
    broker.stop()
    broker.start()
    broker.wait_for_subscriber()
    broker.publish((f"tailchain/bare/{name}", value) for value in "123" for name in "ab")
    assert recent(service, "bare", 3)["values"] == {"a": [1, 2, 3], "b": [1, 2, 3]}


def test_mqtt_messages_not_yet_stored_survive_the_subscriber(service, broker):
    [redis] = service.pids("Redis")
    children = psutil.Process(service.process.pid).children()
    [subscriber] = (child.pid for child in children if child.cmdline()[-1] == "mqtt")
    os.kill(redis, signal.SIGSTOP)
    try:
        broker.publish(("tailchain/survivor", json.dumps(row)) for row in machine.rows(50))
        time.sleep(1)  # long enough for a subscriber that acknowledged early to have done so
        os.kill(subscriber, signal.SIGKILL)
    finally:
        os.kill(redis, signal.SIGCONT)
    assert len(recent(service, "survivor", 50)["results"]) == 50


class Exporter:
    def __init__(self):
        self.rows, self.shift = iter(machine.table(10_000, first=1500)), np.zeros(4)

    def collect(self):
        for name, value in zip(machine.SENSORS, next(self.rows) + self.shift, strict=True):
            yield GaugeMetricFamily(name, "", value)


PROMETHEUS = """
scrape_configs:
  - job_name: plant
    scrape_interval: 100ms
    static_configs: [{{targets: ["127.0.0.1:{exporter}"], labels: {{asset: scraped}}}}]
remote_write:
  - url: {url}/api/v1/write
    authorization: {{credentials: {token}}}
    queue_config: {{min_shards: 4, batch_send_deadline: 1s}}
"""


def test_a_fault_that_prometheus_remote_writes_is_caught(service, tmp_path):
    history = machine.rows(1500, start=int(time.time()) - 1500)
    service.http.post("/v1/assets/scraped/history", json=history).raise_for_status()
    service.wait_for_model("scraped")
    exporter, registry = Exporter(), CollectorRegistry()
    registry.register(exporter)
    server, _ = start_http_server(0, "127.0.0.1", registry)
    settings = PROMETHEUS.format(exporter=server.server_port, url=service.url, token=TOKEN)
    (tmp_path / "prometheus.yml").write_text(settings)
    command = [program("prometheus"), "--config.file=prometheus.yml", "--storage.tsdb.path=data"]
    command += [f"--web.listen-address=127.0.0.1:{free_port()}", "--log.level=warn"]
    with server, subprocess.Popen(command, cwd=tmp_path) as prometheus:
        try:
            eventually(lambda: service.status("scraped")["readings_total"] > 50, 120)
            assert not service.status("scraped")["alarm"]
            exporter.shift = np.array([0, 0, 0, 5])
            episode = eventually(lambda: service.status("scraped")["episode"], 120)
        finally:
            prometheus.kill()
            server.shutdown()
    status = service.status("scraped")
    assert episode["sensors"][0] == "vibration"
    assert sorted(status["sensors"]) == sorted(machine.SENSORS)
    assert status["rejections"] == []


def test_a_subscriber_run_apart_gets_what_was_sent_while_it_was_stopped(service, broker):
    command = [sys.executable, "-m", "tailchain", "mqtt", "--redis-url", service.redis_url]
    command += ["--broker", f"mqtt://127.0.0.1:{broker.port}", "--topic", "plant/{asset}/data"]
    env = clean_env(TAILCHAIN_MQTT__VERSION="3.1.1", TAILCHAIN_MQTT__CLIENT_ID="apart")
    for count in (5, 10):
        with subprocess.Popen(command, env=env) as subscriber:
            try:
                broker.wait_for_subscriber("plant/+/data")
                if count == 5:
                    broker.publish(("plant/apart/data", f'{{"a": {i}}}') for i in range(5))
                assert recent(service, "apart", count)["values"] == {"a": list(range(count))}
            finally:
                subscriber.terminate()
        assert subscriber.returncode == 0
        broker.publish(("plant/apart/data", f'{{"a": {i}}}') for i in range(5, 10))
