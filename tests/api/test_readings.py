import csv
import gzip
import json
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from statistics import mean, median
from urllib.parse import quote

import pytest

from tests.machine import Machine


def test_a_real_fault_from_history_to_metrics(service, shared_data):
    with (shared_data / "skab" / "valve1" / "0.csv").open() as file:
        header, *table = csv.reader(file, delimiter=";")
    sensors = header[1:-2]
    history = "\n".join(";".join(row[:-2]) for row in [header, *table[:400]])
    skab = Machine(service, "skab")
    receipt = skab.request(
        "POST", "/history", content=history, headers={"content-type": "text/csv"}
    )
    assert (receipt["rows"], receipt["sensors"]) == (400, sensors)
    first = service.wait_for_model("skab")
    assert first["readings_total"] == 0

    results = []
    for row in table[400:]:
        values = dict(zip(sensors, map(float, row[1:-2]), strict=True))
        results.append(
            skab.request("POST", "/readings", json={"timestamp": row[0], "values": values})
        )
    for result in results:
        assert result["status"] == "scored"
        assert result["distance"] > 0
        assert 0 < result["p_value"] <= 1
        assert result["in_chain"] in (True, False)
    faulty = [float(row[-2]) == 1 for row in table[400:]]
    p_values = [result["p_value"] for result in results]
    during = [p for p, fault in zip(p_values, faulty, strict=True) if fault]
    before = p_values[: faulty.index(True)]
    assert median(during) < median(before) / 5
    assert mean(p < 0.01 for p in during) > max(0.05, 5 * mean(p < 0.01 for p in before))

    status = service.wait_for_model("skab", newer_than=first["model_version"])
    assert status["model"]["family"]
    assert status["model"]["chains"]["count"] >= 1
    metrics = service.metrics(asset="skab")
    assert metrics["tailchain_readings_total"] == len(results) == status["readings_total"]
    assert metrics["tailchain_small_p_values_total"] == sum(p < 0.01 for p in p_values)
    assert metrics["tailchain_unchained_readings_total"] == sum(not r["in_chain"] for r in results)
    assert metrics["tailchain_p_value"] == p_values[-1]
    assert metrics["tailchain_distance"] == pytest.approx(results[-1]["distance"])
    assert metrics["tailchain_in_chain"] == results[-1]["in_chain"]
    assert metrics["tailchain_model_version"] == status["model_version"]


def test_metrics_pass_promtool(service, machine):
    if not shutil.which("promtool"):
        pytest.skip("promtool is not installed")
    machine.run(60, vibration=30)
    text = service.http.get("/metrics").text
    assert "tailchain_contributor_share{" in text
    assert "tailchain_http_request_duration_seconds_bucket{" in text
    check = subprocess.run(
        ["promtool", "check", "metrics"], input=text, text=True, capture_output=True
    )
    assert (check.returncode, check.stdout + check.stderr) == (0, "")


def test_without_history_an_asset_warms_up_and_then_scores(service, new_machine):
    results = new_machine.run(150)
    assert {(each["status"], each["p_value"]) for each in results} == {("warming_up", None)}
    status = new_machine.get()
    assert (status["state"], status["model_version"]) == ("warming_up", None)
    assert status["warm_up_progress"] == 0.5
    new_machine.run(150)
    service.wait_for_model(new_machine.name)
    assert new_machine.run(1)[0]["status"] == "scored"


def test_a_resend_gets_its_first_result_and_counts_once(machine):
    rows = machine.next_rows(30) + machine.next_rows(30, flow=25)
    first = machine.request("POST", "/readings", json=rows)
    assert first[-1]["contributors"][0]["sensor"] == "flow"
    fresh = machine.next_rows(1)
    again = machine.request("POST", "/readings", json=[*rows[::-1], *fresh, *fresh])
    assert again[:60] == [each | {"status": "duplicate"} for each in first[::-1]]
    assert again[60]["status"] == "scored"
    assert again[61] == again[60] | {"status": "duplicate"}
    assert machine.get()["readings_total"] == 61


