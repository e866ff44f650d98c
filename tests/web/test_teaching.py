"""From a fault to its explanation, and from there to teaching the service."""

import csv

import pytest
from playwright.sync_api import expect

from tests.machine import SENSORS, Machine, rows
from tests.service import eventually
from tests.web.browsing import (
    TOKENS,
    act,
    commissioned,
    drawn,
    follow,
    press,
    section,
    sign_in,
    watched_page,
)

HARMLESS, FAULT = {"flow": 10}, {"vibration": 40}
NOON = 1_577_880_000  # on 1 January 2020, in UTC


def alarms(machine, **shifts):
    """Whether a spell with these shifts, or the return from it, alarms."""
    machine.service.wait_for_model(machine.name)
    alarmed = any(result["alarm"] for result in machine.run(80, **shifts) + machine.run(60))
    eventually(lambda: not machine.run(60)[-1]["alarm"])
    return alarmed


@pytest.mark.parametrize("kind", ["service", "guarded"])
def test_a_harmless_episode_is_accepted_a_fault_is_still_caught_and_undo_restores(
    kind, request, page
):
    service = request.getfixturevalue(kind)
    machine = commissioned(service, "taught")
    machine.run(60)
    page.goto(service.url)
    if kind == "guarded":
        sign_in(page, TOKENS["TAILCHAIN_TOKEN"])
    page.get_by_label("Search assets").fill("taught")
    row = page.get_by_role("row").filter(has_text="taught")
    expect(row).to_contain_text("Normal")

    machine.run(80, **HARMLESS)
    row.get_by_role("link", name="flow high").click()
    expect(page).to_have_url(f"{service.url}/#/assets/taught/episodes/1")
    expect(page.locator(".lead")).to_contain_text("flow was high")
    expect(section(page, "Responsible sensors").get_by_role("row").nth(1)).to_contain_text("flow")
    traces = drawn(page, "flow").evaluate("plot => plot.data")
    measured, expected = (
        next(each["y"] for each in traces if each["name"] == name)
        for name in ("Measured", "Expected")
    )
    assert measured[-1] - expected[-1] == pytest.approx(HARMLESS["flow"] * 0.2, abs=1)
    assert measured[0] - expected[0] == pytest.approx(0, abs=1)

    act(page, "Accept as normal", Note="New product grade")
    expect(page.get_by_text("Accepted as normal").first).to_be_visible()
    assert not alarms(machine)  # back to the old way of running
    assert not alarms(machine, **HARMLESS)

    assert alarms(machine, **FAULT)
    follow(page, "taught")
    expect(page.locator(".lead")).to_contain_text("Its alarm has been off since")
    machine.recover()
    expect(page.locator(".lead")).to_have_count(0)
    follow(page, "Episode 2")
    expect(page.locator(".lead")).to_contain_text("vibration was high")
    act(page, "Confirm as a fault", Note="Outer race spalled")

    page.goto(f"{service.url}/#/assets/taught/episodes/1")
    act(page, "Undo the acceptance")
    expect(page.get_by_role("button", name="Accept as normal")).to_be_visible()
    assert alarms(machine, **HARMLESS)

    assert alarms(machine, **FAULT)
    page.goto(f"{service.url}/#/assets/taught/episodes/4")
    expect(section(page, "Earlier faults that looked alike")).to_contain_text("Outer race spalled")

    follow(page, "Episodes")
    with page.expect_download() as saving:
        press(page, "Export as CSV")
    saved = csv.DictReader(saving.value.path().read_text("utf-8-sig").splitlines())
    verdicts = {row["id"]: row["verdict"] for row in saved if row["asset"] == "taught"}
    assert verdicts == {"1": "", "2": "fault", "3": "", "4": ""}


