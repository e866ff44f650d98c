"""An asset's condition, in the user's terms, from the small parts of its state."""

import math
from dataclasses import dataclass
from typing import Literal

from tailchain.detection.arrays import Records
from tailchain.detection.tuning import TUNING
from tailchain.monitor.blindness import Cause, ClockFault, clock_fault, unwatched
from tailchain.monitor.episodes import Episode
from tailchain.monitor.learning.summary import ModelSummary
from tailchain.monitor.readings import SECOND
from tailchain.monitor.results import Status
from tailchain.monitor.settings import MONTH_SECONDS, AssetSettings
from tailchain.monitor.state import LIVE, Current
from tailchain.monitor.stream.clock import LIVE_LANE
from tailchain.monitor.transitions import serves
from tailchain.monitor.unwatched import unwatched_sensors

_ENOUGH_TO_JUDGE = 1000
_MOST_SMALL_P = 0.03
# With no false alarm in three budget periods, the budget holds at 95% confidence.
_PERIODS_TO_VERIFY = 3


@dataclass(frozen=True, slots=True)
class Calibration:
    small_p_share: float | None  # of recent readings outside episodes; 0.01 is promised
    holding: bool | None  # None until there are enough readings to tell
    promised_per_month: float
    measured_per_month: float | None  # episodes not confirmed as faults
    months_watched: float
    time_in_alarm: float | None  # the share of that time, confirmed faults aside
    budget: Literal["not_yet_verified", "holding", "exceeded"]


@dataclass(frozen=True, slots=True)
class Condition:
    state: Literal["warming_up", "stopped", "normal", "unfamiliar", "warning", "critical"]
    warm_up_progress: float  # 1 once a model serves
    run_in_seconds: float  # of running, that are left after an overhaul
    learning: Literal["free", "protected", "frozen"]
    readings_total: int
    scored_total: int
    small_p_total: int
    unchained_total: int
    latest_time: int | None
    distance: float | None
    p_value: float | None
    in_chain: bool | None
    alarm: bool
    alarm_sensor: str | None  # the one that holds the alarm on now
    drift: bool
    episode: Episode | None
    paging: bool  # an episode is open, and is not acknowledged, muted, shadowed or a backlog's
    muted: bool
    allowed_silence_seconds: float
    missing_sensors: tuple[str, ...]
    stuck_sensors: tuple[str, ...]
    unwatched_sensors: dict[str, str]  # that the model leaves out, each with the reason
    unwatched: Cause | None
    clock_fault: ClockFault | None
    unknown_sensors: tuple[str, ...]  # that the settings name, and no reading has had
    calibration: Calibration


def describe(
    live: Records, current: Current, summary: ModelSummary | None, settings: AssetSettings, now: int
) -> Condition:
    latest = dict(zip(LIVE.names or (), live.item(), strict=True))
    serving, episode = serves(summary, current), current.episode
    scored = latest["scored"] > 0 and math.isfinite(latest["p_value"])
    alarm = current.sounding() is not None
    blamed = latest["blamed"][LIVE_LANE]
    muted = now < current.muted_until
    gathered = (latest["seq"] - current.rules.start) / settings.warm_up_readings
    silence = settings.silence_seconds
    learning: Literal["free", "protected"] = "protected" if current.rules.baseline else "free"
    return Condition(
        state=_state(latest["status"], latest["unfamiliar"], serving, episode),
        warm_up_progress=1.0 if serving else min(gathered, 0.99),
        run_in_seconds=max(0.0, -latest["running_seconds"]),
        learning="frozen" if settings.frozen else learning,
        readings_total=latest["readings"],
        scored_total=latest["scored"],
        small_p_total=latest["small_p"],
        unchained_total=latest["unchained"],
        latest_time=latest["time"] if latest["readings"] else None,
        distance=latest["distance"] if scored else None,
        p_value=latest["p_value"] if scored else None,
        in_chain=bool(latest["in_chain"]) if scored else None,
        alarm=alarm,
        alarm_sensor=current.sensors[blamed] if alarm and blamed >= 0 else None,
        drift=summary is not None
        and serving
        and (summary.drift or (alarm and summary.drift_in_alarm)),
        episode=episode,
        paging=bool(paging_episodes(current, settings, now)),
        muted=muted,
        allowed_silence_seconds=max(300, 10 * latest["period"]) if silence is None else silence,
        missing_sensors=current.missing,
        stuck_sensors=current.stuck,
        unwatched_sensors=unwatched_sensors(current.sensors, summary, settings) if summary else {},
        unwatched=unwatched(latest, current, now),
        clock_fault=clock_fault(latest, current, settings, now),
        unknown_sensors=settings.unknown_sensors(current.sensors),
        calibration=_calibration(latest, current, settings),
    )


def paging_episodes(current: Current, settings: AssetSettings, now: int) -> list[Episode]:
    """Resting ones too: whoever was paged is not told that it is resolved until it is."""
    if now < current.muted_until or settings.shadow:
        return []
    waiting = (each for each in current.open_episodes if not (each.past or each.acknowledged))
    return [each for each in waiting if now >= each.pages_from]


def is_silent(condition: Condition, last_seen: int, now: int) -> bool:
    """`last_seen` is when the latest reading arrived, whatever its timestamp said."""
    return now - last_seen > condition.allowed_silence_seconds * SECOND


def _state(
    status: int, unfamiliar: bool, serving: bool, episode: Episode | None
) -> Literal["warming_up", "stopped", "normal", "unfamiliar", "warning", "critical"]:
    if episode is not None:
        return episode.severity
    if status == Status.stopped:
        return "stopped"
    if not serving:
        return "warming_up"
    return "unfamiliar" if unfamiliar else "normal"


def _calibration(
    latest: dict[str, float], current: Current, settings: AssetSettings
) -> Calibration:
    checked = latest["checked"]
    share = latest["checked_small"] / checked if checked else None
    months = latest["scored"] * latest["period"] / MONTH_SECONDS
    allowed = months * settings.false_alarms_per_month
    unconfirmed = current.episodes_total - current.confirmed_total
    exceeded = unconfirmed > allowed + 3 * math.sqrt(allowed) + 2
    sounding, alarm_readings = current.sounding(), float(current.alarm_readings)
    if sounding and sounding.verdict != "fault":
        alarm_readings += latest["watched"] - sounding.last_turn
    # One alarm that never ends is no way to keep the promise.
    longest = TUNING.lapse_seconds * (2 + months)
    exceeded |= alarm_readings * latest["period"] > longest
    verified = allowed >= _PERIODS_TO_VERIFY and unconfirmed <= allowed + math.sqrt(allowed)
    return Calibration(
        small_p_share=share,
        holding=None if share is None or checked < _ENOUGH_TO_JUDGE else share <= _MOST_SMALL_P,
        promised_per_month=settings.false_alarms_per_month,
        measured_per_month=unconfirmed / months if months else None,
        months_watched=months,
        time_in_alarm=alarm_readings / latest["watched"] if latest["watched"] else None,
        budget="exceeded" if exceeded else "holding" if verified else "not_yet_verified",
    )
