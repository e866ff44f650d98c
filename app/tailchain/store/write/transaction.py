"""Changes to one asset that are not committed yet. Nothing here waits or touches Redis.

A transaction is thrown away after a conflict and its jobs run again, so a job must have no other
effect. Each method either succeeds or raises before it has changed anything.

Taking readings only begins their step, so that many assets can share its costly part. Nothing
else may be done or read until `finish_step`.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from tailchain.detection.arrays import Ints
from tailchain.errors import BadInput, TooLarge, TryAgain
from tailchain.ingest.assembly.assembler import Assembled
from tailchain.ingest.assembly.timeline import Pending
from tailchain.limits import MAX_VALUES
from tailchain.monitor import actions
from tailchain.monitor.apply import FROZEN, apply
from tailchain.monitor.episodes import Episode
from tailchain.monitor.identity import are_new, first_occurrences, identify, without_reused_ids
from tailchain.monitor.learning.history import load_history, with_load_logged
from tailchain.monitor.learning.summary import ModelSummary
from tailchain.monitor.learning.window import Window, with_hours
from tailchain.monitor.readings import Readings
from tailchain.monitor.results import Results, Status
from tailchain.monitor.state import LogEntry, State
from tailchain.monitor.stream.step import Step, step
from tailchain.monitor.transitions import learning_stopped
from tailchain.settings.layers import describe_changes
from tailchain.store.schema.recent import ScoredRows
from tailchain.store.schema.record import Configuration, unfitted_cap
from tailchain.store.write.cached import CachedAsset

Assemble = Callable[[Pending, int, tuple[str, ...]], Assembled]  # with now, and its sensors

_RECEIPTS = 256
_UPLOAD_WINDOWS = 48  # of rows that may wait for the worker, besides, during an upload in parts
_MOST_HOURS = 1000  # chunks of them that may still wait for the worker, once rows no longer may
_TOO_MANY_FOR_CHANCE = 100  # readings with the same values as some others
_MOST_CELLS = 2 * MAX_VALUES  # a stored row has a cell for every sensor, sent or not


def _digests(readings: Readings) -> list[int]:
    """The first leaves out the times, so that a file read in another time zone is known again."""
    untimed = replace(readings, times=np.arange(len(readings)))
    forms = (untimed, readings) if len(readings) >= _TOO_MANY_FOR_CHANCE else (readings,)
    return [int(identify(each).sum()) for each in forms]


class RecentWanted(Exception):
    """The stored recent readings are long, so they are loaded only for a job that asks."""


class Transaction:
    def __init__(self, asset: CachedAsset, now: int) -> None:
        self.asset = asset
        self.now = now
        self.state = asset.state
        self.configuration = asset.configuration
        self.pending = asset.pending
        self.receipts = asset.receipts
        self.added = 0  # new readings
        self.rows: list[ScoredRows] = []
        self._results: list[Results] = []  # of those rows
        self.windows: list[Window] = []
        self.edited = False  # by something that `catch_up` could not repeat
        self.awaits_history = False
        self.step: Step | None = None  # that has begun

    @property
    def changed(self) -> bool:
        return bool(self.rows) or self.edited or self.pending != self.asset.pending

    def recent(self) -> ScoredRows:
        """The stored rows, and then this transaction's."""
        if self.asset.recent is None and self.asset.stored_marker:
            raise RecentWanted
        parts = self.rows if self.asset.recent is None else [self.asset.recent, *self.rows]
        return parts[0] if len(parts) == 1 else ScoredRows.join(parts)

    def take(self, readings: Readings, identities: Ints) -> Callable[[], Results]:
        """Step through the new readings. Each of the others gets its first result back."""
        known = self._known()
        if are_new(identities, known):
            at = len(self.rows)
            self._begin_step(readings, identities)
            return lambda: self._results[at]
        earlier, first = self.recent(), first_occurrences(identities, known)
        stored = earlier.readings(self.state.current.sensors)
        first = without_reused_ids(first, readings, identities, stored, earlier.identities)
        new = first == np.arange(len(first))
        fresh = np.flatnonzero(new)
        if len(fresh):
            self._begin_step(readings[fresh], identities[fresh])
            self.finish_step()
        everything = ScoredRows.join([earlier, self.rows[-1]]) if len(fresh) else earlier
        rank = np.cumsum(new) - 1
        rows = everything.take(len(earlier) + np.where(first < 0, first, rank[first.clip(0)]))
        rows.results["status"][~new] = Status.duplicate
        results = Results(rows.results, rows.contributions, self.state.current.sensors)
        return lambda: results

    def score(self, readings: Readings) -> Results:
        return step(self.asset.model, self.state, readings, self.configuration.effective)[0]

    def assemble(self, work: Assemble) -> Assembled:
        assembled = work(self.pending, self.now, self.state.current.sensors)
        if (readings := assembled.readings) is not None:
            identities, known = identify(readings), self._known()
            if not are_new(identities, known):
                first = first_occurrences(identities, known)
                fresh = np.flatnonzero(first == np.arange(len(first)))
                readings, identities = readings[fresh], identities[fresh]
            if len(identities):
                self._begin_step(readings, identities)
        self.pending = assembled.pending
        return assembled

    def load_history(
        self, readings: Readings, upload: int | None = None, note: str = "", *, more: bool = False
    ) -> int | None:
        """How many of the readings it takes, or None if their values are loaded already.

        Loads with the same `upload` are parts of one. The one that starts an asset is not logged.
        If `more` parts follow, the fit waits for them while there is room.
        """
        before, settings = self.state, self.configuration.effective
        digests = [each ^ before.current.rules.start for each in _digests(readings)]
        if any(self._load_of(each) is not None for each in digests):
            return None
        part_of = None if upload is None else self._load_of(upload)
        # Until its first live reading, an asset that is frozen from the start is being set up.
        in_use = part_of is None and before.live["readings"][0]
        if in_use and learning_stopped(before.current, self._summary, settings):
            raise BadInput(FROZEN)
        room = _UPLOAD_WINDOWS * settings.window_rows
        if self._window_is_full(0 if part_of is None else room):
            raise TryAgain("the refit worker has yet to take in the history sent before this")
        state, window = load_history(before, readings, settings)
        taken = int(state.live["seq"][0] - before.live["seq"][0])
        if not taken and upload is None:
            raise BadInput(
                f"none of the {len(readings):,} readings shows the machine running, by the rule "
                f"{settings.running_when!r} and {settings.settling_seconds:g} s of settling. "
                "Change those settings and load it again"
            )
        number = 0
        if taken and before.live["seq"][0] and part_of != 0:
            continued = any(step.entry == part_of for step in before.archive.undo[-1:])
            state = with_load_logged(before, state, note, self.now, continued=continued)
            number = state.archive.undo[-1].entry
        self.state, self.edited = state, True
        self.windows.append(window)
        self.awaits_history = more and not self._window_is_full(room - len(window))
        if taken:
            self._keep_receipts(number, digests[0], upload)
        return taken

    def act(
        self, action: actions.Action | actions.OutsideChange, key: int | None = None,
        window: Window | None = None, recalled: Sequence[Episode] = (),
    ) -> None:  # fmt: skip
        self.state, self.edited = self.after(action, window, recalled), True
        self._keep_receipts(self.state.archive.log[-1].id, key)
        if isinstance(action, actions.Freeze | actions.Resume):
            old, change = self.configuration, {"frozen": isinstance(action, actions.Freeze)}
            effective = old.effective.model_copy(update=change)
            self.configuration = Configuration(
                group=old.group, own=old.own | change, effective=effective
            )

    def after(
        self, action: actions.Action | actions.OutsideChange, window: Window | None,
        recalled: Sequence[Episode],
    ) -> State:  # fmt: skip
        """The state that an action would leave."""
        settings = self.configuration.effective
        return apply(self.state, action, self._summary, settings, self.now, window, recalled)

    def entry_of(self, key: int) -> LogEntry | None:
        """What the request with this key logged."""
        log, receipts = self.state.archive.log, set(self.receipts)
        return next((each for each in reversed(log) if key ^ each.id in receipts), None)

    def configure(self, configuration: Configuration, note: str = "") -> None:
        old, new = (
            {**each.effective.model_dump(mode="json"), "group": each.group}
            for each in (self.configuration, configuration)
        )
        if changes := {name: value for name, value in new.items() if value != old[name]}:
            summary = describe_changes(changes)
            self.act(actions.OutsideChange(action="settings", summary=summary, note=note))
        if configuration != self.configuration:
            self.configuration, self.edited = configuration, True

    def adopt(self, state: State, window: Window, configuration: Configuration) -> None:
        if self.asset.stored_marker or self.changed:
            raise BadInput(f"asset {self.asset.name!r} exists: delete it or choose another name")
        self.state, self.configuration, self.edited = state, configuration, True
        self.windows.append(window)

    @property
    def _summary(self) -> ModelSummary | None:
        return self.asset.model.summary if self.asset.model else None

    def _load_of(self, key: int) -> int | None:
        """The log's number for a load that still stands, or 0 for one that started the asset."""
        entry = self.entry_of(key)
        if entry and all(each.undoes != entry.id for each in self.state.archive.log):
            return entry.id
        return 0 if key in self.receipts else None

    def _keep_receipts(self, entry: int, *keys: int | None) -> None:
        """A receipt is a request's key mixed with its entry's number, so it tells which that is."""
        new = [key ^ entry for key in keys if key is not None and key ^ entry not in self.receipts]
        if new:
            self.receipts = (*self.receipts, *new)[-_RECEIPTS:]

    def _known(self) -> Ints:
        stored = self.asset.horizon.identities
        return np.concatenate([stored, *(e.identities for e in self.rows)]) if self.rows else stored

    def _begin_step(self, readings: Readings, identities: Ints) -> None:
        width = len(self.state.current.sensors)
        if len(identities) * width > _MOST_CELLS:
            raise TooLarge(
                f"an asset with {width} sensors takes {_MOST_CELLS // width} readings at a time"
            )
        self._stepping = readings, identities
        self.step = self.asset.stepper.begin(
            self.asset.model, self.state, readings, self.configuration.effective, self.now
        )

    def finish_step(self) -> None:
        step, self.step = self.step, None
        if step is None:
            return
        (readings, identities), overruled = self._stepping, self.state.clock["overruled"].item()
        results, self.state, window = step.finish()
        self._results.append(results)
        self.edited |= self.state.clock["overruled"].item() != overruled
        self.rows.append(ScoredRows.of(identities, readings, results))
        self.added += len(identities)
        # What a lost model could not judge may be a fault, so it is not learnt.
        if window is not None and (self._window_is_full() or self.asset.lost_model):
            window = None if self._window_is_full(_MOST_HOURS) else with_hours(None, window.hours)
        if window is not None:
            self.windows.append(window)

    def _window_is_full(self, besides: int = 0) -> bool:
        waiting = (self.asset.marker.appended - self.asset.consumed) % 2**32
        return waiting > unfitted_cap(self.configuration.effective) + besides