def test_a_link_survives_signing_in_and_a_reader_cannot_act(guarded, page):
    machine = commissioned(guarded, "watched")
    machine.run(60, **FAULT)
    page.goto(f"{guarded.url}/#/assets/watched/episodes/1")
    sign_in(page, "a guess")
    expect(page.get_by_text("The token is wrong.")).to_be_visible()
    sign_in(page, TOKENS["TAILCHAIN_READ_TOKEN"])
    expect(page.locator(".lead")).to_contain_text("vibration was high")

    expect(page.get_by_role("button", name="Acknowledge")).to_be_disabled()
    assert page.evaluate("localStorage.length") == 0

    press(page, "Sign out")
    expect(page.get_by_label("Token")).to_be_visible()
    assert page.evaluate("sessionStorage.length") == 0


def test_an_episode_can_be_studied_after_its_readings_have_left_the_recent_ones(service, page):
    machine = commissioned(service, "friday")
    machine.run(60)
    assert alarms(machine, **FAULT)
    for _ in range(40):
        machine.run(50)
    assert max(machine.get("/recent?limit=20000")["values"]["vibration"]) < 15

    page.goto(f"{service.url}/#/assets/friday/episodes/1")
    assert drawn(page, "vibration").evaluate("plot => Math.max(...plot.data[0].y)") > 17


def test_an_undo_warns_names_its_target_and_survives_a_lost_reply(service, page):
    machine = commissioned(service, "undone")
    machine.run(30, **FAULT)
    machine.act("confirm", episode=1, note="Worn seal")
    page.goto(f"{service.url}/#/assets/undone/episodes/1")
    press(page, "Accept as normal")
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text("This episode was confirmed as a fault (Worn seal)")
    dialog.locator("button.primary").click()
    press(page, "Undo the acceptance")
    machine.act("exclude", start="2090-01-01T00:00Z", end="2090-01-02T00:00Z")
    page.route("**/actions", lambda route: lose_the_reply(page, route))
    dialog.locator("button.primary").click()
    expect(dialog).to_contain_text("may or may not have been done")
    dialog.locator("button.primary").click()
    expect(section(page, "Action log")).to_contain_text("Undid: Accepted episode 1")
    log = [(each["action"], each["undone"]) for each in machine.get("/actions")]
    assert log == [("undo", False), ("exclude", False), ("accept", True), ("confirm", False)]


def lose_the_reply(page, route):
    if route.request.method == "GET":
        return route.continue_()
    route.fetch()
    route.abort()
    return page.unroute("**/actions")


def test_a_name_in_use_is_asked_about_and_an_exclusion_is_counted_in_its_zone(
    service, browser, tmp_path
):
    def file_of(first):
        lines = [
            ",".join(map(str, [r["timestamp"], *r["values"].values()]))
            for r in rows(600, first, NOON)
        ]
        (tmp_path / "history.csv").write_text("\n".join([",".join(["time", *SENSORS]), *lines]))
        return tmp_path / "history.csv"

    machine = Machine(service, "berlin")
    machine.request("POST", "/history", content=file_of(0).read_bytes())
    with watched_page(browser, "Europe/Berlin") as page:
        page.goto(f"{service.url}/#/add")
        page.get_by_label("Asset name").fill("berlin")
        page.get_by_label("History file").set_input_files(file_of(600))
        press(page, "Load history")
        dialog = page.get_by_role("dialog")
        expect(dialog).to_contain_text("berlin already exists")
        press(page, "Cancel")
        assert machine.get("/actions") == []

        page.route("**/history?*", lambda route: None)  # an upload that takes its time
        press(page, "Load history")
        with page.expect_request("**/history?*"):
            press(page, "Add to its history")
        with page.expect_event("requestfailed"):
            press(page, "Cancel")

        page.goto(f"{service.url}/#/assets/berlin/actions")
        press(page, "Exclude a time span")
        dialog.get_by_label("From").fill("2020-01-01T12:00")
        dialog.get_by_label("To", exact=True).fill("2020-01-01T12:01")
        dialog.get_by_label("Note").focus()
        expect(dialog.get_by_role("status")).to_contain_text(
            "12:01 UTC+01:00 holds none of the 600"
        )
        dialog.get_by_label("Zone").select_option("UTC")
        expect(dialog.get_by_role("status")).to_contain_text("12:01 UTC: 61 of the 600 readings")
        dialog.locator("button.primary").click()
        expect(section(page, "Action log")).to_contain_text("12:01 UTC: 61 of the 600 readings")
