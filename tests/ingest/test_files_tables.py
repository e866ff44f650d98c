"""What the reader makes of columns, order, zones and size."""

import gzip
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tailchain.errors import BadInput, TooLarge
from tailchain.ingest.files import FileOptions, Needs, delimited, open_assets, read_table

NAN = np.nan


def read(*rows, need_times=True, **options):
    return read_table("\n".join(rows).encode(), FileOptions(**options), need_times=need_times)


def clock(table):
    return [str(time)[11:16] for time in table.readings.times.astype("M8[us]")]


def assert_values(table, expected):
    np.testing.assert_array_equal(table.readings.values, expected)


def test_status_words_are_missing_and_reported():
    table = read("flow,run", "Bad Input,On", "2.5,Off", "Off,I/O Timeout", "inf,On", period=1)
    assert_values(table, [[NAN, 1], [2.5, 0], [NAN, NAN], [NAN, 1]])
    assert any("'Bad Input' × 1" in note and "line 2" in note for note in table.notes)


def test_labels_and_counters_are_left_out_or_pointed_out():
    rows = ["id,cycle,a,anomaly,fault", *(f"{i},{i},{i * i},{i % 2},{i % 3}" for i in range(9))]
    table = read(*rows, period=1)
    assert table.readings.sensors == ("cycle", "a", "fault")
    notes = " ".join(table.notes)
    assert "'cycle' looks like a row counter" in notes
    assert "'fault' looks like a label" in notes
    table = read(*rows, period=1, keep=("anomaly",), label="fault", ignore=("CYCLE", "gone"))
    assert table.readings.sensors == ("a", "anomaly")
    assert table.labels.tolist() == [False, True, True] * 3
    assert "not in the file: 'gone'" in " ".join(table.notes)


def test_ids_with_gaps_are_left_out_by_their_name():
    table = read("Serial No,a", *(f"{i * i},{i * i}" for i in range(9)), period=1)
    assert table.readings.sensors == ("a",)


def test_an_absent_label_is_an_error_except_in_a_companion_file():
    options = FileOptions(label="y", period=1)
    with pytest.raises(BadInput, match="--label: there is no column 'y'"):
        read_table(b"a\n1\n", options)
    with open_assets(b"a\n1\n", options, Needs(label=False)) as assets:
        assert assets[""].outline.labels is None


def test_each_asset_counts_its_own_periods():
    table = read("unit,a", "7,1.5", "9,2.5", "7,3.5", asset_column="unit", period=60)
    parts = dict(table.by_asset())
    assert clock(parts["7"]) == ["00:00", "00:01"]
    assert clock(parts["9"]) == ["00:00"]
    assert parts["7"].lines.tolist() == [2, 4]


def test_a_step_back_keeps_its_place_and_a_scan_keeps_the_file_order():
    rows = [f"2026-01-01 00:0{minute},{minute}" for minute in (1, 2, 3, 0, 4)]
    assert_values(read("time,a", *rows), [[1], [2], [3], [0], [4]])
    assert_values(read("time,a", *rows[::-1], need_times=False), [[4], [0], [3], [2], [1]])


def test_a_file_with_no_header_loses_no_row():
    assert_values(
        read("1 2.5  ", "3 4.5  ", "5 6.5  ", need_times=False), [[1, 2.5], [3, 4.5], [5, 6.5]]
    )


@pytest.mark.parametrize("direction", [1, -1])
def test_row_order_settles_the_repeated_hour(direction):
    times = ["01:30", "02:00", "02:30", "02:00", "02:30", "03:00"][::direction]
    rows = ["time,a", *(f"2025-10-26 {time},1.5" for time in times)]
    table = read(*rows, timezone="Europe/Berlin")
    assert clock(table) == ["23:30", "00:00", "00:30", "01:00", "01:30", "02:00"]
    assert any("steps back" in note and "--timezone" in note for note in read(*rows).notes)


def test_hours_that_happen_twice_or_never_are_named():
    with pytest.raises(BadInput, match=r"line 2.*--repeated-hour"):
        read("time,a", "2025-10-26 02:30,1", timezone="Europe/Berlin")
    second = read("time,a", "2025-10-26 02:30,1", timezone="Europe/Berlin", repeated_hour="second")
    assert clock(second) == ["01:30"]
    with pytest.raises(BadInput, match=r"line 2.*never happened"):
        read("time,a", "2025-03-30 02:30,1", timezone="Europe/Berlin")
    with pytest.raises(BadInput, match="not a zone name"):
        read("time,a", "2025-03-30 02:30,1", timezone="Berlin")


