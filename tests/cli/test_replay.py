import csv
import io
import json
import re
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

from tailchain.monitor.readings import SECOND, to_datetime
from tests.monitor.machines import START, noise
from tests.service import clean_env, running_service

SENSORS = ["flow", "pressure", "=current"]


def replay(*arguments):
    command = [sys.executable, "-m", "tailchain", "replay", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=clean_env(), check=False)


@pytest.fixture(scope="module")
def rows():
    """800 healthy rows, then 600 with a fault, a hole and a resent reading."""
    values = noise(1400, 3) + np.array([10, 3, 50])
    values[1100:1200, 1] += 12
    table = [
        [to_datetime(START + at * SECOND).isoformat(), *row, int(1100 <= at < 1200)]
        for at, row in enumerate(values.tolist())
    ]
    table[900][1], table[1150] = None, table[1149]
    return table


def save(path, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([["time", *SENSORS, "fault"], *rows])
    return path


def test_it_prints_episodes_and_figures_and_repeats_itself(tmp_path, rows):
    whole, outputs = save(tmp_path / "whole.csv", rows), [tmp_path / "a.csv", tmp_path / "b.csv"]
    done = replay(whole, "--train-rows", 800, "--label", "fault", "--out", outputs[0])
    assert "Episodes: 1" in done.stdout
    assert "pressure" in done.stdout
    assert "events caught               1 of 1" in done.stdout
    history, rest = save(tmp_path / "past.csv", rows[:800]), save(tmp_path / "rest.csv", rows[800:])
    replay(rest, "--history", history, "--label", "fault", "--out", outputs[1])
    assert outputs[0].read_bytes() == outputs[1].read_bytes()


def test_it_equals_the_live_service_under_the_same_model(tmp_path, rows):
    out = tmp_path / "out.csv"
    whole = save(tmp_path / "whole.csv", rows)
    replay(whole, "--train-rows", 800, "--ignore", "fault", "--frozen", "--out", out)
    offline = list(csv.DictReader(io.StringIO(out.read_text())))
    sent = [
        {"timestamp": row[0], "values": dict(zip(SENSORS, row[1:4], strict=True))} for row in rows
    ]
    with running_service(tmp_path, "--frozen") as service:
        service.http.post("/v1/assets/a/history", json=sent[:800]).raise_for_status()
        service.wait_for_model("a")
        live = []
        for at in range(800, 1400, 37):
            live += service.http.post("/v1/assets/a/readings", json=sent[at : at + 37]).json()
    assert [row["status"] for row in offline].count("duplicate") == 1
    for written, answered in zip(offline, live, strict=True):
        assert written["status"] == answered["status"]
        for field in ("distance", "p_value", "in_chain", "alarm", "drift", "model_version"):
            assert json.loads(written[field]) == answered[field]
        assert json.loads(written["contributors"] or "[]") == (answered["contributors"] or [])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--train-rows", 5000], "no reading is left"),
        (["--train-rows", 5], "a model needs 40 healthy readings"),
        (["--context", "speed"], "no such sensor"),
        (["--running-when", "fast"], "such as 'speed > 100'"),
    ],
)
def test_a_mistake_is_named(tmp_path, rows, options, cause):
    done = replay(save(tmp_path / "whole.csv", rows), *options)
    assert done.returncode == 1
    assert cause in done.stderr


def time_of(row):
    return to_datetime(START + row * SECOND).isoformat()


def log(path, *spans):
    rows = [f"{time_of(start)},{time_of(end)},{asset}" for start, end, asset in spans]
    path.write_text("\n".join(["start,end,asset", *rows]))
    return path


def test_known_failures_get_their_warning_times_and_other_budgets_are_tried(tmp_path, rows):
    whole, episodes = save(tmp_path / "whole.csv", rows), tmp_path / "episodes.csv"
    failures = log(tmp_path / "failures.csv", (10, 20, ""), (900, 910, ""), (1190, 1250, ""))
    options = ("--events", failures, "--episodes", episodes, "--ignore", "fault")
    done = replay(whole, "--train-until", time_of(800), "--until", time_of(1300), *options)
    assert "500 readings" in done.stdout
    assert "Known failures: 1 of 2 caught" in done.stdout
    assert re.search(r"outside the monitored.*\n.*missed\n.*warned .* before", done.stdout)
    assert re.findall(r"(?m)^ +(as set|[\d.]+) .* 1 of 2", done.stdout) == ["as set", "0.25", "4"]
    [episode] = csv.DictReader(io.StringIO(episodes.read_text()))
    assert "pressure" in episode["sensors"]


def test_a_plant_is_replayed_asset_by_asset_and_one_failure_stops_no_other(tmp_path, rows):
    plant, out = tmp_path / "plant.csv", tmp_path / "out.csv"
    header = ["time", *(f"{asset}.{sensor}" for asset in "AB" for sensor in SENSORS)]
    with plant.open("w", newline="") as file:
        csv.writer(file).writerows([header, *([*row[:4], *row[1:4]] for row in rows)])
    options = ("--tag-pattern", "{asset}.{sensor}", "--train-rows", 800, "--out", out)
    done = replay(plant, *options, "--exclude", log(tmp_path / "log.csv", (0, 900, "a")))
    assert done.returncode == 1
    assert "'A': nothing is left of the history" in done.stderr
    assert [row["asset"] for row in csv.DictReader(io.StringIO(out.read_text()))] == ["B"] * 600


def test_a_large_plant_is_shared_out_and_each_asset_gets_what_it_would_alone(tmp_path):
    values = noise(21_000, 3)
    values[20_000:, 1] += 12
    plant = pl.DataFrame(values, schema=["a", "b", "c"], orient="row")
    plant = plant.with_columns(unit=np.append(9, np.arange(1, 21_000) % 3))
    printed = {}
    for name, frame in {"plant": plant, "alone": plant.filter(unit=2)}.items():
        frame.write_csv(tmp_path / f"{name}.csv")
        printed[name] = replay(
            *(tmp_path / f"{name}.csv", "--asset-column", "unit", "--period", 1, "--frozen"),
            *("--train-rows", 1000, "--out", tmp_path / f"{name}.out"),
            *("--report", tmp_path / f"{name}.html"),
        )
    assert "1 asset(s) were not replayed. The first is '9'" in printed["plant"].stderr
    assert printed["alone"].stdout.partition("What needs a person")[0] in printed["plant"].stdout
    together, alone = (pl.read_csv(tmp_path / f"{name}.out") for name in printed)
    assert alone["alarm"].any()
    assert together.filter(asset=2).equals(alone)
    assert (tmp_path / "plant.html").exists()
