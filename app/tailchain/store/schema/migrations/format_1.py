"""Format 1 as it was released, and how to read it. Nothing here may change.

Values are read as plain dicts and arrays, so no working type has a say in what they mean.
"""

import struct
from typing import Any, Literal, NamedTuple, TypedDict

import msgspec
import numpy as np

from tailchain.detection.arrays import Floats, Ints, Records
from tailchain.store.schema.codec import decode, unseal

STAMP = b"1:07d555a0"

# fmt: off
LIVE = np.dtype([
    ("readings", "<i8"), ("scored", "<i8"), ("small_p", "<i8"), ("unchained", "<i8"),
    ("seq", "<i8"), ("time", "<i8"), ("p_value", "<f8"), ("distance", "<f4"), ("status", "u1"),
    ("in_chain", "i1"), ("unfamiliar", "?"), ("open", "u1", 2), ("quiet", "<u2", 2),
    ("patience", "<u2", 2), ("lasting", "u1", 2), ("transit", "u1", 2), ("strength", "<f4", 2),
    ("admitted", "<u4"), ("surprises", "<u4"), ("period", "<f4"), ("running_seconds", "<f8"),
    ("checked", "<f4"), ("checked_small", "<f4"),
])
CLOCK = np.dtype([
    ("seen", "<i8"), ("after_history", "<i8"), ("newest", "<i8"), ("before_leap", "<i8"),
    ("since_leap", "<i8"), ("last_late", "<i8"), ("late_run", "<i8"), ("since_late", "<i8"),
    ("period", "<f8"), ("pace", "<f8"), ("gap_count", "<i8"), ("gaps", "<i8", (8, 2)),
    ("smoothed", "<i8", 2), ("steady", "<i8", 2), ("stopped", "<i8", 2), ("started_at", "<i8", 2),
])
TREND = np.dtype([
    ("last", "<f8"), ("mean", "<f8"), ("spread", "<f8"), ("largest", "<f8"), ("seen", "<i4"),
    ("repeats", "<i4"), ("absent", "<i4"),
])
RESULT = np.dtype([
    ("time", "<i8"), ("p_value", "<f8"), ("distance", "<f8"), ("model_version", "<i4"),
    ("status", "u1"), ("in_chain", "i1"), ("alarm", "?"), ("drift", "?"), ("unfamiliar", "?"),
])
CONTRIBUTION = np.dtype([
    ("row", "<i4"), ("sensor", "<i2"), ("share", "<f4"), ("value", "<f8"), ("expected", "<f8"),
])
# fmt: on

_MARKER = struct.Struct("<QIIIq")

Spans = list[tuple[int, int]]


class Contributor(TypedDict):
    sensor: str
    share: float
    value: float
    expected: float


class Episode(TypedDict):
    id: int
    start: int
    end: int | None
    peak_time: int
    peak_distance: float
    peak_p_value: float
    peak_level: float
    contributors: list[Contributor]
    sensors: list[str]
    first_seq: int
    last_seq: int | None
    critical: bool
    backlog: bool
    past: bool
    learnable: bool
    pages_from: int
    acknowledged: bool
    verdict: Literal["fault", "normal"] | None
    note: str


class Rules(TypedDict):
    start: int
    baseline: Spans
    old_baseline: Spans
    accepted: Spans
    unlearnt: Spans
    excluded: Spans
    history_rows: int
    history_period: float


class Current(TypedDict):
    sensors: list[str]
    episode: Episode | None
    backlog_episode: Episode | None
    last_episode: Episode | None
    last_past_episode: Episode | None
    episodes_total: int
    past_episodes_total: int
    confirmed_total: int
    missing: list[str]
    stuck: list[str]
    muted_until: int
    frozen: bool
    rules: Rules
    revision: int
    quiet_until_revision: int


class LogEntry(TypedDict):
    time: int
    action: str
    summary: str
    note: str
    episode: int | None


class UndoStep(TypedDict):
    action: str
    rules: Rules
    seq: int
    running_seconds: float
    episodes: list[int]


class Ledger(TypedDict):
    episodes: list[Episode]
    log: list[LogEntry]
    undo: list[UndoStep]


class Checkpoint(TypedDict):
    version: int
    clock: Records
    trends: Records


class State(TypedDict):
    """In an export."""

    live: Records
    clock: Records
    trends: Records
    current: Current
    ledger: Ledger


class Window(TypedDict):
    seqs: Ints
    times: Ints
    origins: Ints
    values: Floats
    offsets: Floats
    repeats: Ints


class Fitting(TypedDict):
    fitted_at: int
    seconds: float
    total: int
    failures: int
    failures_in_a_row: int
    error: str | None
    consumed: int


class Summary(TypedDict):
    """The part of a model's summary that says what it was fitted to. The rest is not read."""

    revision: int
    start: int
    seq: int


class Configuration(TypedDict):
    group: str | None
    own: dict[str, Any]
    effective: dict[str, Any]


class Marker(NamedTuple):
    version: int
    nonce: int
    checkpoint_version: int
    appended: int
    last_seen: int
    live: Records


class Rows(NamedTuple):
    identities: Ints
    results: Records
    values: Floats
    contributions: Records


def read_marker(stored: bytes) -> Marker:
    live = np.frombuffer(unseal(stored), LIVE, offset=_MARKER.size).reshape(1)
    return Marker._make((*_MARKER.unpack_from(stored), live))


def read_rows(stored: bytes) -> list[Rows]:
    """One commit of the recent list, or a snapshot."""
    parts = decode(stored, list[tuple[int, bytes, bytes, bytes, bytes]])
    return [
        Rows(
            np.frombuffer(identities, "<u8"),
            np.frombuffer(results, RESULT),
            np.frombuffer(values, "<f8").reshape(len(identities) // 8, width),
            np.frombuffer(contributions, CONTRIBUTION),
        )
        for width, identities, results, values, contributions in parts
    ]


def read_configuration(stored: bytes) -> Configuration:
    return msgspec.json.decode(stored, type=Configuration)
