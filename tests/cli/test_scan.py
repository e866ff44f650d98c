import csv
import json
import re

import numpy as np
import pytest
from typer.testing import CliRunner

from tailchain.cli.main import app
from tailchain.errors import BadInput

MARKUP = "<img src=x onerror=alert(1)>"


def write_table(path, header, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    return path


@pytest.fixture
def table(tmp_path):
    values = np.random.default_rng(0).normal(size=(300, 3)).round(4)
    values[40, 1] = 50
    rows = [[*row, int(number == 40)] for number, row in enumerate(values)]
    return write_table(tmp_path / "pump.csv", ["flow", MARKUP, "heat", "bad"], rows)


def scan(file, *options):
    out = file.with_name("out.csv")
    arguments = ["scan", file, "--out", out, *options]
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    with out.open() as written:
        return result.stdout, list(csv.DictReader(written))


@pytest.mark.parametrize("method", ["pcod", "ccod", "distance"])
def test_every_row_gets_a_result_and_the_outlier_a_reason(table, method):
    printed, rows = scan(table, "--method", method, "--label", "bad")
    assert [int(row["line"]) for row in rows] == list(range(2, 302))
    assert {row["outlier"] for row in rows} == {"true", "false"}
    assert all(bool(row["contributors"]) == (row["outlier"] == "true") for row in rows)
    first = json.loads(rows[40]["contributors"])[0]
    assert (first["sensor"], first["value"]) == (MARKUP, 50)
    assert abs(first["expected"]) < 3
    assert ("p_value" in rows[0] and "distance" in rows[0]) == (method == "distance")
    assert f"line 42: {MARKUP} is 50" in printed
    assert "1 of the 1 labelled rows" in printed


def test_the_published_method_repeats_with_its_seed(table):
    options = "--published", "--seed", 3, "--gamma", 1.3, "--ignore", "bad"
    assert scan(table, *options) == scan(table, *options) != scan(table, *options, "--seed", 4)


def test_assets_are_scanned_apart_and_written_in_the_files_order(tmp_path):
    rng = np.random.default_rng(0)
    rows = [["ba"[n % 2], *(rng.random(2) + 100 * (n % 2)).round(4)] for n in range(200)]
    rows[10][1:] = rows[11][1:]
    rows[20][1:] = ["", ""]
    file = write_table(tmp_path / "fleet.csv", ["pump", "x", "y"], rows)
    results = scan(file, "--asset-column", "pump")[1]
    assert [row["asset"] for row in results] == [row[0] for row in rows]
    assert [row["line"] for row in results if row["outlier"] == "true"] == ["12"]
    assert results[20]["outlier"] == ""


def test_the_input_is_never_overwritten(table):
    before = table.read_bytes()
    with pytest.raises(BadInput, match="is being read"):
        scan(table, "--report", table)
    assert table.read_bytes() == before


@pytest.mark.parametrize("values", [np.ones((30, 2)), np.arange(5.0)[:, None] ** 2])
def test_a_report_is_written_for_tables_with_little_to_fit(tmp_path, values):
    file = write_table(tmp_path / "flat.csv", "xy"[: values.shape[1]], values)
    scan(file, "--report", tmp_path / "report.html")
    assert "rows (0.0%) are outliers" in (tmp_path / "report.html").read_text("utf-8")


def test_a_value_never_prints_the_same_as_what_was_expected(tmp_path):
    values = np.random.default_rng(0).normal([1e9, 5], size=(300, 2)).round(2)
    values[9, 0] = 1e9 + 40
    printed = scan(write_table(tmp_path / "counter.csv", ["count", "heat"], values))[0]
    assert re.search(
        r"line 11: count is 1,000,000,040, expected (1,000,000,00|999,999,99)", printed
    )
