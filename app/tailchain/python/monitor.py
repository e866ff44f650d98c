"""`tailchain.Monitor`."""

import multiprocessing
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from datetime import datetime
from functools import cache
from html import escape
from pathlib import Path
from typing import Any, Self, cast

import numpy as np
import polars as pl
from pydantic import TypeAdapter, ValidationError
from threadpoolctl import ThreadpoolController
lazy import pandas as pd
lazy import plotly.graph_objects as go

from tailchain.advice.advice import Advice, advise, report_panels
from tailchain.detection.cores import second_core
from tailchain.detection.tuning import TUNING, Tuning
from tailchain.errors import BadInput
from tailchain.ingest.files import Needs, Table
from tailchain.ingest.files.history import healthy_rows, split_at_training_end
from tailchain.ingest.files.spans import parse_moment, with_assets_of
from tailchain.monitor import actions
from tailchain.monitor.episode_view import EpisodeView
from tailchain.monitor.learning.summary import ModelSummary
from tailchain.monitor.morning import Need
from tailchain.monitor.readings import Readings, to_datetime
from tailchain.monitor.replay import Replay
from tailchain.monitor.results import CONTRIBUTION, RESULT, Results
from tailchain.monitor.run import Run
from tailchain.monitor.settings import AssetSettings
from tailchain.monitor.state import LogEntry
from tailchain.monitor.trends.common import GroupComparison, Member
from tailchain.monitor.trends.report import TrendRow, Trends
from tailchain.monitor.trends.summary import SensorTrend
from tailchain.monitor.wording import listed
from tailchain.python.frames import (
    as_polars,
    in_python_terms,
    result_frame,
    same_kind,
    spans_in,
    table_of,
)
from tailchain.python.runs import Runs
from tailchain.settings.files import file_options
from tailchain.settings.layers import explain
lazy from tailchain.python.picture import picture
lazy from tailchain.web.replay_report import Replayed, render_replay_report

Time = datetime | str

_ACTION: TypeAdapter[actions.Action] = TypeAdapter(actions.Action)
_SPAN_OPTIONS = {"from_", "until", "train_until"}


