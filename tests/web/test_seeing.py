"""Every screen agrees with itself, with the clock, and with the service."""

import re
from datetime import UTC, datetime

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.machine import Machine, rows
from tests.web.browsing import (
    MARKUP,
    act,
    commissioned,
    drawn,
    follow,
    press,
    section,
    watched_page,
)

# Read in one go, so that no refresh comes between them.
PEAKS = """() => {
  const figure = [...document.querySelectorAll("figure")]
    .find((each) => each.querySelector("strong").textContent === "vibration");
  const row = [...document.querySelectorAll("tr")]
    .find((each) => each.cells[0].textContent === "vibration");
  return [
    document.querySelector(".lead").textContent.match(/vibration was high \\(([\\d.]+)/)[1],
    row.cells[2].textContent,
    figure.querySelector(".hint").textContent.match(/([\\d.]+) at the peak/)[1],
    figure.querySelector(".plot").data.find((trace) => trace.name === "Peak").y[0].toFixed(1),
  ];
}"""


def test_a_growing_fault_has_one_peak_and_the_headline_names_what_is_wrong_now(service, page):
    machine = commissioned(service, "growing")
    machine.run(30, vibration=40)
    page.route("**/charts?*", lambda route: route.abort())
    page.route("**/charts?*", lambda route: route.continue_(), times=1)
    page.goto(f"{service.url}/#/assets/growing/episodes/1")
    drawn(page, "vibration")  # from the first answer
    expect(page.locator("#trouble")).to_contain_text("cannot be reached")
    page.unroute("**/charts?*")
    before = page.evaluate(PEAKS)
    page.evaluate(
        f"new MutationObserver(() => (window.seen ??= []).push(({PEAKS})()))"
        ".observe(document.querySelector('main'), {subtree: true, characterData: true})"
    )
    machine.run(30, vibration=200)
    page.wait_for_function("() => window.seen?.at(-1)[0] > 40")
    assert all(len(set(peaks)) == 1 for peaks in [before, *page.evaluate("seen")])

    machine.run(300, flow=-30)
    follow(page, "growing")
    expect(page.locator(".lead p").first).to_contain_text("In the latest reading, flow is low")
    expect(page.locator(".lead p").last).to_contain_text("At its peak so far, vibration was high")
    expect(page.locator(".sensors figcaption strong").first).to_have_text("flow")
    page.goto(f"{service.url}/#/assets/growing/episodes/1")
    expect(page.locator(".lead p").first).to_contain_text("flow is low")
    follow(page, "Fleet")
    expect(page.get_by_role("row").filter(has_text="growing")).to_contain_text(
        "flow now; vibration"
    )


def test_search_takes_labels_as_shown_and_episodes_can_be_filtered(service, page):
    sites = {"find-a": "north", "find-b": "northeast", "find-c": "north yard"}
    for name, site in sites.items():
        Machine(service, name).request("PATCH", "/settings", json={"labels": {"site": site}})
    alarmed, recovered = commissioned(service, "find-d"), commissioned(service, "find-e")
    alarmed.run(30, vibration=40)
    for shift in 0, 40, 0, 0:
        recovered.run(60, flow=shift)
    recovered.recover()
    page.goto(service.url)
    names = page.locator("tbody").first.locator("td:first-child")
    for search, found in {
        "site: north": "a",
        "north": "abc",
        "Site=North": "a",
        "find in alarm": "d",
        "site = north yard": "c",
        "find state: normal": "e",
    }.items():
        page.get_by_label("Search assets").fill(search)
        expect(names).to_have_text([f"find-{letter}" for letter in found])

    follow(page, "Episodes")
    page.get_by_label("Search episodes").fill("find-")
    expect(names).to_have_text(["find-d #1", "find-e #1"])  # the open one is the older
    page.get_by_label("Show").select_option("Still open")
    expect(names).to_have_text(["find-d #1"])
    page.get_by_label("Show").select_option("Confirmed faults")
    expect(page.locator("main")).to_contain_text("No episode matches.")


