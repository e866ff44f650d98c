"""How quick the page and the replay report are, and what the page costs ingestion."""

import shutil
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import psutil
from playwright.sync_api import sync_playwright

from tailchain.monitor.readings import SECOND, Readings
from tailchain.monitor.replay import Replay
from tailchain.monitor.run import run_recording
from tailchain.monitor.settings import AssetSettings
from tailchain.web.replay_report import Replayed, render_replay_report
from tests.machine import Machine, rows
from tests.service import eventually, running_service
from tests.web.browsing import QUIET, drawn

ASSETS = 2000
REPORT_SHAPE = 1_000_000, 16


def seconds(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def reading_delays(machine, work):
    """The median and longest reply to single readings that are posted while `work` runs."""
    busy, delays = threading.Thread(target=work), []
    readings = iter(machine.next_rows(20_000))
    busy.start()
    while busy.is_alive():
        delays.append(seconds(lambda: machine.request("POST", "/readings", json=next(readings))))
        time.sleep(0.01)
    return f"median {np.median(delays) * 1000:.0f} ms, longest {max(delays) * 1000:.0f} ms"


def measure_page(page, folder):
    with running_service(folder) as service:
        for number in range(ASSETS - 1):
            Machine(service, f"unit-{number}").request(
                "POST", "/history?advise=false", json=rows(100)
            )
        machine = Machine(service, "watched").commission(3000)
        machine.run(1500)
        eventually(lambda: not service.status(f"unit-{ASSETS - 2}")["fit_due"], 900)
        service.wait_for_model("watched")

        def fleet():
            page.goto(service.url)
            page.locator("tbody tr").first.wait_for()

        def morning():
            page.goto("about:blank")
            page.goto(f"{service.url}/#/morning")
            page.locator("tbody tr").first.wait_for()

        def asset():
            page.goto(f"{service.url}/#/assets/watched")
            drawn(page, "Distance from healthy")

        def asking(rest, times):
            return lambda: [service.http.get(rest).raise_for_status() for _ in range(times)]

        yield f"Opening the fleet, {ASSETS:,} assets with models", f"{seconds(fleet):.2f} s"
        for number in range(ASSETS - 1):
            Machine(service, f"unit-{number}").request(
                "POST", "/readings", json=rows(3, 100, flow=50)
            )
        api = psutil.Process(service.pids("API")[0])
        listed = len(service.http.get("/v1/morning").json()["needs"])
        cpu = -sum(api.cpu_times()[:2])
        reply = np.median([seconds(asking("/v1/morning", 1)) for _ in range(5)])
        cpu = (cpu + sum(api.cpu_times()[:2])) / 5
        yield (
            f"The morning's list, with {listed:,} of them on it",
            f"{reply:.2f} s, {cpu:.2f} s of CPU",
        )
        yield "Opening that list", f"{seconds(morning):.2f} s"
        yield "Opening an asset, to its first chart", f"{seconds(asset):.2f} s"
        page.goto("about:blank")
        for name, work in {
            "no page is open": lambda: time.sleep(3),
            "the fleet is listed without pause": asking("/v1/assets", 5),
            "charts are made without pause": asking("/page/assets/watched/charts", 20),
            "diagnostics are worked out": asking("/page/assets/watched/diagnostics", 1),
        }.items():
            yield f"A reading's reply while {name}", reading_delays(machine, work)


def measure_report(page, folder):
    count, width = REPORT_SHAPE
    random = np.random.default_rng(1)
    values = random.normal(size=(count + 3000, 1)) + 0.2 * random.normal(size=(count + 3000, width))
    for start in range(20_000, count, 50_000):
        values[start : start + 100, random.integers(width)] += 5
    names = tuple(f"sensor {number}" for number in range(width))
    readings = Readings(names, np.arange(len(values)) * SECOND, values)
    replay, path = Replay(AssetSettings(frozen=True)), folder / "report.html"
    replay.load_history(readings[:3000])
    runs = [Replayed("", run_recording(replay, readings[3000:]))]
    writing = seconds(lambda: path.write_text(render_replay_report("file", (), runs), "utf-8"))
    opening = seconds(lambda: (page.goto(path.as_uri()), drawn(page, "Distance from healthy")))
    yield (
        f"The report of {count:,} readings × {width} sensors",
        f"{path.stat().st_size / 1e6:.1f} MB, written in {writing:.1f} s, opens in {opening:.1f} s",
    )


def main():
    print("| Work | Measured |\n| --- | --- |")
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        page = browser.new_page()
        for measure in measure_page, measure_report:
            for work, measured in measure(page, Path(folder)):
                print(f"| {work} | {measured} |", flush=True)


if __name__ == "__main__":
    main()
