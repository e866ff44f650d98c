"""The replay report, and the charts that it shares with the page."""

import csv
import json
import re
from dataclasses import replace

import numpy as np
import plotly.graph_objects as go
import pytest
from playwright.sync_api import expect
from plotly.offline import get_plotlyjs
from scipy.stats import norm

from tailchain import Monitor
from tailchain.cli.sample_export import NO_DATA, pump_export
from tailchain.monitor.readings import SECOND, Readings
from tailchain.monitor.replay import Replay
from tailchain.monitor.results import RESULT, Contributor, Results
from tailchain.monitor.run import run_recording
from tailchain.monitor.settings import AssetSettings
from tailchain.web.charts import Recording, draw
from tailchain.web.diagnostics import fit_charts
from tailchain.web.replay_report import Replayed, render_replay_report
from tailchain.words.sentences import numbers
from tests.machine import SENSORS, START, table
from tests.service import tailchain
from tests.web.browsing import MARKUP, drawn, fits_the_screen, printed

FAULTY = np.vstack([table(1700), table(60, 1700, vibration=40), table(240, 1760)])


def readings_of(values, sensors=SENSORS):
    return Readings(sensors, (START + np.arange(len(values))) * SECOND, values)


@pytest.fixture(scope="module")
def run():
    return replayed(FAULTY)


def figures_in(html):
    return [json.loads(text) for text in re.findall(r'application/json">(.*?)</script>', html)]


def sensor_chart(readings):
    results = np.zeros(len(readings), RESULT)
    results["time"] = readings.times
    charts = draw(Recording(readings, results, [], None), readings.sensors, 100)
    return charts.caption, charts.sensors[0].figure["data"]


def test_the_report_opens_from_disk_with_its_charts_and_markup_stays_text(page, tmp_path):
    source, report = tmp_path / "<b>pump.csv", tmp_path / "report.html"
    with source.open("w", newline="") as file:
        header = ["time", *SENSORS[:3], MARKUP, "fault"]
        body = (
            [START + at, *row, int(1700 <= at < 1760)] for at, row in enumerate(FAULTY.tolist())
        )
        csv.writer(file).writerows([header, *body])
    done = tailchain("replay", source, "--train-rows", 1500, "--label", "fault", "--report", report)
    assert done.returncode == 0, done.stderr

    page.set_viewport_size({"width": 340, "height": 700})
    page.goto(report.as_uri())
    expect(page.locator("h1")).to_have_text("Replay of <b>pump.csv")
    expect(page.locator(".episode")).to_contain_text(f"{MARKUP} was high")
    expect(page.locator("main")).to_contain_text("1 of 1")
    expect(page.locator("main")).to_contain_text("1,500 readings taken as healthy, from 2027-01-15")
    traces = drawn(page, "Distance from healthy").evaluate("plot => plot.data")
    assert traces[0]["x"][0] == "2027-01-15T08:25:00.000"  # in UTC, as the command prints it
    assert traces[-1]["name"] == "labelled"
    drawn(page, MARKUP)
    page.get_by_text("Close-up").scroll_into_view_if_needed()
    expect(page.locator(".episode path.js-line").first).to_be_attached()
    expect(page.locator("main :is(img, b)")).to_have_count(0)
    assert fits_the_screen(page)


def replayed(values, **settings):
    replay, readings = Replay(AssetSettings(**settings)), readings_of(values)
    replay.load_history(readings[:1500])
    return run_recording(replay, readings[1500:])


def test_the_worst_episode_leads_and_every_chart_and_episode_is_printed(page, tmp_path):
    faults = [{"flow": 20}, {"pressure": 20}, {"current": 20}, {"vibration": 90}]
    spells = [
        (1500, {}),
        *(spell for each in faults for spell in [(30, each), (200, {})]),
        (3800, {}),
    ]
    starts = np.cumsum([0, *(count for count, _ in spells)])
    parts = [table(n, at, **shift) for (n, shift), at in zip(spells, starts, strict=False)]
    run = replayed(np.vstack(parts))
    html = render_replay_report("file", (), [Replayed("", run)])
    (tmp_path / "report.html").write_text(html, "utf-8")
    page.goto((tmp_path / "report.html").as_uri())
    text = printed(page)
    assert re.findall(r"^Episode (\d)", text, re.M)[0] == "4"
    assert len(re.findall(r"^Episode \d", text, re.M)) == len(run.episodes) == 4
    assert "resting since" in " ".join(text.split())
    # Each time axis writes its date once.
    assert text.count("Jan 15") == len(figures_in(html)) == 5 * (2 + len(SENSORS))
    assert page.locator("details[open]").count() == 1

    expect(page.locator(".asset .card").first).to_contain_text("The worst was episode 4")
    page.set_viewport_size({"width": 340, "height": 700})
    labels = drawn(page, "Distance from healthy").locator(".annotation")
    expect(labels).to_have_text(["#4", "#1"])  # the two between would overprint them


@pytest.mark.parametrize(
    ("rows", "column", "value", "settings", "verdict"),
    [
        (slice(0), 0, 0, {}, "Normal"),
        (slice(1600, None), 0, 0, {"running_when": "flow > 1"}, "Stopped"),
        (slice(1600, None), 0, 50, {"context": ["flow"]}, "Unfamiliar"),
        (slice(1600, None), 1, np.nan, {}, "Sensor fault"),
        (slice(1600, 2000), 1, np.nan, {}, "Sensor fault"),
        (slice(1600, 2000), 1, 10, {}, "Sensor fault"),
    ],
)
def test_normal_is_said_only_of_an_asset_that_could_be_judged(
    rows, column, value, settings, verdict
):
    values = table(2500)
    values[rows, column] = value
    quiet = replace(replayed(values, **settings), episodes=[])
    html = render_replay_report("file", (), [Replayed("", quiet)])
    assert re.findall(r'class="badge \w+">(.*?)<', html) == [verdict]


