"""The morning's list, and answering from it."""

from playwright.sync_api import expect

from tailchain.store.redis import keys
from tests.machine import Machine, rows
from tests.web.browsing import MARKUP, act, commissioned, fits_the_screen, follow, press, section

HOUR = 3600


def hourly(service, name):
    """Gives a function that posts its next hours, with `flow` shifted by a function of the day."""
    machine = Machine(service, name)
    machine.request("PATCH", "/settings", json={"window_rows": 512})

    def post(path, days, shift=lambda day: 0):
        readings = rows(24 * days, machine.sent)
        for hour, reading in enumerate(readings):
            reading["timestamp"] = machine.start + HOUR * (machine.sent + hour)
            reading["values"]["flow"] += shift(hour / 24)
        machine.sent += len(readings)
        size = 96 if path == "/readings" else len(readings)  # so that refits keep up
        for first in range(0, len(readings), size):
            machine.request("POST", path, json=readings[first : first + size])
            service.wait_for_model(name)

    post("/history", 30)
    return machine, lambda *arguments: post("/readings", *arguments)


def row(page, asset):
    return page.get_by_role("row").filter(has=page.get_by_role("link", name=asset, exact=True))


def test_the_list_ranks_what_needs_a_person_and_takes_their_answers(service, page):
    page.goto(f"{service.url}/#/morning")
    expect(page.get_by_text("There are no assets yet")).to_be_visible()
    commissioned(service, "healthy").run(30)
    expect(page.get_by_text("Nothing needs a person")).to_be_visible()

    failing = commissioned(service, "failing")
    failing.run(30, vibration=200)
    failing.run(300, flow=-30)
    commissioned(service, "slight").run(200, current=5)
    drifting, run = hourly(service, "drifting")
    run(12, lambda day: 1.1)
    Machine(service, "broken").run(1)
    with service.redis() as redis:
        redis.hset(keys.of("broken").record, "current", b"\xc1")
    page.reload()
    expect(page.locator("td:first-child")).to_have_text(["failing", "slight", "drifting", "broken"])
    expect(page.get_by_text("4 of 5 assets need a person")).to_be_visible()
    expect(row(page, "failing")).to_contain_text("CriticalNewflow")
    expect(row(page, "drifting")).to_contain_text("Unansweredflow high")
    expect(row(page, "drifting")).to_contain_text("12 d")
    expect(row(page, "drifting").locator(".sparkline polyline")).to_be_visible()
    expect(row(page, "broken")).to_contain_text("damaged")
    assert "failing" in service.cli("morning").stdout.splitlines()[1]

    row(page, "slight").get_by_role("button", name="Assign").click()
    page.get_by_label("Owner").fill(MARKUP)
    page.keyboard.press("Enter")
    expect(section(page, "In hand, or muted")).to_contain_text(f"Owner: {MARKUP}")
    act(page, "Accept the drift", Note="New impeller")
    expect(row(page, "drifting")).to_have_count(0)
    assert drifting.get("/actions")[0]["note"] == "New impeller"
    act(page, "Acknowledge")
    expect(section(page, "In hand, or muted")).to_contain_text("failing")
    page.set_viewport_size({"width": 375, "height": 700})
    assert fits_the_screen(page)

    follow(page, "current high")
    expect(page.get_by_role("heading", name="Episode 1")).to_be_visible()
    press(page, "Assign")
    expect(page.get_by_label("Owner")).to_have_value(MARKUP)
    page.keyboard.press("Escape")
    act(page, "Assign", **{"Work order": "WO-17"})
    expect(page.get_by_text(f"Owner: {MARKUP} · Work order: WO-17")).to_be_visible()
    act(page, "Undo")
    expect(page.get_by_text(f"Owner: {MARKUP}", exact=True)).to_be_visible()
