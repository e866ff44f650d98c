"""A replay's findings and charts as one HTML file that needs no network."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files

import numpy as np
from plotly.offline import get_plotlyjs

from tailchain.detection.arrays import Ints
from tailchain.monitor.episodes import Episode
from tailchain.monitor.readings import SECOND, to_datetime
from tailchain.monitor.run import Figures, Run, measure
from tailchain.web import sentences
from tailchain.web.charts import Charts, Recording, blamed_first, draw
from tailchain.web.policy import policy, source_of
from tailchain.web.templating import report_templates
from tailchain.web.thinning import drawable

_MOST_ASSETS = 100  # that get a section; all are in the opening table
_ASSETS_IN_FULL = 3  # more than this share the same room
_CLOSE_UP_SENSORS = 4
_CLOSE_UP_POINTS = 300
_CLOSE_UP_MARGIN = 40  # readings on each side, at least


@dataclass(frozen=True)
class Room:
    """What one asset may take up, so that the file's size is bounded whatever the input's."""

    points: int
    sensors: int
    close_ups: int
    episodes: int

    @staticmethod
    def for_one_of(assets: int) -> "Room":
        def share(full: int, least: int) -> int:
            return max(full * _ASSETS_IN_FULL // max(assets, _ASSETS_IN_FULL), least)

        return Room(share(1200, 200), share(24, 4), share(12, 0), share(200, 10))


@dataclass(frozen=True)
class Section:
    asset: str
    run: Run
    span: tuple[int, int]
    figures: Figures | None
    charts: Charts
    episodes: list[Episode]  # the worst, in time order
    close_ups: dict[int, Charts]  # by episode


def render_replay_report(
    file_name: str, notes: Sequence[str], runs: Sequence[tuple[str, Run, Ints | None]]
) -> str:
    ranked = sorted(runs, key=lambda each: _severity(each[1]), reverse=True)
    room = Room.for_one_of(min(len(runs), _MOST_ASSETS))
    templates = report_templates()
    templates.filters |= {
        "clock": lambda time: to_datetime(time).strftime("%Y-%m-%d %H:%M:%S"),
        "duration": lambda span: sentences.duration(span / SECOND),
        "percent": lambda share: "–" if share is None else f"{share:.1%}",
        "thousands": "{:,}".format,
        "counted": sentences.count,
        "differences": sentences.differences,
        "what_is_wrong": sentences.what_is_wrong,
    }
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    style = _text("static/base.css", "static/charts.css", "templates/replay_report.css")
    plotly, script = get_plotlyjs(), _text("static/plot.js", "templates/replay_report.js")
    return templates.get_template("replay_report.html").render(
        title=file_name,
        notes=notes,
        runs=ranked,
        sections=[_section(*each, room) for each in ranked[:_MOST_ASSETS]],
        policy=policy(f"{source_of(plotly)} {source_of(script)}", source_of(style)),
        logo=_text("static/logo.svg"),
        style=style,
        plotly=plotly,
        script=script,
    )


def _text(*paths: str) -> str:
    return "\n".join(files("tailchain.web").joinpath(path).read_text("utf-8") for path in paths)


def _severity(run: Run) -> tuple[float, bool]:
    return max((each.peak_level for each in run.episodes), default=0), run.condition.drift


def _section(asset: str, run: Run, labels: Ints | None, room: Room) -> Section:
    recording = Recording(run.readings, run.results.rows, run.episodes, run.model, labels)
    worst = sorted(run.episodes, key=lambda each: -each.peak_level)
    order = drawable(run.readings.times)
    times = run.readings.times[order]
    drifting = run.model.summary.drift_sensors if run.model and run.condition.drift else ()
    sensors = list(dict.fromkeys([*(each.sensor for each in drifting), *run.readings.sensors]))
    return Section(
        asset,
        run,
        (int(times[0]), int(times[-1])),
        None if labels is None else measure(run.results, labels),
        draw(recording, blamed_first(sensors, worst)[: room.sensors], room.points),
        sorted(worst[: room.episodes], key=lambda each: each.start),
        {each.id: _close_up(recording, order, times, each) for each in worst[: room.close_ups]},
    )


def _close_up(recording: Recording, order: Ints, times: Ints, episode: Episode) -> Charts:
    start = int(np.searchsorted(times, episode.start))
    end = len(times) if episode.end is None else int(np.searchsorted(times, episode.end, "right"))
    margin = max((end - start) // 2, _CLOSE_UP_MARGIN)
    sensors = blamed_first(recording.readings.sensors, [episode])[:_CLOSE_UP_SENSORS]
    return draw(recording, sensors, _CLOSE_UP_POINTS, order[max(start - margin, 0) : end + margin])
