"""The rest of the page: a first visit, the actions, the settings, and how it all behaves."""

import re
from datetime import datetime
from urllib.parse import quote
from zoneinfo import ZoneInfo

import httpx
from playwright.sync_api import expect

from tailchain.store.redis import keys
from tests.machine import SENSORS, START, Machine, rows
from tests.service import running_service
from tests.web.browsing import (
    MARKUP,
    act,
    commissioned,
    drawn,
    fits_the_screen,
    follow,
    press,
    section,
)


def test_a_first_visit_takes_a_history_file_and_says_when_the_service_is_gone(page, tmp_path):
    lines = [",".join(["time", *SENSORS, "batch no"])]
    for row in rows(600):
        lines.append(",".join(map(str, [row["timestamp"], *row["values"].values(), 7])))
    (tmp_path / "history.csv").write_text("\n".join(lines))
    with running_service(tmp_path / "service") as service:
        page.goto(service.url)
        expect(page.locator("pre")).to_contain_text(f"curl {service.url}/v1/assets/pump-1/readings")
        service.http.post("/write", content="not line protocol")
        expect(section(page, "Rejected input")).to_contain_text("1 rejection")

        page.get_by_label("Asset name").fill("first")
        page.get_by_label("History file").set_input_files(tmp_path / "history.csv")
        page.get_by_label("File options").fill("--time-column absent")
        press(page, "Load history")
        expect(page.locator(".error:visible")).to_contain_text("absent")
        page.get_by_label("File options").fill('--ignore "batch no"')
        press(page, "Load history")
        expect(page.locator("h1 + .badge")).to_have_text("Normal")
        assert service.status("first")["sensors"] == list(SENSORS)
    expect(page.locator("#trouble")).to_contain_text("cannot be reached")


def test_markup_in_names_and_notes_stays_text_and_fits_a_narrow_screen(service, page):
    name, sensor = f"a/b %41 #?{MARKUP}", MARKUP + "x" * 80
    machine = Machine(service, quote(name, safe=""))

    def renamed(readings):
        for reading in readings:
            reading["values"][sensor] = reading["values"].pop("vibration")
        return readings

    machine.request("POST", "/history", json=renamed(machine.next_rows(1500)))
    service.http.patch(f"/v1/groups/{quote(MARKUP, safe='')}", json={})
    machine.request("PATCH", "/settings", json={"labels": {"site": MARKUP}, "group": MARKUP})
    service.wait_for_model(machine.name)
    machine.request("POST", "/readings", json=renamed(machine.next_rows(60, vibration=40)))

    def shows(text):
        expect(page.locator("main")).to_contain_text(text)
        expect(page.locator("main :is(img, b, script)")).to_have_count(0)
        assert fits_the_screen(page)

    page.set_viewport_size({"width": 340, "height": 700})
    page.goto(service.url)
    shows(f"{sensor} high")
    follow(page, name)
    drawn(page, sensor)
    shows(f"site: {MARKUP}")
    page.get_by_role("link", name="Episode 1").first.click()
    drawn(page, sensor)
    act(page, "Confirm as a fault", Note=MARKUP)
    shows(f"Note: {MARKUP}")
    shows(f"{sensor} was high")
    follow(page, name)
    follow(page, "Actions and log")
    shows(f"Confirmed episode 1 as a fault{MARKUP}")
    follow(page, "Settings")
    shows("False alarms per month")
    follow(page, "Episodes")
    shows(f"{name} #1")


