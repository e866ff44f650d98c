"""The fields of an asset's record hash, and how each is read."""

import os
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from pydantic import BaseModel, ConfigDict

from tailchain.detection.arrays import Records
from tailchain.errors import NotFound, Unreadable
from tailchain.monitor.learning.model import Model
from tailchain.monitor.learning.summary import ModelSummary
from tailchain.monitor.settings import AssetSettings
from tailchain.monitor.state import AVERAGE, CLOCK, TRACKER, Archive, Current, State
from tailchain.monitor.trends.summary import TrendSummary
from tailchain.store import damage
from tailchain.store.schema.codec import decode, reading
from tailchain.store.schema.formats import check_stamp
from tailchain.store.schema.marker import unpack_marker

STATE_FIELDS = ("format", "settings", "current", "archive", "checkpoint", "fit_token", "fitting")


class LostModel(Unreadable):
    pass


class Configuration(BaseModel):
    """An asset's settings. They are stored resolved, so every process sees the same ones."""

    model_config = ConfigDict(frozen=True)

    group: str | None = None
    own: dict[str, Any] = {}
    effective: AssetSettings = AssetSettings()


@dataclass(frozen=True, slots=True)
class Checkpoint:
    version: int  # the commit after which these held
    clock: Records
    trackers: Records
    averages: Records  # `catch_up` cannot rebuild these, so a change to them forces a checkpoint

    @staticmethod
    def of(version: int, state: State) -> Checkpoint:
        return Checkpoint(version, state.clock, state.trackers, state.averages)


@dataclass(frozen=True, slots=True)
class Fitting:
    """The worker's record of its work on an asset."""

    fitted_at: int = 0
    seconds: float = 0.0
    total: int = 0
    failures: int = 0
    failures_in_a_row: int = 0
    error: str | None = None
    consumed: int = 0  # the marker's `appended` that the thinned window accounts for


def new_token() -> bytes:
    return os.urandom(8)


def fit_guard(current: Current, settings: AssetSettings) -> str:
    """What must be unchanged at the end of a fit for it to be published."""
    return f"{current.revision}:{settings.frozen}"


def unfitted_cap(settings: AssetSettings) -> int:
    """How many rows may wait for the worker, so that its absence cannot fill Redis."""
    return 4 * max(settings.window_rows, settings.warm_up_readings)


def no_such_asset(name: str) -> NotFound:
    return NotFound(f"there is no asset named {name!r}")


@lru_cache(maxsize=4096)
def _parse_configuration(stored: bytes) -> Configuration:
    return Configuration.model_validate_json(stored)


class AssetRecord:
    """Some of an asset's fields as read, with its marker. Use it inside `with record.reading()`."""

    def __init__(
        self, name: str, marker: bytes | None, fields: Sequence[str], values: Sequence[Any]
    ) -> None:
        if marker is None and not any(values):
            raise no_such_asset(name)
        self._name, self._what = name, f"the stored state of {name!r}"
        self.fields = dict(zip(fields, values, strict=True))
        with self.reading():
            check_stamp(self.fields["format"], self._what)
            self.marker, self.live = unpack_marker(marker or b"")

    def reading(self) -> AbstractContextManager[None]:
        return reading(self._what)

    def configuration(self) -> Configuration:
        return _parse_configuration(self.fields["settings"])

    def current(self) -> Current:
        return decode(self.fields["current"], Current)

    def archive(self) -> Archive:
        return decode(self.fields["archive"], Archive)

    def checkpoint(self) -> Checkpoint:
        return decode(self.fields["checkpoint"], Checkpoint)

    def fitting(self) -> Fitting:
        return decode(self.fields["fitting"], Fitting)

    def trends(self) -> TrendSummary:
        """Empty until the worker writes it, and while it is damaged: the worker writes it again."""
        with suppress(Unreadable), self.reading():
            return decode(self.fields["trends"] or b"", TrendSummary)
        return TrendSummary()

    def summary(self) -> ModelSummary | None:
        return self._published(self.fields["summary"], ModelSummary)

    def model(self, stored: bytes | None) -> Model | None:
        return self._published(stored, Model)

    def _published[Value](self, stored: bytes | None, kind: type[Value]) -> Value | None:
        """Raises `LostModel` for what a refit can mend."""
        if noted := self.fields[damage.MODEL]:
            raise LostModel(noted.decode())
        if stored is None and not self.fitting().total:
            return None
        try:
            with reading(f"the stored model of {self._name!r}"):
                return decode(stored or b"", kind | None)  # type: ignore[arg-type]
        except Unreadable as error:
            raise LostModel(f"{error}. Readings go unscored until a refit replaces it") from None

    def state(self) -> State:
        """The state, with its clock and trackers as of the last checkpoint."""
        checkpoint = self.checkpoint()
        # With the kernels' own dtypes: calls are quicker, and any other layout is refused.
        clock = checkpoint.clock.astype(CLOCK, casting="no").view(CLOCK)
        trackers = checkpoint.trackers.astype(TRACKER, casting="no").view(TRACKER)
        averages = checkpoint.averages.astype(AVERAGE, casting="no").view(AVERAGE)
        return State(self.live, clock, trackers, averages, self.current(), self.archive())
