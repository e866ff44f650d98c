"""The monitor with its window in memory: what the service and its worker do, in one loop."""

from collections.abc import Iterator
from dataclasses import replace

from tailchain.errors import BadInput
from tailchain.monitor.actions import Action
from tailchain.monitor.apply import apply
from tailchain.monitor.episodes import Episode
from tailchain.monitor.learning.fit import fit
from tailchain.monitor.learning.history import load_history
from tailchain.monitor.learning.model import Model
from tailchain.monitor.learning.schedule import due, readings_until_due
from tailchain.monitor.learning.summary import ModelSummary
from tailchain.monitor.learning.window import Window
from tailchain.monitor.readings import Readings
from tailchain.monitor.results import Results
from tailchain.monitor.settings import AssetSettings
from tailchain.monitor.state import MAX_EPISODES, State
from tailchain.monitor.stream.step import step
from tailchain.monitor.stream.tracking import copy_records
from tailchain.monitor.transitions import serves

_LARGEST_BATCH = 20_000
_LARGEST_GUESS = 768
_FAR_AHEAD = 10**9


class Replay:
    def __init__(self, settings: AssetSettings) -> None:
        self.settings = settings
        self.state = State()
        self.model: Model | None = None
        self.window = [Window.concatenate([])]
        self._episodes: dict[int, Episode] = {}

    @property
    def summary(self) -> ModelSummary | None:
        return self.model.summary if self.model else None

    @property
    def episodes(self) -> list[Episode]:
        """All of them, beyond the number that a state remembers."""
        return sorted(self._episodes.values(), key=lambda episode: episode.id)

    def load_history(self, readings: Readings) -> None:
        self.state, rows = load_history(self.state, readings, self.settings)
        self.window.append(rows)

    def apply(self, action: Action, now: int = 0) -> None:
        self.state = apply(self.state, action, self.summary, self.settings, now)
        self._note_episodes()

    def refit_if_due(self) -> None:
        if due(self.summary, self.state, self.settings):
            window = Window.concatenate(self.window)
            self.model, window = fit(window, self.state, self.settings, self.model)
            self.window = [window]

    def run(self, readings: Readings) -> Iterator[Results]:
        """Results piece by piece, refitting at exactly the rows where a refit falls due."""
        done, guess = 0, 1
        while done < len(readings):
            try:
                self.refit_if_due()
                safe = readings_until_due(self.summary, self.state, self.settings)
            except BadInput:
                if self.model is None and self.state.current.rules.history_rows:
                    raise
                safe = self.settings.warm_up_readings  # As in the service, the old model goes on.
            if self._awaited_episode(self.state) is not None:
                safe = 1
            # Small steps are dear, so try a longer one, and take it back if it went too far.
            size = max(safe, min(guess, self._likely_before_due()), 1)
            piece = readings[done : done + min(size, _LARGEST_BATCH)]
            results, state, admitted = step(self.model, self.state, piece, self.settings)
            if len(piece) > max(safe, 1) and self._may_have_been_due(state):
                guess = len(piece) // 4
                continue
            if state.current.episodes_total - self.state.current.episodes_total > MAX_EPISODES // 3:
                piece = piece[:MAX_EPISODES]  # So many that the state would forget some.
                results, state, admitted = step(self.model, self.state, piece, self.settings)
            changed, self.state = state.current is not self.state.current, state
            if changed:
                self._note_episodes()
            if admitted is not None:
                self.window.append(admitted)
            done, guess = done + len(piece), min(guess * 3 // 2 + 1, _LARGEST_GUESS)
            yield results

    def _likely_before_due(self) -> int:
        """Readings that the window will take before it needs a refit. Admissions come evenly."""
        summary, live = self.summary, copy_records(self.state.live)
        if summary is None:
            return 0
        seen = int(live["seq"][0]) - summary.seq
        admitted = (int(live["admitted"][0]) - summary.admitted) % 2**32
        live["seq"] += _FAR_AHEAD  # where surprises no longer count
        left = readings_until_due(summary, replace(self.state, live=live), self.settings)
        return (left - 1) * (seen + 1) // (admitted + 1)

    def _awaited_episode(self, state: State) -> int | None:
        """During a drift, the open episode: any reading may end it, and so make a refit due."""
        episode = state.current.episode
        return episode.id if episode and self.summary and self.summary.drift else None

    def _may_have_been_due(self, after: State) -> bool:
        if self._awaited_episode(self.state) not in (None, self._awaited_episode(after)):
            return True
        live = copy_records(after.live)
        if self.summary is not None and serves(self.summary, after.current):
            live["seq"] = self.state.live["seq"]  # the earliest that its surprises can have come
        return due(self.summary, replace(after, live=live), self.settings)

    def _note_episodes(self) -> None:
        self._episodes.update((episode.id, episode) for episode in self.state.episodes())