def test_each_action_reaches_the_service_and_its_log(service, page):
    machine = commissioned(service, "operated")
    machine.run(30)
    page.goto(f"{service.url}/#/assets/operated/actions")
    act(page, "Mute", Hours="0.5", Note="Seal change")
    assert machine.get()["muted_until"]
    act(page, "End the mute")
    act(page, "Freeze learning")
    assert machine.get()["learning"] == "frozen"
    act(page, "Resume learning")
    act(page, "Exclude a time span", From="2090-05-01T05:30", To="2090-05-01T06:30")

    page.get_by_text("Try a reading").click()
    page.get_by_label("pressure").fill("99")
    press(page, "Score")
    expect(page.get_by_role("row").filter(has_text="pressure")).to_contain_text("99.0")
    assert machine.get()["readings_total"] == 30

    with page.expect_download() as saving:
        press(page, "Export")
    act(page, "Mark an overhaul", Hours="2")
    expect(page.locator("h1 + .badge")).to_have_text("Warming up")
    expect(section(page, "Action log").get_by_role("button")).to_have_count(1)
    act(page, "Undo")
    log = machine.get("/actions")[::-1]
    assert [entry["action"] for entry in log] == [
        *("mute", "mute", "freeze", "resume", "exclude", "overhaul", "undo")
    ]
    assert "2090-05-01 05:30 to 2090-05-01 06:30 UTC+05:30" in log[4]["summary"]
    expect(section(page, "Action log")).to_contain_text("Seal change")

    act(page, "Delete", name="operated")
    assert service.http.get(machine.path).status_code == 404
    follow(page, "Add an asset")
    page.get_by_text("Import an exported asset").click()
    page.get_by_label("New asset's name").fill("twin")
    page.get_by_label("Export file").set_input_files(saving.value.path())
    page.get_by_label("It comes from a sibling").check()
    press(page, "Import")
    expect(page.locator("h1")).to_have_text("twin")
    assert service.wait_for_model("twin")["readings_total"] == 0


def test_a_suggested_mode_is_accepted(service, page):
    machine = commissioned(service, "moded")
    for _ in range(6):
        machine.run(100, flow=25)
        service.wait_for_model("moded")
    page.goto(f"{service.url}/#/assets/moded")
    expect(section(page, "A possible new operating mode")).to_contain_text("flow")
    act(page, "Accept this mode")
    assert machine.get("/episodes")[0]["verdict"] == "normal"


def test_history_that_was_left_out_is_shown_and_can_be_learnt(service, page):
    machine = Machine(service, "suspect")
    history = machine.next_rows(700) + machine.next_rows(12, flow=60) + machine.next_rows(800)
    machine.request("POST", "/history", json=history)
    page.goto(f"{service.url}/#/assets/suspect")
    expect(section(page, "History that was left out")).to_contain_text("flow high")
    act(page, "Learn it after all")
    expect(section(page, "History that was left out")).to_have_count(0)
    assert machine.get("/actions")[0]["action"] == "include"


def test_settings_are_changed_inherited_and_refused_with_a_reason(service, page):
    machine = Machine(service, "set-1")
    machine.run(1)
    page.goto(f"{service.url}/#/groups")
    act(page, "New group", Name="sets")
    page.get_by_label("Assets").fill("set-*")
    page.get_by_label("Shadow").select_option("yes")
    press(page, "Save settings")
    expect(page.locator("#toast")).to_have_text("Saved the settings.")

    page.goto(f"{service.url}/#/assets/set-1/settings")
    expect(page.get_by_text("group: sets")).to_be_visible()
    page.get_by_label("Running when").fill("fast")
    page.get_by_label("Labels").fill("site = north")
    page.get_by_label("Context").fill("flow\ncurrent")
    press(page, "Save settings")
    expect(page.locator(".error")).to_contain_text("a comparison and a number")
    page.get_by_label("Running when").fill("")
    press(page, "Save settings")
    expect(page.get_by_label("Context")).to_have_text("flow\ncurrent")
    own = {"labels": {"site": "north"}, "context": ["flow", "current"]}
    assert machine.get("/settings")["own"] == own

    page.get_by_label("Labels").fill("")
    press(page, "Save settings")
    expect(page.get_by_text("site: north")).to_have_count(0)
    page.goto(f"{service.url}/#/groups/sets")
    expect(page.locator("h1")).to_have_text("Group sets")
    act(page, "Delete")
    assert not machine.get()["shadow"]


def test_the_charts_zoom_together_in_local_time(service, page):
    machine = commissioned(service, "modelled")
    first = machine.run(100)[0]["timestamp"]
    page.goto(f"{service.url}/#/assets/modelled")
    distance, p_value = drawn(page, "Distance from healthy"), drawn(page, "p-value")
    local = datetime.fromisoformat(first).astimezone(ZoneInfo("Asia/Kolkata"))
    assert distance.evaluate("plot => plot.data[0].x[0]").startswith(f"{local:%Y-%m-%dT%H:%M:%S}")

    span = "plot => plot.layout.xaxis.range"
    whole, box = p_value.evaluate(span), distance.bounding_box()
    page.mouse.move(box["x"] + 150, box["y"] + 80)
    page.mouse.down()
    page.mouse.move(box["x"] + 300, box["y"] + 80, steps=3)
    page.mouse.up()
    page.wait_for_function(
        f"([plot, whole]) => ({span})(plot)[0] != whole[0]", arg=[p_value.element_handle(), whole]
    )
    assert p_value.evaluate(span) == distance.evaluate(span)
    distance.dblclick()
    page.wait_for_function(
        f"([plot, whole]) => ({span})(plot)[0] == whole[0]", arg=[p_value.element_handle(), whole]
    )


