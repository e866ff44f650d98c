"""A reader's token, outages, and keeping what the user was in the middle of."""

import os
import signal
from contextlib import contextmanager

from playwright.sync_api import expect

from tests.machine import Machine
from tests.web.browsing import TOKENS, commissioned, follow, press, sign_in


@contextmanager
def hung(service):
    pids = service.pids("API")
    for pid in pids:
        os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        for pid in pids:
            os.kill(pid, signal.SIGCONT)


def enter(page, service, link, token="TAILCHAIN_TOKEN"):
    page.goto(f"{service.url}/#/{link}")
    sign_in(page, TOKENS[token])
    expect(page.get_by_label("Token")).to_have_count(0)


def test_the_first_asset_does_not_take_away_a_form_in_use(guarded, page):
    enter(page, guarded, "")
    page.get_by_label("Asset name").fill("half-typ")
    Machine(guarded, "arrived").run(1)
    expect(page.get_by_role("link", name="arrived")).to_be_visible()
    page.keyboard.type("ed")
    expect(page.get_by_label("Asset name")).to_have_value("half-typed")


def test_a_reader_is_offered_only_what_a_reader_can_do(guarded, page):
    commissioned(guarded, "watched").run(30, vibration=40)
    guarded.http.patch("/v1/groups/pumps", json={}).raise_for_status()
    enter(page, guarded, "log", "TAILCHAIN_READ_TOKEN")
    expect(page.get_by_text("Read only")).to_be_visible()
    for link, (barred, allowed) in {
        "assets/watched": ("Acknowledge", []),
        "assets/watched/actions": ("Delete", ["Export", "Score"]),
        "assets/watched/episodes/1": ("Confirm as a fault", []),
        "assets/watched/settings": ("Save settings", []),
        "morning": ("Acknowledge", []),
        "groups": ("New group", []),
        "groups/pumps": ("Delete", []),
        "add": ("Load history", []),
    }.items():
        page.goto(f"{guarded.url}/#/{link}")
        expect(page.get_by_role("button", name=barred, exact=True)).to_be_disabled()
        assert page.locator("main button:enabled").all_text_contents() == allowed


def test_a_hung_service_shows_on_a_still_screen_and_signing_out_works_meanwhile(guarded, page):
    Machine(guarded, "secret").run(1)
    enter(page, guarded, "add")
    expect(page.locator("h1")).to_have_text("Add an asset")
    trouble = page.locator("#trouble")
    with hung(guarded):
        expect(trouble).to_contain_text("slow to answer")
        follow(page, "Fleet")
        expect(page.locator("main")).to_have_text("Loading…")
    expect(page.get_by_role("link", name="secret")).to_be_visible()
    expect(trouble).to_be_empty()
    with hung(guarded):
        press(page, "Sign out")
        expect(page.get_by_label("Token")).to_be_visible(timeout=3000)
        assert "secret" not in page.content()


def test_typed_text_and_the_focus_survive(guarded, page):
    machine = commissioned(guarded, "typed")
    machine.run(30, vibration=40)
    enter(page, guarded, "assets/typed/settings")
    page.get_by_label("Running when").fill("flow > 1")
    follow(page, "Overview")
    expect(page.get_by_role("link", name="Overview")).to_be_focused()

    press(page, "Confirm as a fault")
    page.keyboard.type("Outer race")
    page.keyboard.press("Escape")
    confirm = page.get_by_role("button", name="Confirm as a fault")
    expect(confirm).to_be_focused()
    machine.act("acknowledge", episode=1)  # someone else, which takes the button before it away
    expect(page.get_by_role("button", name="Acknowledge")).to_have_count(0)
    expect(confirm).to_be_focused()

    page.keyboard.press("Enter")
    expect(page.get_by_label("Note")).to_have_value("Outer race")
    page.evaluate("sessionStorage.setItem('tailchain-token', 'since replaced')")
    sign_in(page, TOKENS["TAILCHAIN_TOKEN"])
    press(page, "Confirm as a fault")
    page.keyboard.press("Enter")
    expect(confirm).to_have_count(0)
    assert machine.get()["episode"]["note"] == "Outer race"
    assert page.evaluate("document.activeElement.matches('main div')")  # not the next button

    follow(page, "Settings")
    expect(page.get_by_label("Running when")).to_have_value("flow > 1")
    page.get_by_label("Note").fill("Once")
    press(page, "Save settings")
    expect(page.locator("#toast")).to_have_text("Saved the settings.")
    expect(page.get_by_label("Note")).to_be_empty()
    assert machine.get("/settings")["own"] == {"running_when": "flow > 1"}
