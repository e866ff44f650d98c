import copy
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from tailchain import BadInput, Monitor
from tests import machine
from tests.service import tailchain

HISTORY = 800


def frame_of(values, first=0):
    times = (machine.START + first + np.arange(len(values))).astype("M8[s]").astype("M8[us]")
    return pl.DataFrame({"time": times, **dict(zip(machine.SENSORS, values.T, strict=True))})


@pytest.fixture(scope="module")
def pump():
    """Healthy, but for a fault in rows 1100 to 1200 and a hole."""
    values = machine.table(1400)
    values[1100:1200, 1] += 4
    values[900, 0] = np.nan
    return frame_of(values).with_columns(anomaly=pl.int_range(1400).is_between(1100, 1199) * 1)


@pytest.fixture(scope="module")
def results(pump):
    return Monitor().fit(pump[:HISTORY]).run(pump[HISTORY:])


@pytest.fixture
def alarmed(pump):
    monitor = Monitor(asset="pump").fit(pump[:HISTORY])
    monitor.run(pump[HISTORY:1200])
    return monitor


def as_pandas(frame):
    return pd.DataFrame({column.name: column.to_numpy() for column in frame})


def test_it_gives_what_replay_writes(tmp_path, pump, results):
    pump.write_csv(tmp_path / "pump.csv")
    tailchain("replay", "pump.csv", "--train-rows", HISTORY, "--out", "out.csv", cwd=tmp_path)
    assert_frame_equal(pl.read_csv(tmp_path / "out.csv", schema=results.schema), results)
    assert results["alarm"][310:400].all()


@pytest.mark.parametrize(
    "reshape",
    [
        lambda frame: frame,
        lambda frame: frame.set_index("time"),
        lambda frame: (
            frame.set_index("time").rename_axis(None).tz_localize("UTC").tz_convert("CET")
        ),
        lambda frame: frame.set_index("time", drop=False),
        lambda frame: frame.assign(time=frame["time"].astype(str), site="north"),
        lambda frame: frame.assign(time=frame["time"].astype("M8[ns]").astype("int64")),
        lambda frame: frame.convert_dtypes(),
    ],
)
def test_pandas_in_any_usual_shape_gives_the_same_under_its_own_index(pump, results, reshape):
    given = reshape(as_pandas(pump))
    untouched = given.copy()
    found = Monitor().fit(given.iloc[:HISTORY]).run(given.iloc[HISTORY:])
    assert given.equals(untouched)
    assert found.index.equals(given.index[HISTORY:])
    assert list(found.columns) == results.columns
    for column in results:
        cells = [None if pd.isna(cell) else cell for cell in found[column.name]]
        assert cells == column.to_list(), column.name


def test_pieces_give_what_the_whole_does_and_a_repeat_counts_once(pump, results):
    monitor = Monitor().fit(pump[:100]).fit(pump[:HISTORY])
    cuts = [(800, 900), (900, 901), (901, 901), (901, 1150)]
    assert_frame_equal(pl.concat(monitor.run(pump[a:b]) for a, b in cuts), results[:350])
    again = monitor.run(pump[1120:])
    assert again["status"].to_list() == ["duplicate"] * 30 + ["scored"] * 250
    assert_frame_equal(again.drop("status"), results[320:].drop("status"))
    assert len(monitor.episodes) == 1


def test_results_follow_the_rows_of_a_frame_that_runs_newest_first(pump, results):
    found = Monitor().fit(pump[:HISTORY]).run(pump[HISTORY:].reverse())
    assert_frame_equal(found, results.reverse())


def test_a_fault_that_is_labelled_or_logged_is_not_learnt(pump):
    again = frame_of(machine.table(60, 1400, pressure=20), 1400)
    unlabelled = pump.drop("anomaly")
    log = pd.DataFrame({"start": [pump["time"][1100]], "end": [pump["time"][1199]]})
    for monitor in Monitor().fit(pump), Monitor().fit(unlabelled, exclude=log):
        assert "Kept out of the history: 100 row(s)" in monitor.notes[-1]
        assert monitor.run(again)["alarm"][-1]


def test_times_cut_the_history_and_the_readings(pump, results):
    split = pump["time"][HISTORY]
    assert_frame_equal(Monitor().fit(pump, until=split).run(pump, from_=split), results)


def test_with_no_history_it_warms_up(pump):
    statuses = Monitor(warm_up_readings=100).run(as_pandas(pump[:150]))["status"]
    assert statuses.tolist() == ["warming_up"] * 100 + ["scored"] * 50


