"""What a model says about itself. It is small, so a status never loads the model's arrays."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from tailchain.monitor.results import Contributor


@dataclass(frozen=True, slots=True)
class Mode:
    """Readings held out of the window that form a chain of their own: a possible new mode."""

    id: int  # that of its first episode
    episodes: tuple[int, ...]
    rows: int
    differences: tuple[Contributor, ...]


@dataclass(frozen=True, slots=True)
class ChainSummary:
    sizes: tuple[int, ...]  # of the largest few
    count: int
    outliers: int
    gamma: float


@dataclass(frozen=True, slots=True)
class SensorKind:
    """A counter is watched by its rate in an hour, and a row number not at all."""

    sensor: str
    kind: Literal["counter", "angle", "row_number", "coded"]
    follows: str | None = None  # an angle is unwrapped around this other angle...
    middle: float = 0.0  # ...plus this, so that the wrap falls where it seldom is
    code: float | None = None  # what it reads when it has no data; each code has an entry
    turn: float = 0.0  # an angle's whole turn
    fastest: float = 0.0  # a counter's usual top rate, negative if it counts down
    stepwise: bool = False  # a counter that stands still between the times that it is read


@dataclass(frozen=True, slots=True)
class SuspectSpan:
    """Part of a history that looks like an incident, and is left out until someone includes it."""

    start: datetime
    end: datetime
    differences: tuple[Contributor, ...]


@dataclass(frozen=True, slots=True)
class ModelSummary:
    version: int  # counts from 1
    sensors: tuple[str, ...]
    kinds: tuple[SensorKind, ...]  # of the sensors that are not plain
    family: str  # one of the 17 candidates, or "empirical"
    family_r2: float | None
    alarm_distance: float
    chains: ChainSummary
    reference_rows: int
    window_fill: float
    window_seconds: float  # the running time that the reference is spread over
    drift: bool
    drift_in_alarm: bool  # if the open episode is counted: it is drift only while it lasts
    drift_level: float | None  # 1 is the threshold; None until a baseline is pinned
    drift_sensors: tuple[Contributor, ...]
    overhaul_changes: tuple[Contributor, ...] | None  # the new baseline against the old one
    suggested_modes: tuple[Mode, ...]
    suspect_spans: tuple[SuspectSpan, ...]
    # What it found, for the state to take in:
    lapsed: tuple[int, ...]  # episodes that it has learnt as standing changes
    mended: tuple[int, ...]  # standing changes that are gone
    # The state and settings it was fitted under, which decide when the next fit is due.
    revision: int
    start: int
    seq: int
    admitted: int
    next_seq: int
    stretch_readings: int
    lapse_readings: int
    settings_digest: int
