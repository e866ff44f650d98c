"""The metrics of one asset. Each is a few series at most, however many sensors it has."""

from collections.abc import Iterable, Iterator

from tailchain.api.metrics.trends import TREND_HELP, Labelled, trend_series
from tailchain.api.status import CONCERNS, concern_of, condition_of
from tailchain.monitor.condition import Condition, paging_episodes
from tailchain.monitor.episodes import Episode
from tailchain.monitor.readings import SECOND
from tailchain.store.overview import Overview

_SENSORS_NAMED = 3

# Without the `tailchain_` prefix. A name ending in `_total` is a counter.
HELP = {
    "asset_info": "The asset's group and labels.",
    "asset_damaged": "Present while the asset's stored state cannot be read.",
    "concern_rank": "The asset's worst concern, from 0 (normal) to 9 (critical).",
    "distance": "Distance of the latest reading.",
    "p_value": "P-value of the latest reading.",
    "in_chain": "Whether the latest reading would join a chain.",
    "alarm_distance": "The distance at which the alarm comes on.",
    "readings_total": "Distinct readings taken, history aside.",
    "scored_readings_total": "Readings that got a p-value.",
    "small_p_values_total": "Readings with a p-value under 0.01.",
    "unchained_readings_total": "Readings that would join no chain.",
    "rejected_total": "Readings, lines and messages rejected.",
    "last_seen_timestamp_seconds": "When the latest reading arrived.",
    "allowed_silence_seconds": "How long the asset may send nothing.",
    "alarm": "Whether the alarm is on. It is off while an open episode rests.",
    "paging": "Whether an open episode should page someone now.",
    "paging_episode": "Number of each such episode, with the asset's group and labels.",
    "muted": "Whether an operator has muted the asset.",
    "shadow": "Whether the asset records episodes without paging.",
    "episodes_total": "Episodes opened, past ones included.",
    "past_episodes_total": "Episodes found in a backlog, counted when their alarm goes off.",
    "episode": "Number of each open episode, the last closed and the last past one.",
    "episode_assignment": "The owner, work order and failure code of those that have any.",
    "contributor_share": "A sensor's share of the blame at the open episode's peak.",
    "drift": "Whether the asset has moved well away from its baseline.",
    "drift_level": "Distance from the baseline, where 1 is the threshold.",
    "drifting_sensors": "How many sensors are named for a drift. Present during one.",
    "faulty_sensors": "How many sensors are missing or stuck. Present while any is.",
    "unwatched": "Present while something keeps the asset from being judged, or from paging.",
    "clock_fault": "Present while the sender's clock is ahead or behind, or has just stepped back.",
    "small_p_ratio": "Share of recent readings outside episodes with a p-value under 0.01.",
    "calibration_holding": "Whether that share is near the promised 0.01.",
    "false_alarm_budget_ratio": "Unconfirmed episodes a month, over the number promised.",
    "warm_up_ratio": "Progress towards the first model.",
    "window_fill_ratio": "How full the window is.",
    "model_version": "Version of the model that serves.",
    "model_timestamp_seconds": "When that model was published.",
    "refit_due": "Whether the asset is waiting for the worker.",
    "refit_duration_seconds": "How long the latest fit took.",
    "refits_total": "Models published.",
    "refit_failures_total": "Fits that failed.",
    **TREND_HELP,
}


