"""An asset's status and episodes, as the API gives them."""

from dataclasses import dataclass
from datetime import datetime

from tailchain.ingest.assembly.assembler import held_ages
from tailchain.ingest.assembly.mapping import Mapping
from tailchain.monitor.condition import Calibration, Condition, describe, is_silent
from tailchain.monitor.learning.summary import ChainSummary, Mode
from tailchain.monitor.readings import SECOND, to_datetime
from tailchain.monitor.results import Contributor
from tailchain.python.episodes import EpisodeView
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
    def of(each: Rejection) -> "RejectionView":
        return RejectionView(to_datetime(each.time), each.source, each.reason)


@dataclass(slots=True)
class ModelView:
    fitted_at: datetime
    age_seconds: float
    fit_seconds: float
    sensors: tuple[str, ...]
    family: str
    family_r2: float | None
    alarm_distance: float
    chains: ChainSummary
    reference_rows: int
    window_fill: float
    window_seconds: float
    drift_level: float | None
    drift_sensors: tuple[Contributor, ...]
    overhaul_changes: tuple[Contributor, ...] | None
    suggested_modes: tuple[Mode, ...]


@dataclass(slots=True)
class AssetStatus:
    asset: str
    state: str
    concern: str
    rank: int
    group: str | None
    labels: dict[str, str]
    model_version: int | None
    readings_total: int
    warm_up_progress: float
    learning: str
    timestamp: datetime | None
    last_seen: datetime | None
    silent: bool
    distance: float | None
    p_value: float | None
    in_chain: bool | None
    alarm: bool
    drift: bool
    paging: bool
    shadow: bool
    muted_until: datetime | None
    episode: EpisodeView | None
    episodes_total: int
    sensors: tuple[str, ...]
    missing_sensors: tuple[str, ...]
    stuck_sensors: tuple[str, ...]
    held_seconds: dict[str, float]
    calibration: Calibration
    model: ModelView | None
    fit_due: bool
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
    return describe(state.live, state.current, overview.summary, settings, now)


def concern_of(overview: Overview, condition: Condition, now: int) -> str:
    """The one thing most worth knowing about an asset."""
    if condition.alarm:
        return condition.state
    if condition.drift:
        return "drift"
    if _silent(overview, condition, now):
        return "silent"
    return (
        "sensor_fault" if condition.missing_sensors or condition.stuck_sensors else condition.state
    )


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
        asset=overview.name,
        state=condition.state,
        concern=concern,
        rank=CONCERNS.index(concern),
        group=overview.configuration.group,
        labels=overview.configuration.effective.labels,
        model_version=overview.summary.version if overview.summary else None,
        readings_total=condition.readings_total,
        warm_up_progress=condition.warm_up_progress,
        learning=condition.learning,
        timestamp=None if condition.latest_time is None else to_datetime(condition.latest_time),
        last_seen=to_datetime(overview.last_seen) if overview.last_seen else None,
        silent=_silent(overview, condition, now),
        distance=condition.distance,
        p_value=condition.p_value,
        in_chain=condition.in_chain,
        alarm=condition.alarm,
        drift=condition.drift,
        paging=condition.paging,
        shadow=overview.configuration.effective.shadow,
        muted_until=to_datetime(current.muted_until) if condition.muted else None,
        episode=EpisodeView.of(overview.name, condition.episode) if condition.episode else None,
        episodes_total=current.episodes_total,
        sensors=current.sensors,
        missing_sensors=condition.missing_sensors,
        stuck_sensors=condition.stuck_sensors,
        held_seconds=held_ages(overview.assembly, mapping) if overview.assembly else {},
        calibration=condition.calibration,
        model=_model_view(overview, now),
        fit_due=overview.fit_due,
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
        fitted_at=to_datetime(fitting.fitted_at),
        age_seconds=(now - fitting.fitted_at) / SECOND,
        fit_seconds=fitting.seconds,
        sensors=summary.sensors,
        family=summary.family,
        family_r2=summary.family_r2,
        alarm_distance=summary.alarm_distance,
        chains=summary.chains,
        reference_rows=summary.reference_rows,
        window_fill=summary.window_fill,
        window_seconds=summary.window_seconds,
        drift_level=summary.drift_level,
        drift_sensors=summary.drift_sensors,
        overhaul_changes=summary.overhaul_changes,
        suggested_modes=summary.suggested_modes,
    )
