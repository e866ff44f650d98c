"""Splitting one export into many assets."""

import pytest

from tailchain.errors import BadInput, TooLarge
from tailchain.ingest.files import FileOptions, Needs, open_assets

DOTTED = "{asset}.{sensor}"


def wide(columns):
    rows = zip(["2026-03-01", "2026-03-02"], *columns.values(), strict=True)
    return "\n".join(",".join(map(str, row)) for row in [["time", *columns], *rows])


def long(columns):
    rows = [f"2026-03-0{i + 1},{tag},{cells[i]}" for tag, cells in columns.items() for i in (0, 1)]
    return "\n".join(["time,tag,value", *rows])


def split(text, pattern=DOTTED, **options):
    with open_assets(text.encode(), FileOptions(tag_pattern=pattern, **options), Needs()) as assets:
        return {name: table.whole() for name, table in assets.items()}


def columns_of(table):
    return dict(zip(table.readings.sensors, table.readings.values.T.tolist(), strict=True))


@pytest.mark.parametrize("shape", [wide, long])
def test_each_asset_gets_its_own_sensors_and_labels(shape):
    columns = {"A.P.avg": [1.5, 2.5], "B.run": ["On", "Off"], "B.T": [5, 6], "A.T": [3, 4]}
    columns |= {"A.anomaly": [0, 1], "A.x": [7, 7], "B.x": [8, 8], "C.T": ["", ""], "wind": [9, 9]}
    assets = split(shape(columns), ignore=("x", "B.T"))
    assert {name: columns_of(table) for name, table in assets.items()} == {
        "A": {"P.avg": [1.5, 2.5], "T": [3, 4]},
        "B": {"run": [1, 0]},
    }
    assert (assets["A"].marks.tolist(), assets["B"].marks) == ([0, 1], None)
    notes = " ".join(assets["A"].notes)
    assert "does not fit: 'wind'" in notes
    assert "Left out 'C'" in notes
    assert "not in the file" not in notes


def test_in_a_long_file_an_asset_has_only_its_own_times():
    assets = split("time,tag,value\n2026-03-01,A.x,1.5\n2026-03-02,B.x,2.5\n2026-03-03,A.x,3.5")
    assert [columns_of(table) for table in assets.values()] == [{"x": [1.5, 3.5]}, {"x": [2.5]}]


@pytest.mark.parametrize(
    ("pattern", "tag"),
    [
        ("{sensor}_{asset}", "P_avg_WT1"),
        ("*/{asset}/{sensor}.PV", "north/WT1/P_avg.pv"),
        ("{sensor} ({asset})", "P_avg (WT1)"),
    ],
)
def test_other_patterns(pattern, tag):
    assert split(wide({tag: [1.5, 2.5]}), pattern)["WT1"].readings.sensors == ("P_avg",)


def test_the_limit_on_sensors_is_for_each_asset():
    text = wide({f"WT{asset}.s{asset}_{i}": [1.5, i] for asset in range(200) for i in range(7)})
    assert len(split(text)) == 200
    with pytest.raises(TooLarge, match=r"1,400 sensors.*--tag-pattern"):
        split(text, None)


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        ("{asset}", "once each"),
        ("{site}.{asset}.{sensor}", "once each"),
        ("{asset}{sensor}", "a separator"),
        ("{asset}/{sensor}", "fits none of 'n.A.x'"),
        ("*.{asset}.{sensor}", "the same asset and sensor"),
    ],
)
def test_a_bad_pattern_is_named(pattern, cause):
    with pytest.raises(BadInput, match=cause):
        split(wide({"n.A.x": [1, 2], "s.A.x": [1, 2]}), pattern)


@pytest.mark.parametrize("option", [{"tag_pattern": DOTTED}, {"asset_column": "unit"}])
def test_each_asset_reads_only_its_own_cells(option):
    rows = [
        f"{1_800_000_000 - row},{row % 2},{row % 7},{row % 5},{'on' if row % 3 else 'off'}"
        for row in range(30)
    ]
    text = "\n".join(["time,unit,A.flow,B.flow,B.valve", *rows])
    with open_assets(text.encode(), FileOptions(**option), Needs()) as assets:
        table = assets.get("B") or assets["1"]
        own = range(29, -1, -1 if "tag_pattern" in option else -2)
        assert table.whole().readings.values[:, -2:].tolist() == [[r % 5, r % 3 > 0] for r in own]
        assert (table.spool.rows, table.spool.width) == (len(own), len(table.sensors))


def test_a_plants_header_may_be_longer_than_any_cell():
    tags = [f"{'north/' * 18}{asset}.{'bearing_' * 12}temp" for asset in range(700)]
    rows = [["time", *tags], *([f"2026-01-0{day}", *["1.5"] * 700] for day in (1, 2))]
    data = "\n".join(map(";".join, rows)).encode()
    with open_assets(data, FileOptions(tag_pattern="{asset}.{sensor}"), Needs()) as assets:
        assert [len(table) for table in assets.values()] == [2] * 700
