"""The monitor with its window in memory: what the service and its worker do, in one loop."""

import operator
from collections.abc import Iterator

from tailchain.detection.tuning import TUNING, Tuning
from tailchain.errors import BadInput
from tailchain.limits import HISTORY_AT_ONCE, rows_in_a_request
from tailchain.monitor.actions import Action, Freeze, Resume
from tailchain.monitor.apply import apply, episodes_concerned
from tailchain.monitor.condition import describe
from tailchain.monitor.episodes import Episode
from tailchain.monitor.learning.fit import fit
from tailchain.monitor.learning.history import load_history
from tailchain.monitor.learning.model import Model
from tailchain.monitor.learning.schedule import due, readings_until_due
from tailchain.monitor.learning.summary import ModelSummary
from tailchain.monitor.learning.window import Window
from tailchain.monitor.morning import Need, need_of
from tailchain.monitor.readings import Readings
from tailchain.monitor.results import Results
from tailchain.monitor.settings import AssetSettings
from tailchain.monitor.state import State
from tailchain.monitor.stream.step import step
from tailchain.monitor.transitions import with_retired
from tailchain.monitor.trends.report import Trends, trends_now
from tailchain.monitor.trends.settling import settle

_LARGEST_BATCH = 20_000
_MOST_HOURS = 4096


class Replay:
    def __init__(self, settings: AssetSettings, tuning: Tuning = TUNING) -> None:
        self.settings, self.tuning = settings, tuning
        self.state = State()
        self.model: Model | None = None
        self.window = [Window.concatenate([])]
        self._episodes: dict[int, Episode] = {}
        self._trends: tuple[tuple[object, ...], Trends] | None = None

    @property
    def summary(self) -> ModelSummary | None:
        return self.model.summary if self.model else None

    @property
    def episodes(self) -> list[Episode]:
        """All of them, beyond the number that a state remembers."""
        return sorted(self._episodes.values(), key=lambda episode: episode.id)

    def trends(self) -> Trends:
        """A replay's summary, its morning's list and its report all ask, so the last is kept."""
        basis = self.state, self.model, self.settings
        if self._trends is None or not all(map(operator.is_, basis, self._trends[0], strict=True)):
            self._settle()
            found = trends_now(self.window[0], self.state, self.summary, self.settings)
            self._trends = basis, found
        return self._trends[1]

    def need(self, asset: str) -> Need | None:
        """Its row of the morning's list, as of its latest reading."""
        state, trend = self.state, self.trends().summary(stamp=0).leading
        condition = describe(state.live, state.current, self.summary, self.settings, 0)
        return need_of(asset, state, condition, self.summary, trend)

    def load_history(self, readings: Readings) -> None:
        size = rows_in_a_request(readings.sensors, HISTORY_AT_ONCE)
        for start in range(0, len(readings), size):
            part = readings[start : start + size]
            self.state, rows = load_history(self.state, part, self.settings, self.tuning)
            self.window.append(rows)

    def apply(self, action: Action, now: int = 0) -> None:
        self._settle()
        window = self.window[0]
        wanted = episodes_concerned(self.state, action)
        recalled = [each for each in self.episodes if each.id in wanted]
        self.state = apply(self.state, action, self.summary, self.settings, now, window, recalled)
        if isinstance(action, Freeze | Resume):
            self.settings = self.settings.model_copy(update={"frozen": isinstance(action, Freeze)})
        self._note_episodes()

    def refit_if_due(self) -> None:
        if due(self.summary, self.state, self.settings):
            window = Window.concatenate(self.window)
            self.model, window = fit(window, self.state, self.settings, self.model, self.tuning)
            self.window = [window]
            if len(window.hours) > _MOST_HOURS:
                self._settle()

    def run(self, readings: Readings) -> Iterator[Results]:
        """Results piece by piece, refitting at exactly the rows where a refit falls due."""
        done = 0
        while done < len(readings):
            try:
                self.refit_if_due()
                size = readings_until_due(self.summary, self.state, self.settings, farthest=True)
            except BadInput:
                if self.model is None and self.state.current.rules.history_rows:
                    raise
                size = self.settings.warm_up_readings  # As in the service, the old model goes on.
            piece = readings[done : done + min(max(size, 1), _LARGEST_BATCH)]
            results, state, admitted = self._step(piece)
            changed, self.state = state.current is not self.state.current, state
            if changed:
                self._note_episodes()
            if admitted is not None:
                self.window.append(admitted)
            done += len(results)
            yield results

    def _step(self, readings: Readings) -> tuple[Results, State, Window | None]:
        return step(self.model, self.state, readings, self.settings, tuning=self.tuning)

    def _settle(self) -> None:
        """The worker does this daily. Here it can wait until the result could differ."""
        window = Window.concatenate(self.window)
        if self.summary is not None:
            window = settle(window, self.state, self.summary, self.settings)
        self.window = [window]

    def _note_episodes(self) -> None:
        retired = self.state.archive.retired
        self._episodes.update((each.id, each) for each in (*retired, *self.state.episodes()))
        if retired:
            self.state = with_retired(self.state, ())
