"""Which rows are read, and which of them may be learnt."""

import numpy as np
import pytest

from tailchain.errors import BadInput
from tailchain.ingest.files import FileOptions, read_table
from tailchain.ingest.files.history import healthy_rows, split_at_training_end
from tailchain.ingest.files.spans import read_spans, spans_for, with_assets_of


def days(*labels, heading="time,day,state", **options):
    """A row at noon on each day from 1 March, whose value is the day."""
    rows = [f"2026-03-{day:02} 12:00,{day},{label}" for day, label in enumerate(labels, 1)]
    return read_table("\n".join([heading, *rows]).encode(), FileOptions(**options))


def learnt(table, log=b"start,end", asset=""):
    spans, _ = with_assets_of(read_spans(log, FileOptions(timezone=table.timezone)), [asset], None)
    rows, _ = healthy_rows(table, spans_for(asset, spans))
    return table.readings.values[rows, 0].tolist()


def test_from_and_until_part_a_file_with_no_overlap():
    assert learnt(days(*"00000", until="2026-03-03 12:00")) == [1, 2]
    assert learnt(days(*"00000", from_="3 March 2026 12:00")) == [3, 4, 5]
    table = days(*"00000", from_="2026-03-02")
    before, after = split_at_training_end(table, FileOptions(train_until="2026-03-04"))
    assert (before.tolist(), after.tolist()) == ([0, 1], [2, 3])


def test_a_time_with_no_zone_is_in_the_files():
    zoned = {"heading": "time (UTC+9),day,state"}
    assert learnt(days(*"000", from_="2026-03-02 11:00", **zoned)) == [2, 3]
    assert learnt(days(*"000", from_="2026-03-02 11:00Z", **zoned)) == [3]
    assert learnt(days(*"000", **zoned), b"start,end\n2026-03-02 11:00,2026-03-02 13:00") == [1, 3]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"from_": "2027-01-01"}, "leave no row: the rows run from 2026-03-01 12:00:00"),
        ({"from_": "2026-03-02", "until": "2026-03-01"}, "later than --from"),
        ({"until": "soon"}, "--until: 'soon' is not a full date"),
        ({"until": "02/03/2026"}, "--until: '02/03/2026' is ambiguous.*--date-order"),
    ],
)
def test_a_bad_span_is_named(options, cause):
    with pytest.raises(BadInput, match=cause):
        days(*"000", **options)


@pytest.mark.parametrize(
    "labels",
    [
        ["0", "1", "-1", "", "0"],
        ["normal", "fault", "unknown", "", "ok"],
        ["false", "true", "", "NaN", "False"],
    ],
)
@pytest.mark.parametrize("named", [True, False])
def test_only_rows_labelled_healthy_are_learnt(labels, named):
    table = days(*labels, label="state") if named else days(*labels, heading="time,day,Anomaly")
    assert table.marks.tolist() == [0, 1, -1, -1, 0]
    assert table.readings.sensors == ("day",)
    assert learnt(table) == [1, 5]


def test_a_column_named_as_a_label_may_number_the_faults():
    assert learnt(days("0", "3", "-999", "0", heading="time,day,ATT_FLAG")) == [1, 4]


def test_a_label_that_marks_only_faults_leaves_the_rest_to_the_user():
    assert learnt(days("", "2", "-999", label="state")) == [1, 3]
    assert learnt(days(*"010", heading="time,day,anomaly", ignore=("anomaly",))) == [1, 2, 3]
    with pytest.raises(BadInput, match=r"nothing is left.*2 row\(s\) labelled faulty"):
        learnt(days("1", "1", label="state"))


def test_a_label_that_is_a_tag_holds_as_other_tags_do():
    entries = ["00,a,1", "00,anomaly,0", "01,a,2", "01,anomaly,1", "02,a,3"]
    text = "\n".join(["time,tag,value", *(f"2026-03-01 12:{entry}" for entry in entries)])
    np.testing.assert_array_equal(read_table(text.encode(), FileOptions()).marks, [0, 1, 1])


def test_a_maintenance_log_is_read_as_people_keep_it():
    log = (
        b"Work orders\n\nMachine;Start date;End date;Remark\n"
        b"Pump;02.03.2026;03.03.2026;Seal\n"
        b"fan;04.03.2026;04.03.2026;Belt\n"
        b";05.03.2026 11:00;05.03.2026 12:00;Power cut\n"
        b"pump;07.03.2026;;Still open\n"
    )
    assert learnt(days(*"0" * 8), log, "pump") == [1, 4, 6]
    with pytest.raises(BadInput, match="--asset"):
        learnt(days("0"), log)


@pytest.mark.parametrize(
    ("log", "cause"),
    [
        (b"when,what\n2026-03-01,x", "must include start and end"),
        (b"start,end\n2026-03-02,2026-03-01", "line 2: the end is before the start"),
        (b"start,end\n2026-03-01,2026-03-02\n2026-03-03,soon", "line 3.*'soon'"),
        (b"start,end\n2026-03-01,2026-03-02\n,2026-03-03", "line 3"),
        (b"start,end\nsoon,2026-03-02\n2026-03-03,2026-03-04\n2026-03-05,2026-03-06", "line 2"),
    ],
)
def test_a_bad_log_is_named(log, cause):
    with pytest.raises(BadInput, match=cause):
        read_spans(log, FileOptions())
