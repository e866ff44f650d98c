"""Real senders against the real service."""

import json
import os
import signal
import subprocess

import polars as pl
import pytest
from influxdb_client import InfluxDBClient, Point
from influxdb_client.client.write_api import SYNCHRONOUS
from influxdb_client.rest import ApiException

from tests.ingest.samples import TOKEN, program, recent
from tests.service import eventually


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


def test_only_the_sensors_past_the_limit_are_refused(service):
    first = {"timestamp": 1_600_000_000, "values": {"by-json": 1}}
    service.http.post("/v1/assets/crowded/readings", json=first).raise_for_status()
    fields = ",".join(f"s{i}=1" for i in range(1024))
    write(service, [f"crowded {fields} {1_700_000_000 + i}" for i in range(2)])
    for day in range(1, 4):  # long enough for the others to be no longer held
        write(service, [f"crowded s0={day},new{day}=1 {1_700_000_000 + day * 10**5}"])
    status = service.status("crowded")
    assert recent(service, "crowded", 6)["values"]["s0"][-3:] == [1, 2, 3]
    assert status["rejected_total"] == 5
    assert "at most 1,024 sensors, so 'new3' is left out" in status["rejections"][0]["reason"]


def test_two_hosts_with_no_asset_tag_are_not_mixed(service):
    for start in range(1_700_000_000, 1_700_000_040, 10):
        write(service, [f"cpu,host=a idle=1 {start + i}" for i in range(5)])
        write(service, [f"cpu,host=b idle=2 {start + i}" for i in range(5, 10)])
    assert recent(service, "cpu", 20)["values"] == {"idle": [1] * 20}
    status = service.status("cpu")
    assert status["rejected_total"] == 20
    assert "'cpu,host=b' is left out. Name the tag" in status["rejections"][0]["reason"]


def test_what_influx_clients_ask_besides_writing(service):
    post = service.http.post
    assert post("/query", data={"q": 'CREATE DATABASE "telegraf"'}).status_code == 200
    assert post("/query", data={"q": "SELECT 1"}).status_code == 422
    assert post("/write?precision=d").json()["message"].startswith("precision must be")
    with InfluxDBClient(service.url, token="wrong", org="plant") as client:
        assert client.ping()
        assert client.version() == "1.8.0"
        with pytest.raises(ApiException) as refusal:
            client.write_api(SYNCHRONOUS).write("bucket", record="m a=1")
    assert refusal.value.message == "the token is wrong"
    assert json.loads(refusal.value.body)["code"] == "unauthorized"


def test_the_influx_1_shell_imports_a_file(service, tmp_path):
    lines = [f"shell a={i} {1_700_000_000 + i}" for i in range(3)]
    (tmp_path / "export").write_text("\n".join(["# DML", "# CONTEXT-DATABASE: plant", *lines, ""]))
    command = [program("influx"), "-host", "127.0.0.1", "-port", str(service.port)]
    command += ["-username", "any", "-password", TOKEN, "-precision", "s"]
    subprocess.run([*command, "-import", "-path", tmp_path / "export"], check=True, timeout=60)
    assert recent(service, "shell", 3)["values"] == {"a": [0, 1, 2]}
