"""The history upload takes what `send` takes."""

import io

import polars as pl
import pytest
import xlsxwriter

from tests import machine
from tests.service import eventually

FRAME = pl.DataFrame(machine.table(400), schema=machine.SENSORS, orient="row").with_columns(
    time=pl.from_epoch(pl.int_range(400) + machine.START), anomaly=pl.int_range(400) // 390
)


def saved(frame, kind):
    file = io.BytesIO()
    getattr(frame, f"write_{kind}")(file)
    return file.getvalue()


def upload(service, path, content, **query):
    return service.http.post(f"/v1{path}/history", content=content, params=query)


@pytest.mark.parametrize("kind", ["csv", "parquet", "excel"])
def test_every_kind_of_file_is_cut_as_asked(service, kind):
    query = {"from": "2027-01-15 08:00:10", "exclude": ["2027-01-15 08:01,2027-01-15 08:01:29"]}
    receipt = upload(service, f"/assets/{kind}", saved(FRAME, kind), **query).json()
    assert (receipt["rows"], receipt["sensors"]) == (400 - 10 - 30 - 10, list(machine.SENSORS))
    assert "10 row(s) labelled faulty" in receipt["notes"][-1]
    service.wait_for_model(kind)


def test_a_file_of_many_assets_loads_all_or_the_one_named(service):
    tags = [pl.col(machine.SENSORS).name.prefix(f"{asset}.") for asset in ("U1", "U2")]
    plant, query = saved(FRAME.select("time", *tags), "csv"), {"tag_pattern": "{asset}.{sensor}"}
    assert "several assets" in upload(service, "/assets/U3", plant, **query).json()["error"]
    assert upload(service, "/assets/U2", plant, **query).json()["rows"] == 400
    receipts = upload(service, "", plant, **query).json()
    assert [(each["asset"], each["duplicate"]) for each in receipts] == [
        ("U1", False),
        ("U2", True),
    ]
    assert "give tag_pattern" in upload(service, "", plant).json()["error"]


def test_a_bad_workbook_harms_only_its_own_request(service):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        sheet = book.add_worksheet()
        sheet.write("A1", 1)
        sheet.write("XFD1048576", 1)  # as a stray keystroke leaves it: 17 billion cells
    assert upload(service, "/assets/vast", file.getvalue()).status_code == 413
    cut_short = upload(service, "/assets/vast", file.getvalue()[:-40])
    assert "cannot read the file" in cut_short.json()["error"]
    assert service.http.get("/v1/assets/vast").status_code == 404


def test_the_answer_advises_and_the_status_lists_what_is_not_watched(service):
    numbered = FRAME.with_columns(tick=pl.int_range(400) * 7)
    advice = upload(service, "/assets/advised", saved(numbered, "csv")).json()["advice"]
    assert any("tick" in line and "not watched" in line for line in advice)
    eventually(lambda: service.status("advised")["model_version"])
    assert list(service.status("advised")["unwatched_sensors"]) == ["tick"]


def test_json_and_a_file_of_a_few_assets_get_advice_unless_it_is_declined(service):
    path, rows = "/v1/assets/json/history", machine.rows(400)
    assert "Sensors in the history" in str(service.http.post(path, json=rows).json()["advice"])
    for query in ({"advise": False}, {"upload": "a part"}):
        assert service.http.post(path, json=rows, params=query).json()["advice"] == []
    assert "more needs upload" in service.http.post(f"{path}?more=true", json=rows).text
    plant = saved(FRAME.with_columns(unit=pl.int_range(400) % 2), "csv")
    receipts = upload(service, "", plant, asset_column="unit").json()
    assert [bool(each["advice"]) for each in receipts] == [True, True]