def test_an_episode_says_when_and_why(alarmed):
    [episode] = alarmed.episodes
    began = datetime.fromtimestamp(machine.START + 1100, UTC)
    assert 0 <= (episode.start - began).total_seconds() < 10
    assert (episode.asset, episode.end, episode.sensors[0]) == ("pump", None, "pressure")
    alarmed.confirm(episode.id, "Blocked filter")
    assert (alarmed.episodes[0].verdict, alarmed.episodes[0].note) == ("fault", "Blocked filter")


def test_accepted_behaviour_stops_alarming_until_that_is_undone(alarmed):
    alarmed.accept(1)
    assert not alarmed.run(frame_of(machine.table(60, 1200, pressure=20), 1200))["alarm"].any()
    alarmed.undo()
    assert alarmed.run(frame_of(machine.table(60, 1260, pressure=20), 1260))["alarm"][-1]


def test_an_earlier_action_is_undone_by_its_entry_in_the_log(alarmed):
    alarmed.accept(1)
    start = datetime.fromtimestamp(machine.START, UTC)
    alarmed.exclude(start, start + timedelta(seconds=50))
    accepted, _ = alarmed.log
    alarmed.undo("A fault after all", entry=accepted.id)
    assert (alarmed.log[-1].undoes, alarmed.log[-1].note) == (accepted.id, "A fault after all")
    assert alarmed.run(frame_of(machine.table(60, 1200, pressure=20), 1200))["alarm"][-1]


def test_a_copy_can_try_an_action_and_leave_the_original_alone(alarmed):
    copy.deepcopy(alarmed).accept(1)
    assert alarmed.episodes[0].verdict is None


def test_the_other_actions_reach_the_monitor(alarmed):
    alarmed.acknowledge(1)
    assert alarmed.episodes[0].acknowledged
    rows = alarmed.model.reference_rows
    alarmed.exclude("2027-01-15 08:00", datetime(2027, 1, 15, 8, 10, tzinfo=UTC))
    alarmed.run(frame_of(machine.table(1, 1200), 1200))
    assert alarmed.model.reference_rows < rows - 400
    alarmed.freeze()
    with pytest.raises(BadInput, match="frozen"):
        alarmed.overhaul()
    alarmed.resume()
    alarmed.overhaul(run_in_seconds=0)
    assert alarmed.run(frame_of(machine.table(1, 1201), 1201))["status"][0] == "warming_up"


def test_the_pictures_show_every_run_and_keep_names_as_text(pump):
    named = pump.rename({"pressure": "<b>p</b>"})
    monitor = Monitor().fit(named[:HISTORY])
    assert monitor._repr_html_() is None
    monitor.run(named[HISTORY:1000])
    monitor.run(named[1000:])
    figure = monitor.plot()
    assert figure.layout.annotations[2].text == "&lt;b&gt;p&lt;/b&gt;"
    assert len(figure.data[0].x) == 600
    assert {"warning", "critical"} & {trace.name for trace in figure.data}
    assert "Episode 1" in monitor._repr_html_()
    assert "<b>" not in monitor._repr_html_()


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda pump: Monitor(contxt=["flow"]), "contxt: unknown name"),
        (lambda pump: Monitor(context=["speed"]).fit(pump), "'speed', but there is no such sensor"),
        (lambda pump: Monitor().fit(pump.drop("time")), "Name one with `time_column`,"),
        (lambda pump: Monitor().fit(pump, time_colum="time"), "'time_colum' is not an option"),
        (lambda pump: Monitor().fit(pump[:5]), "a model needs"),
        (lambda pump: Monitor(running_when="flow > 99").fit(pump), "while it runs"),
        (lambda pump: Monitor().fit(pump).run(pump.select("time", x="flow")), "in common"),
        (lambda pump: Monitor().run(pump.with_columns(pl.col("time").shift(-1))), "row 1399"),
        (lambda pump: Monitor().run(as_pandas(pump)[["time", "flow", "flow"]]), "called 'flow'"),
        (lambda pump: Monitor().accept(3), "no episode 3"),
        (lambda pump: Monitor().exclude("soon", "later"), "'soon' is not a full date"),
        (lambda pump: Monitor().plot(), "nothing to show"),
    ],
)
def test_a_mistake_is_named(pump, mistake, cause):
    with pytest.raises(BadInput, match=cause):
        mistake(pump)


def test_only_a_frame_is_taken():
    with pytest.raises(TypeError, match="not ndarray"):
        Monitor().fit(np.zeros((100, 2)))


@pytest.mark.parametrize(
    ("module", "unneeded"),
    [
        ("cli.main", {"asyncio", "httpx", "numpy", "pandas", "polars", "rich"}),
        ("cli.replaying.findings", {"jinja2", "pandas", "plotly", "redis", "rich"}),
    ],
)
def test_the_commands_start_without_the_heavy_libraries(module, unneeded):
    code = f"import sys, tailchain.{module}; print({unneeded} & {{*sys.modules}})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
