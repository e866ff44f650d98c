"""The demo's tower fans: their trends, dates and comparison, in the API, metrics and page."""

import re
import time

import pytest
from playwright.sync_api import expect

from tailchain.cli import simulated_wear
from tailchain.cli.client import Client
from tailchain.cli.simulated_wear import FANS, GROUP, HOUR, WEARING, TowerFans
from tests.service import eventually
from tests.web.browsing import drawn, fits_the_screen, follow, press, section


@pytest.fixture(scope="module")
def now(service):
    """Their months are sent, all but the last six hours. Being frozen saves the refits."""
    now = int(time.time()) // HOUR * HOUR
    with Client(service.url) as client:
        fans = TowerFans(client, now)
        for fan in FANS:
            service.wait_for_model(fan)
        client.request("PATCH", f"/v1/groups/{GROUP}", json={"frozen": True})
        for _ in range(10):
            fans.catch_up(now - 6 * HOUR)
        for fan in FANS:
            client.get(client.asset_path(fan, "outlook"))
    eventually(lambda: (service.status(WEARING)["trend"] or {}).get("near_limit"))
    eventually(lambda: len({service.status(fan)["trend"]["day"] for fan in FANS}) == 1)
    return now


def test_the_api_and_the_metrics_tell_of_the_wear(service, now):
    path = f"/v1/assets/{WEARING}/trends"
    rows = service.http.get(path, params={"sensor": "vibration_mms"}).json()
    assert len(rows) >= 210
    assert rows[-2]["actual"] - rows[-2]["expected"] == pytest.approx(1.02, abs=0.12)
    lines = service.http.get(f"{path}.csv").text.splitlines()
    assert lines[0].startswith("asset,sensor,day,actual,expected")
    assert len(lines) == 1 + 3 * len(rows)
    for missing in (f"{path}?sensor=no", "/v1/assets/no/trends", "/v1/groups/no/comparison"):
        assert service.http.get(missing).status_code == 404

    trend = service.status(WEARING)["trend"]
    assert (trend["sensor"], trend["worsening"]) == ("vibration_mms", True)
    metrics = service.metrics(asset=WEARING, sensor="vibration_mms")
    assert metrics["tailchain_deviation"] == trend["deviation"]
    earliest = service.metrics(estimate="earliest")["tailchain_days_to_limit"]
    assert earliest == trend["days_to_limit"]["earliest"]
    assert "tailchain_common_cause" not in service.metrics()


def test_from_the_group_to_the_odd_machine_and_its_limit(service, now, page):
    page.set_viewport_size({"width": 375, "height": 700})
    page.goto(f"{service.url}/#/groups/{GROUP}")
    rows = section(page, "Like machines").locator("tbody tr")
    expect(rows).to_contain_text(["Differs", "Alike", "Alike"])
    assert fits_the_screen(page)
    follow(page, WEARING)
    card = section(page, "vibration_mms")
    expect(card).to_contain_text(
        re.compile(r"Near its limit.*its limit of 4\.5 in \d+ to \d+ days")
    )
    expect(section(page, "current_a")).to_contain_text("As expected")
    expect(page.locator(".key")).to_contain_text("When it may reach its limit")
    drawn(page, "Daily mean")
    drawn(page, "Actual less expected")
    assert fits_the_screen(page)
    with page.expect_download() as download:
        press(page, "Download CSV")
    assert download.value.path().read_text().startswith("asset,sensor,day")

    follow(page, "Fleet")
    expect(page.get_by_role("row", name=WEARING)).to_contain_text("Near a limit")
    follow(page, WEARING)
    expect(section(page, "Near a limit")).to_contain_text("vibration_mms reaches its limit of 4.5")
    follow(page, "See its trend")

    follow(page, "settings")
    page.get_by_label("Limits").fill("vibration_mms = 3.2")
    press(page, "Save settings")
    expect(page.get_by_role("status")).to_contain_text("Saved")
    follow(page, "Trends")
    expect(card).to_contain_text("It has reached its limit of 3.2.")


def test_a_shift_in_all_is_called_common_and_an_overhaul_is_marked(service, now, page):
    for fan in FANS:
        hours = simulated_wear.readings(fan, range(now - 5 * HOUR, now + 1, HOUR), now)
        for each in hours:
            each["values"]["current_a"] += 8
        service.http.post(f"/v1/assets/{fan}/readings", json=hours).raise_for_status()
    page.goto(f"{service.url}/#/groups/{GROUP}")
    expect(section(page, "Like machines")).to_contain_text(re.compile("current_a is up on . of 3"))
    episode = str(service.status(FANS[0])["episode"]["id"])
    assert service.metrics(asset=FANS[0], episode=episode)["tailchain_common_cause"] >= 2

    for action in ("resume", "overhaul"):
        service.http.post(f"/v1/assets/{WEARING}/actions", json={"action": action})
    follow(page, WEARING)
    expect(page.locator(".key")).to_contain_text(re.compile("Overhaul.*Action"))
    expect(section(page, "vibration_mms")).to_contain_text("No recent days")
