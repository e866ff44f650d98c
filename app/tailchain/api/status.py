"""An asset's status and episodes, as the API gives them."""

from collections.abc import Collection
from dataclasses import dataclass, fields, make_dataclass, replace
from datetime import datetime
from typing import Any, get_type_hints

from tailchain.ingest.assembly.assembler import held_ages
from tailchain.ingest.assembly.mapping import Mapping
from tailchain.limits import MAX_BATCH_ROWS
from tailchain.monitor.blindness import REASONS
from tailchain.monitor.condition import Condition, describe, is_silent
from tailchain.monitor.episode_view import EpisodeView
from tailchain.monitor.learning.summary import ModelSummary
from tailchain.monitor.readings import SECOND, to_datetime
from tailchain.monitor.trends.summary import LeadingTrend
from tailchain.store.overview import Damaged, Overview
from tailchain.store.rejections import Rejection

# Worst last.
CONCERNS = (
    *("normal", "stopped", "warming_up", "unfamiliar", "sensor_fault"),
    *("silent", "drift", "damaged", "warning", "critical"),
)


@dataclass(slots=True)
class RejectionView:
    time: datetime
    source: str
    reason: str

    @staticmethod
    def of(each: Rejection) -> RejectionView:
        return RejectionView(to_datetime(each.time), each.source, each.reason)


def _fields_of(source: Any, *, but: Collection[str]) -> Any:
    """A base class with a dataclass's fields, so that a new one reaches the API by itself."""
    kinds = get_type_hints(source)
    shown = [(each.name, kinds[each.name]) for each in fields(source) if each.name not in but]
    return make_dataclass(f"{source.__name__}Fields", shown, slots=True)


def _values_for(base: Any, source: object) -> dict[str, Any]:
    return {name: getattr(source, name) for name in base.__dataclass_fields__}


# Left out is what the status gives in another form, and what only the refits or the metrics need.
_FROM_SUMMARY = _fields_of(
    ModelSummary,
    but={"version", "drift", "drift_in_alarm", "lapsed", "mended", "revision", "start", "seq"}
    | {"admitted", "next_seq", "stretch_readings", "lapse_readings", "settings_digest"},
)
_FROM_CONDITION = _fields_of(
    Condition,
    but={"latest_time", "episode", "muted", "allowed_silence_seconds"}
    | {"scored_total", "small_p_total", "unchained_total"},
)


@dataclass(slots=True)
class ModelView(_FROM_SUMMARY):  # type: ignore[misc,valid-type]
    fitted_at: datetime
    age_seconds: float
    fit_seconds: float


@dataclass(slots=True)
class AssetStatus(_FROM_CONDITION):  # type: ignore[misc,valid-type]
    asset: str
    concern: str
    rank: int
    group: str | None
    labels: dict[str, str]
    model_version: int | None
    timestamp: datetime | None
    last_seen: datetime | None
    silent: bool
    unwatched_reason: str | None
    shadow: bool
    muted_until: datetime | None
    episode: EpisodeView | None
    episodes_total: int
    sensors: tuple[str, ...]
    held_seconds: dict[str, float]
    model: ModelView | None
    trend: LeadingTrend | None
    fit_due: bool
    readings_until_due: int
    fit_error: str | None
    rejected_total: int
    rejections: list[RejectionView]


@dataclass(slots=True)
class DamagedStatus:
    asset: str
    error: str
    state: str = "damaged"
    concern: str = "damaged"
    rank: int = CONCERNS.index("damaged")
    model_version: None = None
    readings_total: None = None


def condition_of(overview: Overview, now: int) -> Condition:
    state, settings = overview.state, overview.configuration.effective
    condition = describe(state.live, state.current, overview.summary, settings, now)
    if overview.fitting.error and condition.warm_up_progress < 1:
        return replace(condition, unwatched="no_model")
    return condition


def concern_of(overview: Overview, condition: Condition, now: int) -> str:
    """The one thing most worth knowing about an asset."""
    if condition.episode:
        return condition.state
    if condition.drift:
        return "drift"
    if _silent(overview, condition, now) or condition.unwatched == "late":
        return "silent"
    troubled = condition.missing_sensors or condition.stuck_sensors
    blind = condition.unwatched in ("sensors", "running_rule")
    return "sensor_fault" if troubled or blind else condition.state


def status_of(
    overview: Overview | Damaged, mapping: Mapping, now: int
) -> AssetStatus | DamagedStatus:
    if isinstance(overview, Damaged):
        return DamagedStatus(overview.name, overview.error)
    if overview.lost_model:
        return DamagedStatus(overview.name, overview.lost_model)
    condition, current = condition_of(overview, now), overview.state.current
    concern = concern_of(overview, condition, now)
    return AssetStatus(
        **_values_for(_FROM_CONDITION, condition),
        asset=overview.name,
        concern=concern,
        rank=CONCERNS.index(concern),
        group=overview.configuration.group,
        labels=overview.configuration.effective.labels,
        model_version=overview.summary.version if overview.summary else None,
        timestamp=None if condition.latest_time is None else to_datetime(condition.latest_time),
        last_seen=to_datetime(overview.last_seen) if overview.last_seen else None,
        silent=_silent(overview, condition, now),
        unwatched_reason=REASONS.get(condition.unwatched),
        shadow=overview.configuration.effective.shadow,
        muted_until=to_datetime(current.muted_until) if condition.muted else None,
        episode=EpisodeView.of(overview.name, condition.episode) if condition.episode else None,
        episodes_total=current.episodes_total,
        sensors=current.sensors,
        held_seconds=held_ages(overview.assembly, mapping) if overview.assembly else {},
        model=_model_view(overview, now),
        trend=overview.trends.leading,
        fit_due=overview.fit_due,
        readings_until_due=min(overview.readings_until_due, MAX_BATCH_ROWS),
        fit_error=overview.fitting.error,
        rejected_total=overview.rejected_total,
        rejections=[RejectionView.of(each) for each in overview.rejections],
    )


def _silent(overview: Overview, condition: Condition, now: int) -> bool:
    return overview.last_seen > 0 and is_silent(condition, overview.last_seen, now)


def _model_view(overview: Overview, now: int) -> ModelView | None:
    summary, fitting = overview.summary, overview.fitting
    if summary is None:
        return None
    return ModelView(
        **_values_for(_FROM_SUMMARY, summary),
        fitted_at=to_datetime(fitting.fitted_at),
        age_seconds=(now - fitting.fitted_at) / SECOND,
        fit_seconds=fitting.seconds,
    )