def long_file(good, bad, **options):
    return read(
        "Tagname,TimeStamp,Value,DataQuality",
        f"flow,7/20/01 11:00,1.5,{good}",
        f"flow,7/20/01 11:01,0,{bad}",
        f"flow,7/20/01 11:03,3.5,{good}",
        f"speed,7/20/01 11:00,900,{good}",
        f"speed,7/20/01 11:02,910,{good}",
        f"mode,7/20/01 11:00,Auto,{good}",
        **options,
    )


@pytest.mark.parametrize(
    ("good", "bad", "scheme"),
    [
        ("Good", "Bad", None),
        (192, 0, None),
        (0, "0x80000000", None),
        (192, 500, None),
        (1, 0, "one-is-good"),
    ],
)
def test_a_long_file_holds_values_until_a_bad_one(good, bad, scheme):
    table = long_file(good, bad, quality=scheme)
    assert table.readings.sensors == ("flow", "speed")
    assert clock(table) == ["11:00", "11:01", "11:02", "11:03"]
    assert_values(table, [[1.5, 900], [NAN, 900], [NAN, 910], [3.5, 910]])


def test_quality_zero_is_not_guessed_and_holds_end():
    with pytest.raises(BadInput, match=r"line 2, column 'DataQuality'.*--quality"):
        long_file(0, 0)
    table = long_file(0, 0, quality="opc-ua", hold=30)
    assert_values(table, [[1.5, 900], [0, NAN], [NAN, 910], [3.5, NAN]])


def test_a_long_file_keeps_assets_apart_and_takes_a_tag_as_label():
    rows = ["p,x,1.5", "p,broke,1", "q,y,2.5", "q,broke,0"]
    table = read(
        "time,m,tag,value", *(f"2026-01-01,{row}" for row in rows), asset_column="m", label="broke"
    )
    assert_values(table, [[1.5, NAN], [NAN, 2.5]])
    assert table.labels.tolist() == [True, False]


def test_a_wincc_export():
    table = read(
        '"VarName";"TimeString";"VarValue";"Validity";"Time_ms"',
        '"Level";"02.03.2026 10:00:00";66,00;1;46083416666,67',
        '"Level";"02.03.2026 10:01:00";66,50;1;46083417361,11',
        '"$RT_OFF$";"02.03.2026 10:02:00";0;2;46083418055,56',
        quality="one-is-good",
    )
    assert table.readings.sensors == ("Level",)
    assert table.readings.values[:2].tolist() == [[66], [66.5]]


def test_chunks_join_up_and_later_ones_settle_earlier_doubt(monkeypatch):
    monkeypatch.setattr(delimited, "CHUNK_CHARACTERS", 300)
    monkeypatch.setattr(delimited, "_CHUNK_ROWS", 1)
    days = range(28, 0, -1)
    rows = [f'01/{day:02}/2026,{day}.5,{"Off" if day > 3 else 7},"a\nb"' for day in days]
    shares = []
    data = "\n".join(["time,a,b,note", *rows]).encode()
    with open_assets(data, FileOptions(), Needs(), shares.append) as assets:
        chunks = list(assets[""].chunks(5))
    values = np.vstack([chunk.readings.values for chunk in chunks])
    np.testing.assert_array_equal(values, [[d + 0.5, NAN if d > 3 else 7] for d in days[::-1]])
    assert np.concatenate([chunk.lines for chunk in chunks]).tolist() == list(range(56, 0, -2))
    assert len(shares) > 2
    assert shares[-1] == 1


def test_an_upload_is_bounded_when_unpacked_and_when_widened():
    with pytest.raises(TooLarge, match="unpacks"):
        read_table(gzip.compress(b"a\n" + b"1\n" * 10**7), FileOptions(period=1), max_bytes=10**6)
    rows = "".join(f"{1_700_000_000 + i},t{i},1\n" for i in range(1000))
    with pytest.raises(TooLarge, match="cells"):
        read_table(f"time,tag,value\n{rows}".encode(), FileOptions(), max_bytes=10**5)


