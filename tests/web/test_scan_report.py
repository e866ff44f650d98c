"""The scan report, on a screen and on paper."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect
from typer.testing import CliRunner

from tailchain.cli.main import app
from tests.web.browsing import MARKUP, drawn, fits_the_screen, printed


def report_on(folder, values, *options):
    table, report = folder / "pump.csv", folder / "report.html"
    np.savetxt(table, values, "%.4f", ",", header=f"flow,{MARKUP},heat", comments="")
    arguments = ["scan", str(table), "--report", str(report), *options]
    said = CliRunner().invoke(app, arguments, catch_exceptions=False).stdout
    return report.as_uri(), int(re.search(r"(\d+) of \S+ rows", said)[1])


def scattered():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(600, 3))
    values[::20] = rng.uniform(10, 60, (30, 3)) * rng.choice([-1, 1], (30, 3))
    return values


def test_every_chart_and_outlier_is_printed(page, tmp_path):
    report, outliers = report_on(tmp_path, scattered())
    page.goto(report)
    text = printed(page)
    assert outliers >= 25
    assert len(re.findall(r"^\d+ [\d.]+ [\d.e-]+ (flow|heat|<img) ", text, re.M)) == outliers
    assert len(re.findall(r" location -?\d", text)) == 17
    # Each of the five charts is known by words that only plotly writes.
    assert [text.count(words) for words in ("Broken link", "Predicted distance")] == [1, 1]
    assert [len(re.findall(rf"^{axis}$", text, re.M)) for axis in ("Count", "k")] == [2, 2]


@pytest.mark.parametrize(
    ("method", "name"), [("ccod", "CCOD"), ("distance", "distance and p-value")]
)
def test_the_charts_are_of_the_method_used_and_rows_fit_a_phone(page, tmp_path, method, name):
    report, outliers = report_on(tmp_path, scattered(), "--method", method, "--k", "9")
    page.set_viewport_size({"width": 340, "height": 700})
    page.goto(report)
    sweep = drawn(page, f"Outliers by {name}").evaluate("plot => plot.data[0]")
    assert sweep["y"][sweep["x"].index(9)] == outliers
    page.locator(".map").scroll_into_view_if_needed()
    expect(page.locator(".map .legend")).to_contain_text(f"({outliers})")
    assert "PCOD" not in page.inner_text("main")
    assert page.locator(".outliers tbody tr").first.bounding_box()["height"] < 200
    assert fits_the_screen(page)
    expect(page.locator(".outliers").first).to_contain_text(f"{MARKUP} is ")
    expect(page.locator("main :is(img, b)")).to_have_count(0)
