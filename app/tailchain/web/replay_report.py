"""A replay's findings and charts as one HTML file that needs no network."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tailchain.detection.arrays import Ints
from tailchain.monitor.episodes import Episode
from tailchain.monitor.run import Figures, Run, measure
from tailchain.web.charts import Charts, Recording, blamed_first, draw
from tailchain.web.coverage import VERDICTS, Coverage, verdict
from tailchain.web.templating import render_report
from tailchain.web.thinning import drawable
from tailchain.web.trend_charts import TrendCharts, draw_trends
from tailchain.words.morning import morning_panel
from tailchain.words.panels import Panel

_MOST_ASSETS = 100  # that get a section; all are in the opening table
_ASSETS_IN_FULL = 3  # more than this share the same room
_FEWEST_POINTS = 100
_FEWEST_DAYS = 7  # for trends to be charted
_CLOSE_UP_SENSORS = 4  # or as many as are blamed
_CLOSE_UP_POINTS = 300
_CLOSE_UP_MARGIN = 40  # readings on each side, at least


class Replayed(NamedTuple):
    asset: str
    run: Run
    labels: Ints | None = None
    history_times: Sequence[Ints] = ()  # of each part of the history
    findings: Sequence[Panel] = ()  # such as the known failures
    advice: Sequence[Panel] = ()


@dataclass(frozen=True)
class Outcome:
    replayed: Replayed
    coverage: Coverage
    verdict: str
    episodes: list[Episode]  # worst first

    @staticmethod
    def of(replayed: Replayed) -> Outcome:
        run, coverage = replayed.run, Coverage.of(replayed.run)
        worst = sorted(run.episodes, key=lambda each: -each.peak_level)
        return Outcome(replayed, coverage, verdict(run, coverage), worst)

    @property
    def rank(self) -> tuple[int, float]:
        level = self.episodes[0].peak_level if self.episodes else 0
        return list(VERDICTS).index(self.verdict), -level


@dataclass(frozen=True)
class Room:
    """What one asset may take up, so that the file's size is bounded whatever the input's."""

    points: int
    sensors: int
    close_ups: int
    episodes: int

    @staticmethod
    def for_one_of(assets: int) -> Room:
        def share(full: int, least: int) -> int:
            return max(full * _ASSETS_IN_FULL // max(assets, _ASSETS_IN_FULL), least)

        return Room(share(1200, 200), share(24, 4), share(12, 0), share(200, 10))


@dataclass(frozen=True)
class Section:
    outcome: Outcome
    span: tuple[int, int]
    history_rows: int
    history_span: tuple[int, int] | None
    figures: Figures | None
    charts: Charts
    episodes: list[Episode]  # as many of the worst as there is room for
    close_ups: dict[int, Charts]  # by episode
    trends: TrendCharts


def render_replay_report(
    file_name: str, notes: Sequence[str], replays: Sequence[Replayed], overall: Sequence[Panel] = ()
) -> str:
    outcomes = sorted(map(Outcome.of, replays), key=lambda each: each.rank)
    room = Room.for_one_of(min(len(outcomes), _MOST_ASSETS))
    return render_report(
        "replay_report.html",
        title=f"Replay of {file_name}",
        notes=notes,
        tones=VERDICTS,
        overall=overall,
        morning=morning_panel(each.run.need(each.asset) for each in replays),
        outcomes=outcomes,
        sections=[_section(each, room) for each in outcomes[:_MOST_ASSETS]],
    )


def _section(outcome: Outcome, room: Room) -> Section:
    _, run, labels, history_times, *_ = outcome.replayed
    recording = Recording(run.readings, run.results.rows, run.episodes, run.model, labels)
    listed, order = outcome.episodes[: room.episodes], drawable(run.readings.times)
    times = run.readings.times[order]
    past = np.concatenate([times[:0], *history_times])
    sensors = _sensors_to_chart(outcome, listed, room.sensors)
    points = max(room.points * room.sensors // max(len(sensors), room.sensors), _FEWEST_POINTS)
    trends = run.trends()
    trended = trends.charted() if len(trends.days) >= _FEWEST_DAYS else []
    return Section(
        outcome,
        (int(times[0]), int(times[-1])),
        len(past),
        (int(past.min()), int(past.max())) if len(past) else None,
        None if labels is None else measure(run.results, labels),
        draw(recording, sensors, points, peak_of=listed[0] if listed else None),
        listed,
        {each.id: _close_up(recording, order, times, each) for each in listed[: room.close_ups]},
        draw_trends(trends, trended[: max(room.sensors // 4, 1)], run.episodes),
    )


def _sensors_to_chart(outcome: Outcome, episodes: Sequence[Episode], least: int) -> list[str]:
    """Every sensor that the section blames, then others while there is room."""
    run = outcome.replayed.run
    drifting = run.model.summary.drift_sensors if run.model and run.condition.drift else ()
    parts = [*(part for each in episodes for part in each.contributors), *drifting]
    named = [*(part.sensor for part in parts), *list(outcome.coverage.dead_sensors)[:least]]
    blamed = [name for name in dict.fromkeys(named) if name in run.readings.sensors]
    ordered = dict.fromkeys([*blamed, *blamed_first(run.readings.sensors, episodes)])
    return list(ordered)[: max(len(blamed), least)]


def _close_up(recording: Recording, order: Ints, times: Ints, episode: Episode) -> Charts:
    start = int(np.searchsorted(times, episode.start))
    quiet = episode.quiet_since
    end = len(times) if quiet is None else int(np.searchsorted(times, quiet, "right"))
    margin = max((end - start) // 2, _CLOSE_UP_MARGIN)
    sensors = blamed_first(recording.readings.sensors, [episode])
    sensors = sensors[: max(len(episode.contributors), _CLOSE_UP_SENSORS)]
    rows = order[max(start - margin, 0) : end + margin]
    return draw(recording, sensors, _CLOSE_UP_POINTS, rows, peak_of=episode)
