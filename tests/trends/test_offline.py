"""Trends from `replay`, its report and `Monitor`."""

import polars as pl
import pytest
from typer.testing import CliRunner

from tailchain import BadInput, Monitor
from tailchain.cli import parallel
from tailchain.cli.main import app
from tests.service import tailchain
from tests.trends.fans import CONTEXT, SENSORS, fan, ramp
from tests.web.browsing import MARKUP

NAMES = ("fan-0", "=fan-1", MARKUP)
HISTORY = 20 * 24


def frame(seed):
    readings = fan(0, 70, seed=seed, vibration=ramp(25, 0.02 * (seed == 1)))
    times = pl.Series("time", readings.times).cast(pl.Datetime("us", "UTC"))
    return pl.DataFrame(readings.values, SENSORS).with_columns(times)


@pytest.fixture(scope="module")
def monitors():
    found = []
    for seed, name in enumerate(NAMES):
        monitor = Monitor(asset=name, context=CONTEXT, frozen=True, limits={"vibration": 4})
        monitor.fit(frame(seed)[:HISTORY]).run(frame(seed)[HISTORY:])
        found.append(monitor)
    return found


def test_monitors_give_days_dates_and_a_comparison(monitors):
    days = pl.DataFrame(monitors[1].trends).filter(sensor="vibration")
    truth = frame(1).group_by_dynamic("time", every="1d").agg(pl.mean("vibration"))
    assert days["day"].equals(truth["time"].dt.date())
    assert days["actual"].to_list() == pytest.approx(truth["vibration"].to_list(), rel=1e-6)
    assert [each.outlook[0].near_limit for each in monitors] == [False, True, False]
    comparison = monitors[0].compare(*monitors[1:])
    assert (comparison.differences[0].asset, comparison.common_causes) == (NAMES[1], [])
    with pytest.raises(BadInput, match="its own name"):
        monitors[0].compare(monitors[0])


def test_monitors_with_no_model_do_not_outvote_a_common_cause():
    hot = frame(0)[HISTORY : HISTORY + 240].with_columns(pl.col("bearing") + 5)
    pair = [Monitor(asset=name, context=CONTEXT, frozen=True) for name in "ab"]
    for monitor in pair:
        monitor.fit(frame(0)[:HISTORY]).run(hot)
    (cause,) = pair[0].compare(pair[1], Monitor(asset="c"), Monitor(asset="d")).common_causes
    assert (cause.sensor, cause.out_of) == ("bearing", 2)


@pytest.mark.parametrize("bad", [{"limits": {"a": "nan"}}, {"least_deviations": {"a": 0}}])
def test_a_senseless_limit_is_refused(bad):
    with pytest.raises(BadInput, match=next(iter(bad))):
        Monitor(**bad)


def test_replay_writes_the_same_days_and_reports_them(monitors, tmp_path):
    parts = (frame(seed).with_columns(unit=pl.lit(name)) for seed, name in enumerate(NAMES))
    pl.concat(parts).write_csv(tmp_path / "fans.csv")
    done = tailchain(
        *("replay", tmp_path / "fans.csv", "--asset-column", "unit", "--train-rows", HISTORY),
        *("--context", "speed", "--context", "ambient", "--limit", "vibration=4", "--frozen"),
        *("--trends", tmp_path / "trends.csv", "--report", tmp_path / "report.html"),
    )
    assert done.returncode == 0, done.stderr
    written = pl.read_csv(tmp_path / "trends.csv", try_parse_dates=True).filter(asset="'=fan-1")
    assert written.drop("asset").equals(pl.DataFrame(monitors[1].trends).drop("asset"))
    report = (tmp_path / "report.html").read_text()
    for text in (done.stdout, report):
        assert "It reaches its limit of 4 in" in text
        assert "near a limit" in text.partition("What needs a person at the end")[2].lower()
        assert "Standing out: '=fan-1'." in text.replace("&#39;", "'")
    assert MARKUP not in report


def test_assets_replayed_in_other_processes_give_the_same_of_everything(tmp_path, monkeypatch):
    parts = (frame(seed).with_columns(unit=pl.lit(name)) for seed, name in enumerate(NAMES))
    pl.concat(parts).write_csv(tmp_path / "fans.csv")
    targets = {option: tmp_path / option for option in ("out", "episodes", "trends", "report")}
    arguments = ["replay", tmp_path / "fans.csv", "--asset-column", "unit", "--train-rows", HISTORY]
    arguments += ["--context", "speed", "--context", "ambient", "--limit", "vibration=4"]
    arguments += [f"--{option}={path}" for option, path in targets.items()]

    def outputs():
        done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        return {"printed": done.stdout} | {name: path.read_text() for name, path in targets.items()}

    in_turn = outputs()
    monkeypatch.setattr(parallel, "_FEWEST_ROWS", 0)
    assert outputs() == in_turn
    assert "Standing out: '=fan-1'." in in_turn["printed"]
    assert "=fan-1" in in_turn["printed"].partition("What needs a person")[2]
