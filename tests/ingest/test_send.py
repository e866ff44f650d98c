import gc
import json
import sys

import numpy as np
import polars as pl

from tailchain.cli.client import Client
from tests import machine
from tests.ingest.samples import TOKEN
from tests.service import tailchain


def save(path, count, first=0, timed=True, **extra):
    frame = pl.DataFrame(machine.table(count, first), schema=machine.SENSORS, orient="row")
    if timed:
        extra["time"] = pl.int_range(count) + machine.START + first
    frame.with_columns(**extra).write_csv(path)
    return path


def test_it_waits_for_the_first_model_and_a_second_run_counts_nothing(service, tmp_path):
    arguments = ("send", save(tmp_path / "run.csv", 1000), "--asset", "sent/1")
    assert service.cli(*arguments).stdout == "sent/1: 300 warming up, 700 scored\n"
    assert service.cli(*arguments).stdout == "sent/1: 1,000 duplicate\n"


def test_readings_with_no_times_follow_their_history_for_each_asset(service, tmp_path):
    unit = pl.int_range(pl.len()) % 2
    options = ("--asset", "unit", "--asset-column", "unit", "--period", 60)
    history = save(tmp_path / "history.csv", 1000, timed=False, unit=unit)
    assert (
        "unit-1: 500 rows of history; model"
        in service.cli("send", history, "--history", *options).stdout
    )
    run = save(tmp_path / "run.csv", 100, 1000, timed=False, unit=unit)
    assert service.cli("send", run, *options).stdout == "unit-0: 50 scored\nunit-1: 50 scored\n"


def test_a_fault_late_in_the_file_sends_nothing(service, tmp_path):
    path = save(tmp_path / "run.csv", 3000)
    path.write_text(path.read_text() + "1,2,3,4,soon\n")
    done = service.cli("send", path, "--asset", "unsent")
    assert done.returncode == 1
    assert "line 3002, column 'time'" in done.stderr
    assert service.http.get("/v1/assets/unsent").status_code == 404


def test_a_body_is_freed_once_it_is_posted(service, monkeypatch):
    """With no help from the garbage collector, which a command runs rarely."""
    monkeypatch.setenv("TAILCHAIN_TOKEN", TOKEN)
    body = json.dumps({"values": dict.fromkeys(machine.SENSORS, 1)}).encode()
    holders = sys.getrefcount(body)
    gc.disable()
    try:
        with Client(service.url) as client:
            client.post(Client.asset_path("freed", "readings"), content=body)
            assert sys.getrefcount(body) == holders
    finally:
        gc.enable()


def test_a_dry_run_needs_no_service(tmp_path):
    done = tailchain("send", save(tmp_path / "run.csv", 5), "--dry-run", "--ignore", "flow")
    assert done.returncode == 0
    assert "3 sensor(s)" in done.stdout
    assert "Left out: 'flow'" in done.stdout


def test_a_plant_goes_from_one_file_to_scoring_less_what_is_not_healthy(service, tmp_path):
    path = save(tmp_path / "plant.csv", 700, anomaly=pl.int_range(700) < 50)
    tags = [pl.col(machine.SENSORS).name.prefix(f"{asset}.") for asset in ("T1", "T2")]
    pl.read_csv(path).select("time", "anomaly", *tags).write_csv(path)
    start = machine.START
    (tmp_path / "log.csv").write_text(f"asset,start,end\nT2,{start + 100},{start + 199}")
    options = ("--tag-pattern", "{asset}.{sensor}", "--exclude", tmp_path / "log.csv")
    done = service.cli("send", path, *options, "--train-until", start + 600, "--asset", "park")
    assert done.stdout.splitlines() == [
        "park-T1: 550 rows of history, 100 scored; model 1 is ready",
        "park-T2: 450 rows of history, 100 scored; model 1 is ready",
    ]
    assert service.status("park-T2")["sensors"] == list(machine.SENSORS)


def test_a_history_in_several_parts_gives_replays_model_and_advice(service, tmp_path):
    path = save(tmp_path / "long.csv", 60_100, tick=pl.int_range(60_100) * 7)
    options = (path, "--asset", "long", "--train-until", machine.START + 60_000)
    tailchain("replay", *options, "--out", tmp_path / "results.csv").check_returncode()
    done = service.cli("send", *options)
    assert done.stdout == "long: 60,000 rows of history, 100 scored; model 1 is ready\n"
    assert "not watched: a row number" in done.stderr
    latest = service.http.get("/v1/assets/long/recent").json()["results"]
    predicted = pl.read_csv(tmp_path / "results.csv")["p_value"].to_list()
    assert [each["p_value"] for each in latest] == predicted


def test_months_of_readings_give_what_replay_predicts(service, tmp_path):
    seconds, values = machine.season()
    frame = pl.DataFrame(values, schema=machine.SENSORS, orient="row")
    frame.with_columns(time=1_700_000_000 + seconds).write_csv(path := tmp_path / "season.csv")
    options = (path, "--asset", "season", "--train-until", 1_700_000_000 + 30 * 86400)
    outputs = ("--out", tmp_path / "results.csv", "--episodes", tmp_path / "episodes.csv")
    tailchain("replay", *options, *outputs).check_returncode()
    service.http.patch("/v1/assets/season/settings", json={"frozen": False}).raise_for_status()
    service.cli("send", *options).check_returncode()

    predicted = pl.read_csv(tmp_path / "episodes.csv")
    assert set(predicted["sensors"]) == {'["vibration"]', '["current"]', '["flow"]'}
    assert predicted.filter("standing")["sensors"].to_list() == ['["flow"]']
    sent = pl.read_csv(service.http.get("/v1/episodes.csv").content).filter(asset="season")
    assert sent.sort("id").drop("past").rows() == predicted.drop("past").rows()
    latest = service.http.get("/v1/assets/season/recent").json()["results"]
    results = pl.read_csv(tmp_path / "results.csv").tail(len(latest))
    for name in ("p_value", "model_version", "drift"):
        assert [each[name] for each in latest] == results[name].to_list()
    assert service.status("season")["concern"] == "drift"
    assert service.metrics(asset="season", kind="standing", sensors="flow")
    assert service.metrics(asset="season")["tailchain_paging"] == 0
    assert service.http.get("/v1/assets/season/actions").json()[0]["action"] == "lapse"


def test_a_long_file_of_tags_sent_on_change_gives_what_replay_predicts(service, tmp_path):
    values = machine.table(3000)
    values[2200:2300, 3] += 5
    values[:, 0] = values[np.arange(3000) // 20 * 20, 0]
    wide = pl.DataFrame(values, schema=machine.SENSORS, orient="row")
    wide = wide.with_columns(time=1_700_000_000 + 600 * np.arange(3000))
    long = wide.unpivot(index="time", variable_name="tag").filter(
        pl.col("value").diff().ne_missing(0)
    )
    long.sort("time").write_csv(path := tmp_path / "tags.csv")
    options = (path, "--asset", "tags", "--train-until", 1_700_000_000 + 600 * 1500)
    tailchain("replay", *options, "--episodes", tmp_path / "episodes.csv").check_returncode()
    service.http.patch("/v1/assets/tags/settings", json={"frozen": False}).raise_for_status()
    service.cli("send", *options).check_returncode()

    predicted = pl.read_csv(tmp_path / "episodes.csv")
    assert predicted["sensors"].to_list() == ['["vibration"]']
    sent = pl.read_csv(service.http.get("/v1/episodes.csv").content).filter(asset="tags")
    assert sent.drop("past").rows() == predicted.drop("past").rows()
    assert service.status("tags")["model_version"] > 1