def _plain_values(overview: Overview, condition: Condition, now: int) -> dict[str, float | None]:
    """Those with the label `asset` alone. None leaves a series out."""
    current, summary, fitting = overview.state.current, overview.summary, overview.fitting
    calibration, measured = condition.calibration, condition.calibration.measured_per_month
    return {
        "concern_rank": CONCERNS.index(concern_of(overview, condition, now)),
        "distance": condition.distance,
        "p_value": condition.p_value,
        "in_chain": condition.in_chain,
        "alarm_distance": summary.alarm_distance if summary else None,
        "readings_total": condition.readings_total,
        "scored_readings_total": condition.scored_total,
        "small_p_values_total": condition.small_p_total,
        "unchained_readings_total": condition.unchained_total,
        "rejected_total": overview.rejected_total,
        "last_seen_timestamp_seconds": overview.last_seen / SECOND or None,
        "allowed_silence_seconds": condition.allowed_silence_seconds,
        "alarm": condition.alarm,
        "paging": condition.paging,
        "muted": condition.muted,
        "shadow": overview.configuration.effective.shadow,
        "episodes_total": current.episodes_total,
        "past_episodes_total": current.past_episodes_total,
        "drift": condition.drift,
        "drift_level": summary.drift_level if summary else None,
        "small_p_ratio": calibration.small_p_share,
        "calibration_holding": calibration.holding,
        "false_alarm_budget_ratio": measured and measured / calibration.promised_per_month,
        "warm_up_ratio": condition.warm_up_progress,
        "window_fill_ratio": summary.window_fill if summary else None,
        "model_version": summary.version if summary else None,
        "model_timestamp_seconds": fitting.fitted_at / SECOND if summary else None,
        "refit_due": overview.fit_due,
        "refit_duration_seconds": fitting.seconds if summary else None,
        "refits_total": fitting.total,
        "refit_failures_total": fitting.failures,
    }


def _labelled_values(overview: Overview, condition: Condition, now: int) -> Iterator[Labelled]:
    current, configuration = overview.state.current, overview.configuration
    info = {"group": configuration.group or "", **configuration.effective.labels}
    yield "asset_info", info, 1
    # A closed one pages if it has only just opened, which in an upload a standing one may have.
    closed = "standing" if current.last_episode and current.last_episode.standing else "closed"
    shown = [(closed, current.last_episode), ("past", current.last_past_episode)]
    shown += [("open", each) for each in current.open_episodes if not each.past]
    for kind, episode in shown:
        if episode is not None:
            labels = {"kind": kind, "acknowledged": str(episode.acknowledged).lower()}
            yield "episode", _episode_labels(episode) | labels, episode.id
    for number, assignment in {each.id: each.assignment for _, each in shown if each}.items():
        if any(assignment.values()):
            yield "episode_assignment", {"episode": str(number), **assignment}, 1
    # A rule cannot join labels that it does not know to several episodes, so these bring them.
    for episode in paging_episodes(current, configuration.effective, now):
        yield "paging_episode", info | _episode_labels(episode), episode.id
    for each in current.episode.contributors if current.episode else ():
        yield "contributor_share", {"sensor": each.sensor}, each.share
    if condition.drift and overview.summary is not None:
        drifting = [each.sensor for each in overview.summary.drift_sensors]
        yield "drifting_sensors", {"sensors": _named(drifting)}, len(drifting)
    yield from trend_series(overview.trends)
    if condition.unwatched:
        yield "unwatched", {"cause": condition.unwatched}, 1
    if condition.clock_fault:
        yield "clock_fault", {"fault": condition.clock_fault}, 1
    for fault, sensors in (("missing", current.missing), ("stuck", current.stuck)):
        if sensors:
            yield "faulty_sensors", {"fault": fault, "sensors": _named(sensors)}, len(sensors)


def series_of(overview: Overview, now: int) -> Iterator[Labelled]:
    condition, asset = condition_of(overview, now), {"asset": overview.name}
    for name, value in _plain_values(overview, condition, now).items():
        if value is not None:
            yield name, asset, value
    for name, labels, number in _labelled_values(overview, condition, now):
        yield name, asset | labels, number


def _episode_labels(episode: Episode) -> dict[str, str]:
    sensors = _named(episode.sensors)
    return {"episode": str(episode.id), "severity": episode.severity, "sensors": sensors}


def _named(sensors: Iterable[str]) -> str:
    return ", ".join(list(sensors)[:_SENSORS_NAMED])
