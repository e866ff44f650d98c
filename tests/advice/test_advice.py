import tomllib

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

from tailchain import BadInput, Monitor
from tailchain.cli.main import app
from tests.monitor.machines import START, noise


def frame(columns, start=0):
    rows = start + np.arange(len(next(iter(columns.values()))))
    return pl.DataFrame({"time": (START + rows * 600_000_000).astype("datetime64[us]"), **columns})


def pump(rows=2000, seed=0, stops=False):
    errors = noise(rows, 4, seed)
    speed = 1400 + 100 * noise(rows, 1, seed + 1, memory=0.8)[:, 0]
    if stops:
        speed[np.arange(rows) % 144 < 40] = 0
    return {
        "speed": speed,
        "flow": speed / 20 + errors[:, 0],
        "pressure": speed / 500 + 0.05 * errors[:, 1],
        "oil": 60 + errors[:, 2],
    }


def invoke(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0
    return result.stdout


def test_it_says_what_each_sensor_is():
    columns, rows = pump(), np.arange(2000)
    columns["oil"][100:110] = -9999
    columns["pressure"][700:730] += 1
    columns |= {
        "energy": np.cumsum(columns["flow"]),
        "lab": np.where(rows % 12, np.nan, noise(2000, 1, 5)[:, 0]),
        "tick": 10.0 * rows,
        "late": np.where(rows < 1990, np.nan, rows % 3),
    }
    advice = Monitor().advise(frame(columns))
    found = {each.sensor: each for each in advice.sensors}
    assert (found["oil"].codes, found["energy"].kind) == ((-9999,), "counter")
    assert found["lab"].remarks == ("slow: a value every 2 h",)
    assert [name for name in found if not found[name].watched] == ["tick", "late"]
    assert advice.suspect_spans[0].differences[0].sensor == "pressure"
    assert "reads -9999 for no data, in 10 readings" in str(advice)
    assert "from Jan only" in str(advice)


@pytest.mark.parametrize("sensor", ["flow", "pressure", "oil"])
def test_the_smallest_change_is_caught_in_time_and_half_of_it_is_not(sensor):
    history = frame(pump(4000))
    advice = Monitor().advise(history)
    (change,) = (each.smallest_change for each in advice.sensors if each.sensor == sensor)
    for share in (1.1, -1.1, 0.5):
        live = pump(round(advice.seconds_to_catch / 600), seed=7)
        live[sensor] += share * change
        alarm = Monitor().fit(history).run(frame(live, start=4000))["alarm"]
        assert alarm.any() == (abs(share) > 1)


def test_the_command_ends_with_settings_that_need_no_more_advice(tmp_path):
    history = frame(pump(stops=True))
    history.write_csv(tmp_path / "pump.csv")
    printed = invoke("advise", tmp_path / "pump.csv", "--asset", "pump.1")
    settings = tomllib.loads(printed.rpartition("\n\n")[2])["assets"]["pump.1"]
    assert settings["running_when"] == "speed > 200"
    assert settings == Monitor().advise(history).settings
    assert Monitor(**settings).fit(history).advise().settings == {}


def test_unrelated_sensors_get_no_settings_and_no_history_is_refused():
    assert Monitor().advise(frame(dict(zip("abcd", noise(1000).T, strict=True)))).settings == {}
    with pytest.raises(BadInput, match="a history"):
        Monitor().advise()


def test_the_report_has_failures_budgets_advice_and_what_is_not_watched(tmp_path):
    columns = pump(1300) | {"<b>tick": 5.0 * np.arange(1300)}
    columns["oil"][1200:] += 15
    (readings := frame(columns)).write_csv(tmp_path / "pump.csv")
    readings[1250].select(start="time", end="time").write_csv(tmp_path / "log.csv")
    printed = invoke(
        *("replay", tmp_path / "pump.csv", "--train-rows", 1000),
        *("--events", tmp_path / "log.csv", "--report", tmp_path / "report.html"),
    )
    assert "Not watched: <b>tick (a row number" in printed
    page = (tmp_path / "report.html").read_text()
    for text in ("1 of 1 caught", "warned 8 h before", ">0.25<", "Smallest change caught"):
        assert text in page
    assert "Not watched:</strong> &lt;b&gt;tick" in page
    assert "<b>tick" not in page


def driven(form):
    load, air = (noise(2000, 1, seed, memory=0.9)[:, 0] for seed in (1, 2))
    errors = 0.3 * noise(2000, 4)
    causes, effects = {
        "one cause": ([load], [load, (load + 4) ** 2 / 8, np.maximum(load, -0.5), 0]),
        "two causes": ([load, air], [load, load + air, air - load / 2, air]),
        "no cause measured": ([air], [load, load, load, load]),
    }[form]
    return [*(effect + error for effect, error in zip(effects, errors.T, strict=True)), *causes]


@pytest.mark.parametrize(
    ("form", "names", "context"),
    [
        ("one cause", "a b c d e", ["e"]),
        ("one cause", "a fan_speed c d e", ["e"]),
        ("two causes", "a b c d e f", ["e", "f"]),
        ("no cause measured", "a b c d e", None),
        ("no cause measured", "a ambient c d outdoor", None),
        ("no cause measured", "a speed c d e", ["speed"]),
    ],
)
def test_conditions_are_known_by_their_values_and_only_failing_that_by_name(form, names, context):
    history = frame(dict(zip(names.split(), driven(form), strict=True)))
    assert Monitor(window_rows=512).advise(history).settings.get("context") == context


def test_a_spell_too_long_to_leave_out_is_pointed_out():
    columns = pump()
    assert Monitor(window_rows=512).advise(frame(columns)).findings["Suspect spans"] == ("None.",)
    columns["oil"][600:1000] += 10
    (said,) = Monitor(window_rows=512).advise(frame(columns)).findings["Suspect spans"]
    assert "2027-01-19 12:00 to 2027-01-22 06:30, 'oil' read as at no other time" in said