class Monitor:
    """Watches one asset as the service would, in memory.

    >>> monitor = Monitor(context=["speed"]).fit(history)
    >>> results = monitor.run(readings)
    >>> monitor.episodes

    The keywords are an asset's settings. A frame is pandas or polars, with a column for each
    sensor, and the times in a column or in a `DatetimeIndex`.
    """

    def __init__(
        self,
        settings: AssetSettings | None = None,
        /,
        *,
        asset: str = "",
        tuning: Tuning = TUNING,
        **changes: Any,
    ) -> None:
        with _explained("setting"):
            given = settings.model_dump() if settings else {}
            self.settings = AssetSettings.model_validate(given | changes)
        self.asset = asset
        self.notes: tuple[str, ...] = ()
        """How the latest frame was read: which columns were used, and which left out."""
        self._options: dict[str, Any] = {}
        self._replay = Replay(self.settings, tuning)
        self._runs = Runs(self._replay)
        self._sensors: tuple[str, ...] = ()
        self._history: Sequence[Readings] = ()

    def fit(
        self,
        history: pl.DataFrame | pd.DataFrame,
        *,
        exclude: pl.DataFrame | pd.DataFrame | Path | str | None = None,
        **options: Any,
    ) -> Self:
        """Start afresh from healthy readings, less any labelled faulty and the spans in `exclude`.

        `options` say how to read the frame, such as `time_column="when"`, and `run` reuses them.
        """
        self.fit_readings(self._read_history(history, exclude, options))
        self._options = {name: options[name] for name in options.keys() - _SPAN_OPTIONS}
        return self

    def advise(
        self,
        history: pl.DataFrame | pd.DataFrame | None = None,
        *,
        exclude: pl.DataFrame | pd.DataFrame | Path | str | None = None,
        **options: Any,
    ) -> Advice:
        """How fit a frame is as history, and which settings suit it. By default, the one fitted.

        It takes what `fit` takes, and learns nothing.
        """
        if history is not None:
            return self.advise_readings(self._read_history(history, exclude, options))
        if not self._history:
            raise BadInput("give `advise` a history, or call `fit` first")
        return self.advise_readings(*self._history)

    def advise_readings(self, *history: Readings) -> Advice:
        """`advise`, for arrays."""
        for part in history:
            self._check_named_sensors(part)
        with _cores():
            return advise(history, self.settings, self.asset)

    def run[Frame: (pl.DataFrame, pd.DataFrame)](self, readings: Frame, **options: Any) -> Frame:
        """Score the next readings and learn from the healthy ones. Gives a result for each."""
        if len(frame := as_polars(readings)):
            table = self._read(frame, options)
            results, rows = self.run_readings(table.readings).results, table.lines
        else:
            results = Results(np.empty(0, RESULT), np.empty(0, CONTRIBUTION), ())
            rows = np.arange(0)
        return cast(Frame, same_kind(result_frame(results), rows, readings))

    def fit_readings(self, *history: Readings) -> None:
        """`fit`, for arrays. If it fails, the monitor is as it was."""
        replay = Replay(self.settings, self._replay.tuning)
        with _cores():
            for part in history:
                replay.load_history(part)
            replay.refit_if_due()
        if replay.model is None:
            raise BadInput("the history holds no reading of the machine while it runs")
        self._replay, self._runs = replay, Runs(replay)
        self._history = history
        self._sensors = tuple(dict.fromkeys(name for part in history for name in part.sensors))

    def run_readings(
        self, readings: Readings, progress: Callable[[int], None] = lambda done: None
    ) -> Run:
        """`run`, for arrays."""
        self._check_named_sensors(readings)
        if self._sensors and set(self._sensors).isdisjoint(readings.sensors):
            raise BadInput(
                f"the readings have no sensor in common with those learnt: {listed(self._sensors)}"
            )
        self._sensors = tuple(dict.fromkeys(self._sensors + readings.sensors))
        with _cores():
            return self._runs.add(readings, progress)

    @property
    def episodes(self) -> Sequence[EpisodeView]:
        """Every alarm episode so far, oldest first."""
        return [EpisodeView.of(self.asset, each) for each in self._replay.episodes]

    @property
    def log(self) -> Sequence[LogEntry]:
        """The latest actions, oldest first, each with the `id` that `undo` takes."""
        return self._replay.state.archive.log

    @property
    def need(self) -> Need | None:
        """Why it needs a person now, if it does. Sort several by `rank` for a morning's list."""
        with _cores():
            return self._replay.need(self.asset)

    @property
    def model(self) -> ModelSummary | None:
        """What the current model says of itself, such as its sensors and any drift."""
        return self._replay.summary

    @property
    def trends(self) -> Sequence[TrendRow]:
        """Each sensor's days, actual against expected. pandas and polars make a frame of it."""
        return self._trends().rows(self.asset)

    @property
    def outlook(self) -> Sequence[SensorTrend]:
        """Each sensor's present deviation and its days to a limit, the most pressing first."""
        return self._trends().outlook

    def compare(self, *siblings: Monitor) -> GroupComparison:
        """How this and some like machines differ, and what most of them have in common."""
        trends = {each.asset: (each._trends(), each._replay.episodes) for each in (self, *siblings)}
        if len(trends) <= len(siblings):
            raise BadInput("give each Monitor its own name, with `asset=`")
        judged = [each.asset for each in (self, *siblings) if each.model]
        members = [Member.of(name, trends[name][1], trends[name][0]) for name in judged]
        return GroupComparison.of({name: own.profile for name, (own, _) in trends.items()}, members)

    def acknowledge(self, episode: int, note: str = "") -> None:
        """Mark an episode as seen."""
        self._act("acknowledge", note, episode=episode)

    def confirm(self, episode: int, note: str = "") -> None:
        """Confirm an episode as a fault. Its readings are never learnt."""
        self._act("confirm", note, episode=episode)

    def accept(self, episode: int, note: str = "") -> None:
        """Accept an episode as normal: it closes, and that behaviour no longer alarms."""
        self._act("accept", note, episode=episode)

    def accept_mode(self, mode: int, note: str = "") -> None:
        """Accept one of `model.suggested_modes`, and the episodes it was seen in."""
        self._act("accept_mode", note, mode=mode)

    def accept_drift(self, note: str = "") -> None:
        """Accept the drift as normal: it is measured from here on."""
        self._act("accept_drift", note)

    def assign(self, episode: int, note: str = "", **assignment: str) -> None:
        """Give an episode an `owner`, a `work_order` or a `failure_code`."""
        self._act("assign", note, episode=episode, **assignment)

    def exclude(self, start: Time, end: Time, note: str = "") -> None:
        """Keep a span of time out of what is learnt."""
        self._act("exclude", note, start=self._moment(start), end=self._moment(end))

    def include(self, start: Time, end: Time, note: str = "") -> None:
        """Learn a span of history that was left out as one of `model.suspect_spans`."""
        self._act("include", note, start=self._moment(start), end=self._moment(end))

    def freeze(self, note: str = "") -> None:
        """Stop all learning."""
        self._act("freeze", note)

    def resume(self, note: str = "") -> None:
        """Learn again after `freeze`."""
        self._act("resume", note)

    def overhaul(self, run_in_seconds: float | None = None, note: str = "") -> None:
        """Close episodes, wait out the run-in (an hour by default) and learn the machine anew."""
        details = {} if run_in_seconds is None else {"run_in_seconds": run_in_seconds}
        self._act("overhaul", note, **details)

    def undo(self, note: str = "", *, entry: int | None = None) -> None:
        """Undo the `entry` of `log` with that id, or else the last change to what is learnt."""
        self._act("undo", note, entry=entry)

    def plot(self, sensors: Sequence[str] | None = None) -> go.Figure:
        """Chart the scores and episodes, and some sensors: by default, the responsible ones."""
        return picture(self._whole_run(), [sensors] if isinstance(sensors, str) else sensors)

    def report(self) -> str:
        """The HTML page that `tailchain replay --report` writes."""
        run, times = self._whole_run(), [part.times for part in self._history]
        advice = report_panels(self._history, run.readings, self.settings, self.asset)
        whole = Replayed(self.asset, run, history_times=times, advice=advice)
        return render_replay_report(self.asset or "a frame", self.notes, [whole])

    def _repr_html_(self) -> str | None:
        if self._runs.latest_time is None:
            return None
        # The frame keeps the report's styles and scripts apart from the notebook's.
        frame = 'sandbox="allow-scripts" title="Tailchain" style="width:100%;height:48em;border:0"'
        return f'<iframe {frame} srcdoc="{escape(self.report())}"></iframe>'

    def __repr__(self) -> str:
        model = f"model {self.model.version}" if self.model else "no model yet"
        return f"<Monitor: {model}, {len(self._sensors)} sensors, {len(self.episodes)} episodes>"

    def _read_history(
        self,
        history: object,
        exclude: pl.DataFrame | pd.DataFrame | Path | str | None,
        options: dict[str, Any],
    ) -> Readings:
        with _in_python_terms():
            parsed = file_options(options)
            table = table_of(history, parsed, Needs())
            table = table[split_at_training_end(table, parsed)[0]]
            in_zone = parsed.in_zone(table.timezone)
            spans = [] if exclude is None else spans_in(exclude, in_zone)
            spans, strangers = with_assets_of(spans, [self.asset], None)
            rows, kept_out = healthy_rows(table, spans)
        self.notes = tuple(map(in_python_terms, (*table.notes, *strangers, *kept_out)))
        self._check_named_sensors(table.readings)
        return table.readings[rows]

    def _read(self, frame: object, given: dict[str, Any]) -> Table:
        if "train_until" in given:
            raise BadInput("`train_until` is an option of `fit`")
        options = file_options(self._options | given)
        # A few rows can make a known sensor look empty, or like a label.
        options = replace(options, keep=(*options.keep, *self._sensors))
        with _in_python_terms():
            table = table_of(frame, options, Needs(label=False))
        self.notes = tuple(map(in_python_terms, table.notes))
        return table

    def _check_named_sensors(self, readings: Readings) -> None:
        rule = self.settings.running_rule
        named = {*self.settings.context, *(rule.sensors if rule else ())}
        if unknown := named - set(readings.sensors):
            raise BadInput(
                f"the settings name {min(unknown)!r}, but there is no such sensor among "
                f"{listed(readings.sensors)}"
            )

    def _moment(self, time: Time) -> datetime:
        with _in_python_terms():
            return to_datetime(parse_moment(str(time), "--exclude", file_options(self._options)))

    def _act(self, action: str, note: str, **details: Any) -> None:
        with _explained("action"):
            checked = _ACTION.validate_python({"action": action, "note": note, **details})
        self._replay.apply(checked, self._runs.latest_time or 0)

    def _trends(self) -> Trends:
        with _cores():
            return self._replay.trends()

    def _whole_run(self) -> Run:
        run = self._runs.whole()
        if run is None:
            raise BadInput("there is nothing to show until `run` has been given readings")
        return run


@contextmanager
def _cores() -> Iterator[None]:
    """BLAS gets one thread, as in the worker, so that both fit the same model.

    A process that is one of a pool has no second core to spare.
    """
    spare = multiprocessing.parent_process() is None and (os.process_cpu_count() or 1) > 1
    with _blas().limit(limits=1), second_core() if spare else nullcontext():
        yield


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController()


@contextmanager
def _explained(what: str) -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        raise BadInput(f"bad {what}: {explain(error.errors())}") from None


@contextmanager
def _in_python_terms() -> Iterator[None]:
    try:
        yield
    except BadInput as error:
        raise type(error)(in_python_terms(str(error))) from None