def test_the_public_data_needs_no_options(shared_data):
    table = read_table(shared_data / "skab/valve1/0.csv", FileOptions())
    assert table.readings.values.shape == (1147, 8)
    table = read_table(shared_data / "tep/d01_te.csv.gz", FileOptions(label="anomaly"))
    assert table.labels.tolist() == [False] * 160 + [True] * 800


CELLS = st.sampled_from(
    [
        *["time", "tag", "value", "quality", "a", "", " ", '"', "*", "^a$", "Total", "true", "\0"],
        *["1", "0", "192", "1.5", "1,5", "1e999", "nan", "٣", "1700000000", "-1", "9" * 30],
        *["2026-01-02", "1/2/26", "2026-01-02 03:04:05", "10:30", "0000-00-00 99:99"],
    ]
)


@settings(max_examples=400)
@given(
    st.integers(1, 4).flatmap(lambda n: st.lists(st.lists(CELLS, min_size=n, max_size=n))),
    st.sampled_from(["", "time,a\n", "time;tag;value;quality\n"]),
    st.sampled_from(",;\t"),
    st.sampled_from([{}, {"period": 1}, {"timezone": "Europe/Berlin"}, {"label": "a"}]),
)
def test_any_text_gives_a_sound_table_or_a_clear_refusal(rows, header, separator, options):
    text = header + "\n".join(map(separator.join, rows))
    with suppress(BadInput):
        readings = read(text, **options).readings
        assert readings.values.shape == (len(readings), len(set(readings.sensors)))
        assert not np.isinf(readings.values).any()


def test_a_wide_file_obeys_its_quality_columns():
    rows = ["2026-01-01,1.5,Good,7,192", "2026-01-02,0,Bad,8,192", "2026-01-03,2,Good,0,24"]
    expected = [[1.5, 7], [NAN, 8], [2, NAN]]
    assert_values(read("time,a,a_quality,b.Value,b.Quality", *rows), expected)
    assert_values(read("time,a,Quality,b,Status", *rows), expected)


def test_machines_are_not_mixed_into_one():
    rows = [f"{1_700_000_000 + i},pump-{i // 10},1.5" for i in range(20)]
    with pytest.raises(BadInput, match=r"'Machine' names several.*--asset-column"):
        read("time,Machine,a", *rows)
    with pytest.raises(BadInput, match="'Machine' names several"):
        read("time,Machine,value,tag", *(f"{row},flow" for row in rows))


def test_a_tag_with_two_values_at_one_time_loses_neither():
    rows = [f"2026-01-01,{entry}" for entry in ("a,1.5", "a,2.5", "b,3.5", "b,4.5")]
    assert_values(read("time,tag,value", *rows), [[1.5, 3.5], [2.5, 4.5]])


def test_a_value_in_another_unit_is_missing_and_not_misread():
    table = read("power", "900 kW", "950 kW", "1.1 MW", "980kW", period=1)
    assert_values(table, [[900], [950], [NAN], [980]])
    assert "'1.1 MW'" in " ".join(table.notes)


@pytest.mark.parametrize("end", ["", ","])
def test_an_entity_and_its_state_are_a_tag_and_its_value(end):
    rows = [f"sensor.{name},{at}.5,2026-03-02T00:0{at}:00Z" for name in "ab" for at in range(2)]
    table = read(*(row + end for row in ("entity_id,state,last_changed", *rows)))
    assert table.readings.sensors == ("sensor.a", "sensor.b")


@pytest.mark.parametrize("in_time_order", [False, True])
def test_series_under_unknown_names_are_not_chained_into_one(in_time_order):
    rows = [f"{1_700_000_000 + 10 * i + k},{'xyz'[k]},{k}.5" for k in range(3) for i in range(30)]
    rows = ["time,what,level", *(sorted(rows) if in_time_order else rows)]
    with pytest.raises(BadInput, match=r"'what' seems to tell several series.*--tag-column"):
        read(*rows)
    assert read(*rows, tag_column="what", value_column="level").readings.sensors == tuple("xyz")


def test_a_column_of_operating_modes_is_not_taken_for_series():
    rows = [f"{1_700_000_000 + i},{('idle', 'run')[i // 10 % 2]},1.5" for i in range(300)]
    assert len(read("time,mode,level", *rows)) == 300