def test_what_makes_a_reading_the_same(new_machine):
    def status(**reading):
        return new_machine.request("POST", "/readings", json=reading)["status"]

    moment = "2027-01-02T08:00:00Z"
    assert status(timestamp=moment, values={"a": 1, "b": 2}) == "warming_up"
    same = {"b": 2.0, "c": None, "a": True}
    assert status(timestamp="2027-01-02T09:00:00+01:00", values=same) == "duplicate"
    assert status(timestamp=moment, values={"a": 2, "b": 1}) != "duplicate"
    assert status(id="x", values={"a": 1}) != "duplicate"
    assert status(id="x", values={"a": 5}) != "duplicate"  # a counter that has restarted
    assert status(id="x", values={"a": 5}) == "duplicate"
    assert "duplicate" not in (status(values={"a": 1}), status(values={"a": 1}))
    assert new_machine.get()["readings_total"] == 6


def test_the_horizon_covers_the_largest_batch(new_machine):
    rows = new_machine.next_rows(10_000)
    new_machine.request("POST", "/readings", json=rows)
    new_machine.run(3000)
    again = new_machine.request("POST", "/readings", json=rows)
    assert {each["status"] for each in again} == {"duplicate"}


def test_concurrent_resends_count_once(machine):
    rows = machine.next_rows(40)
    with ThreadPoolExecutor(8) as pool:
        replies = list(
            pool.map(lambda row: machine.request("POST", "/readings", json=row), rows * 3)
        )
    assert sum(reply["status"] != "duplicate" for reply in replies) == 40
    assert machine.get()["readings_total"] == 40


def test_a_bad_row_loses_only_itself(service, machine):
    rows = machine.next_rows(3)
    rows[1]["values"]["flow"] = float("nan")
    results = machine.request("POST", "/readings", content=json.dumps(rows))
    assert [each["status"] for each in results] == ["scored", "rejected", "scored"]
    assert results[1]["error"].startswith("values.flow: ")
    status = machine.get()
    assert (status["readings_total"], status["rejected_total"]) == (2, 1)
    assert status["rejections"][0]["reason"] == results[1]["error"]


def test_a_bad_single_reading_creates_nothing(service, new_machine):
    reply = service.http.post(f"{new_machine.path}/readings", json={"values": {"flow": "high"}})
    assert reply.status_code == 422
    assert "values.flow" in reply.json()["error"]
    assert service.http.get(new_machine.path).status_code == 404
    assert new_machine.name in service.http.get("/v1/rejections").json()["latest"][0]["reason"]


def test_history_sent_twice_is_loaded_once(new_machine):
    body = gzip.compress(json.dumps(new_machine.next_rows(500)).encode())
    receipts = [
        new_machine.request("POST", "/history", content=body, headers={"content-encoding": "gzip"})
        for _ in range(2)
    ]
    assert [each["duplicate"] for each in receipts] == [False, True]
    assert new_machine.service.wait_for_model(new_machine.name)["model"]["reference_rows"] <= 500


def test_scoring_alone_records_nothing(machine):
    machine.act("freeze")
    machine.service.wait_for_model(machine.name)
    rows = machine.next_rows(40, pressure=30)
    dry = machine.request("POST", "/score", json=rows)
    assert dry[-1]["alarm"]
    assert (machine.get()["readings_total"], machine.get()["alarm"]) == (0, False)
    assert machine.request("POST", "/readings", json=rows) == dry


@pytest.mark.parametrize("name", ["line 1/pump}:h{a", '<b>"50%2F"\\', "насос*"])
def test_any_printable_name_stays_itself(service, name):
    asset = Machine(service, quote(name, safe=""))
    asset.run(2)
    assert asset.get()["asset"] == name
    assert service.metrics(asset=name)["tailchain_readings_total"] == 2
    assert name in [each["asset"] for each in service.http.get("/v1/assets").json()]


@pytest.mark.parametrize("name", ["a%0Ab", "x" * 201, "%FF", "%2E%2E"])
def test_other_names_are_refused(service, name):
    reply = service.http.post(f"/v1/assets/{name}/readings", json={"values": {"a": 1}})
    assert reply.status_code == 422