def test_every_blamed_sensor_is_charted_however_little_room_there_is(run):
    names = tuple(f"probe {number}" for number in range(12))
    readings = replace(run.readings, sensors=names, values=np.tile(run.readings.values, 3))
    episodes = [
        replace(run.episodes[0], id=at, contributors=(Contributor(name, 1, 20, 10),))
        for at, name in enumerate(names[3:], 1)
    ]
    wide = replace(run, readings=readings, episodes=episodes, model=None)
    others = [Replayed(f"unit {number}", replace(run, episodes=[])) for number in range(20)]
    html = render_replay_report("file", (), [Replayed("wide", wide), *others])
    first = html.split("<h3>Episodes")[0]
    assert re.findall(r"<figcaption><strong>(probe \d+)", first) == list(names[3:])


def test_every_figure_is_valid_plotly(run):
    figures = figures_in(
        render_replay_report("file", (), [Replayed("", run, run.results.rows["alarm"])])
    )
    assert len(figures) >= 2 + len(SENSORS)
    for figure in figures:
        go.Figure(figure)  # raises on a name or value that plotly does not know


def test_a_million_readings_make_a_small_report_that_keeps_every_spike(run):
    readings = readings_of(table(1_000_000))
    rows = np.resize(run.results.rows[:150], len(readings))
    rows["time"] = readings.times
    spikes = np.arange(1234, len(readings), 50_021)
    readings.values[spikes, 0] = np.resize([95.0, -95.0], len(spikes))
    rows["distance"][spikes] = 500
    episodes = [
        replace(
            run.episodes[0], id=number, start=time, end=time + SECOND, quiet_since=time + SECOND
        )
        for number, time in enumerate(readings.times[::200].tolist(), 1)
    ]
    results = Results(rows, run.results.contributions[:0], SENSORS)
    long = replace(run, readings=readings, results=results, episodes=episodes)

    html = render_replay_report("file", (), [Replayed("", long)])
    assert len(html) < 7 * 2**20  # of which plotly is 4.5
    lines = [figure["data"][0] for figure in figures_in(html)[: 2 + len(SENSORS)]]
    far = [[x for x, y in zip(each["x"], each["y"], strict=True) if abs(y) > 90] for each in lines]
    assert far.count((readings.times[spikes] // 1000).tolist()) == 2  # the distance, and flow


def test_many_assets_share_a_bounded_report(run):
    html = render_replay_report("file", (), [Replayed(f"unit {n}", run) for n in range(150)])
    assert "unit 149" in html
    assert len(html) < 12 * 2**20


def test_a_file_too_short_to_score_still_gets_its_sensors_charted():
    short = run_recording(Replay(AssetSettings()), readings_of(table(1)))
    html = render_replay_report("file", (), [Replayed("", short)])
    assert "Too few readings" in html
    assert len(figures_in(html)) == len(SENSORS)


def test_a_log_axis_is_labelled_in_full(page):
    def quantiles(chances):
        return np.exp(norm.isf(chances) * 0.7)

    qq = fit_charts(quantiles(np.linspace(0.001, 0.999, 500)), "log_normal", quantiles)[1]
    page.set_content('<div id="plot"></div>')
    page.add_script_tag(content=get_plotlyjs())
    page.evaluate("figure => Plotly.newPlot('plot', figure)", qq.figure)
    assert page.locator(".ytick").all_text_contents()[-5:] == ["0.5", "1", "2", "5", "10"]


def test_a_line_breaks_at_a_gap_and_a_lone_reading_gets_a_dot():
    values = np.ones((3000, 1))
    values[1000:1500] = values[1501:2000] = np.nan
    _, (line, dots) = sensor_chart(readings_of(values, ("a",)))
    assert line["y"].count(None) == 2
    assert dots["x"] == [(START + 1500) * 1000]


def test_a_wild_timestamp_does_not_squash_the_chart():
    readings = readings_of(np.ones((500, 1)), ("a",))
    readings.times[[100, 200]] = 0, 2 * START * SECOND
    caption, (line,) = sensor_chart(readings)
    assert (line["x"][0], line["x"][-1]) == (START * 1000, (START + 499) * 1000)
    assert "Left out: 2 readings" in caption


def test_a_small_signal_on_a_large_offset_survives_rounding():
    values = 1e9 + np.array([[0.01], [0.02], [0.04]])
    assert sensor_chart(readings_of(values, ("a",)))[1][0]["y"] == values.ravel().tolist()
    assert numbers(1e9 + 0.5, 1e9) == ["1,000,000,000.50", "1,000,000,000.00"]
    assert numbers(1.0001e-6, 1.0002e-6) == ["1.0001e-06", "1.0002e-06"]


def test_a_counter_is_charted_by_its_rate_and_a_no_data_code_is_left_out():
    export = pump_export()
    monitor = Monitor(running_when="speed_rpm > 200", frozen=True).fit(export[:2000])
    monitor.run(export[2000:3000])
    meter, pressure = monitor.plot(["energy_kwh", "pressure_bar"]).select_traces(
        {"name": "Measured", "mode": "lines"}
    )
    rates = export["energy_kwh"][2000:3000].diff() * 6
    assert max(filter(None, meter.y)) == pytest.approx(rates.max(), rel=1e-3)
    assert export["pressure_bar"][2000:3000].min() == NO_DATA
    assert min(filter(None, pressure.y)) > 0