def test_a_large_fleet_is_worst_first_searchable_and_usable_by_keyboard(service, page):
    lines = (f"bulk,asset=unit-{number:03} a=1,b=2" for number in range(250))
    service.http.post("/write", content="\n".join(lines)).raise_for_status()
    machine = commissioned(service, "unit-worst")
    machine.run(60, vibration=40)
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(service.url)
    listed = page.locator("tbody").first.locator("tr")
    page.get_by_label("Search assets").fill("unit-")
    expect(listed).to_have_count(100)
    expect(listed.first).to_contain_text(re.compile("unit-worst(Critical|Warning)"))
    expect(listed.last.get_by_role("progressbar")).to_be_visible()
    page.get_by_label("Search assets").fill("unit-24")
    expect(listed).to_have_count(10)
    assert not any("plotly" in url for url in asked)

    def tab_to(text):
        for _ in range(30):
            page.keyboard.press("Tab")
            if page.evaluate("document.activeElement.textContent") == text:
                return
        raise AssertionError(f"Tab never reached {text!r}")

    page.get_by_label("Search assets").fill("unit-")
    tab_to("unit-worst")
    commissioned(service, "unit-also").run(60, vibration=400)  # takes the row that has the focus
    expect(listed.first).to_contain_text("unit-also")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("unit-worst")
    tab_to("Acknowledge")
    page.keyboard.press("Enter")
    page.keyboard.type("On my way\n")
    expect(page.locator("#toast")).to_have_text("Acknowledged episode 1.")
    assert machine.get()["episode"]["note"] == "On my way"


def test_many_sensors_come_a_page_at_a_time_and_can_be_searched(service, page):
    values = {f"probe {number:02}": number for number in range(20)}
    readings = [{"timestamp": START + at, "values": values} for at in range(5)]
    Machine(service, "wide").request("POST", "/readings", json=readings)
    page.goto(f"{service.url}/#/assets/wide")
    names = page.locator(".sensors figcaption strong")
    expect(names).to_have_text(list(values)[:8])
    press(page, "Previous")
    expect(names).to_have_text(list(values)[16:])
    page.get_by_label("Find a sensor").fill("Probe 13")
    expect(names).to_have_text(["probe 13"])
    page.wait_for_function("() => document.querySelector('.plot').data?.[0].y[0] === 13")
    page.wait_for_function("() => document.querySelector('.main-svg').clientWidth > 1000")


def test_a_damaged_asset_is_listed_and_can_be_deleted(service, page):
    machine = Machine(service, "broken")
    machine.run(1)
    with service.redis() as redis:
        redis.hset(keys.of("broken").record, "current", b"\xc1")
    page.goto(service.url)
    expect(page.get_by_role("row").filter(has_text="broken")).to_contain_text("Damaged")
    follow(page, "broken")
    act(page, "Delete", name="broken")
    assert service.http.get(machine.path).status_code == 404


def test_a_link_to_nothing_says_so(service, page):
    for link, reason in ("assets/absent", "absent"), ("assets/%E0", "damaged"), ("x", "no such"):
        page.goto(f"{service.url}/#/{link}")
        expect(page.locator("main")).to_contain_text(re.compile(f"Not found.*{reason}"))


def test_only_the_pages_files_are_public(guarded):
    with httpx.Client(base_url=guarded.url) as http:
        policy = http.get("/").raise_for_status().headers["content-security-policy"]
        assert "default-src 'none'" in policy
        assert "unsafe" not in policy
        again = {"if-none-match": http.get("/static/plotly.min.js").headers["etag"]}
        assert http.get("/static/plotly.min.js", headers=again).status_code == 304
        for name in "absent.js", "..%2Froutes.py", "%00":
            assert http.get(f"/static/{name}").status_code == 404
        for rest in "charts", "episodes/1/charts", "diagnostics":
            assert http.get(f"/page/assets/x/{rest}").status_code == 401
            assert guarded.http.get(f"/page/assets/x/{rest}").status_code == 404