def test_charts_do_not_fold_when_the_clocks_go_back(service, browser):
    change = int(datetime(2025, 10, 26, 1, tzinfo=UTC).timestamp())
    readings = rows(240)
    for minute, reading in enumerate(readings, -120):
        reading["timestamp"] = change + 60 * minute
    Machine(service, "autumn").request("POST", "/readings", json=readings)
    with watched_page(browser, "Europe/Berlin") as page:
        page.goto(f"{service.url}/#/assets/autumn")
        plot = drawn(page, "flow")
        line = plot.evaluate("plot => plot.data[0]")
        assert line["x"] == sorted(set(line["x"]))
        assert len(line["x"]) == len(readings)
        assert [line["hovertext"][at][:14] for at in (90, 150)] == [
            "02:30:00 GMT+2",
            "02:30:00 GMT+1",
        ]
        ticks = plot.locator(".xtick").all_text_contents()
        assert [tick[:11] for tick in ticks[1:3]] == ["02:00 GMT+2", "02:00 GMT+1"]


def test_the_model_screen_shows_what_is_in_use_and_agrees_with_its_cards(service, page):
    machine, history = Machine(service, "modelled"), []
    for shift in 0, 100:  # two ways of running, one after the other
        history += machine.next_rows(700, flow=shift)
    for reading in history:
        reading["values"][MARKUP] = reading["values"].pop("pressure")
    machine.request("PATCH", "/settings", json={"k": 7})
    machine.request("POST", "/history", json=history)
    model = service.wait_for_model("modelled")["model"]
    page.goto(f"{service.url}/#/assets/modelled/model")
    expect(page.locator(".facts")).to_contain_text(re.compile("CalibrationToo early.*k = 7"))
    fit = section(page, "Fit")
    expect(fit.get_by_role("row")).to_have_count(1 + 17, timeout=240_000)
    expect(fit).to_contain_text(f"The line is the {model['family'].replace('_', ' ')} distribution")
    expect(fit.get_by_role("row").filter(has_text="inverse gaussian")).to_contain_text("shape")
    seen, predicted = drawn(page, "Distances").evaluate("plot => plot.data.map(each => each.y)")
    assert sum(predicted) == pytest.approx(sum(seen), rel=0.03)

    sweep = drawn(page, "In no chain").evaluate("plot => [plot.data[0], plot.layout.shapes[0].x0]")
    assert sweep[0]["y"][sweep[0]["x"].index(sweep[1])] == model["chains"]["outliers"]

    chains = section(page, "Chains")
    expect(chains.locator("figcaption")).to_contain_text(re.compile("(higher|lower) flow"))
    chains.scroll_into_view_if_needed()
    chains.locator(".point").first.hover(force=True)
    expect(chains.locator(".readout")).to_contain_text(re.compile(r"\d\d:\d\d:\d\d: .*flow \d"))
    dots = chains.locator(".plot").evaluate(
        "plot => plot.data.flatMap(each => each.customdata ?? [])"
    )
    named = service.http.get("/page/assets/modelled/diagnostics").json()["map_sensors"]
    sent = {reading["timestamp"] * 1000: reading["values"]["flow"] for reading in history}
    shown = [float(dot[1 + named.index("flow")]) for dot in dots]
    assert len(dots) > 1000
    np.testing.assert_allclose(shown, [sent[dot[0]] for dot in dots], rtol=1e-5)
    expect(page.locator("main :is(img, b)")).to_have_count(0)


def test_exports_and_deletions_show_in_the_logs(service, page):
    Machine(service, "logged").run(1)
    page.goto(f"{service.url}/#/assets/logged/actions")
    with page.expect_download():
        press(page, "Export")
    expect(section(page, "Action log")).to_contain_text("Exported the asset logged")
    act(page, "Delete", name="logged", Note="Scrapped")
    follow(page, "Log")
    expect(page.get_by_role("row").nth(1)).to_contain_text("Deleted the asset loggedScrapped")
