"""The morning's list: why an asset needs a person, from the small parts of its state."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal, get_args

from tailchain.monitor.blindness import REASONS
from tailchain.monitor.condition import Condition
from tailchain.monitor.episodes import Episode
from tailchain.monitor.learning.summary import ModelSummary
from tailchain.monitor.readings import SECOND
from tailchain.monitor.results import Contributor
from tailchain.monitor.state import State
from tailchain.monitor.trends.summary import DAYS_TO_A_POINT, LeadingTrend

# The most pressing first.
Reason = Literal["critical", "near_limit", "worsening", "new", "unanswered", "unwatched", "in_hand"]

_ORDER = get_args(Reason)
_DAY = 86400
_NEW_SECONDS = 3 * _DAY  # so that Monday's list covers the weekend


@dataclass(frozen=True, slots=True)
class Need:
    """One asset's row. All after `reasons` is about the first of them."""

    asset: str
    reasons: tuple[Reason, ...]
    about: Literal["episode", "drift", "trend", "input"]
    age_seconds: float | None = None
    size: float | None = None  # 1 is the threshold of that episode, drift or trend
    sensor: str | None = None
    value: float | None = None
    expected: float | None = None
    episode: int | None = None
    over: bool = False  # that episode's alarm is off
    owner: str = ""
    work_order: str = ""
    failure_code: str = ""
    unwatched: str = ""  # what is wrong with its input, whichever reason is first
    trend: LeadingTrend | None = None

    @property
    def rank(self) -> tuple[int, float, str]:
        """Lowest first. Limits go by how soon they come, and the rest by size."""
        ahead = self.trend and self.reasons[0] == "near_limit" and self.trend.days_to_limit
        urgency = ahead.earliest if ahead else -(self.size or 0)
        return _ORDER.index(self.reasons[0]), urgency, self.asset


def need_of(
    asset: str, state: State, condition: Condition, summary: ModelSummary | None,
    trend: LeadingTrend | None, idle_seconds: float = 0,
) -> Need | None:  # fmt: skip
    """`idle_seconds` have passed since the latest reading arrived, whatever its clock said."""
    present = (condition.latest_time or 0) / SECOND + idle_seconds
    found = [_of_episode(asset, each, state, condition, present) for each in _live(state, present)]
    in_hand = {each.sensor for each in found if each.reasons == ("in_hand",)}
    if summary and summary.drift and condition.drift:
        found.append(_of_drift(asset, state, summary, trend, present))
    if trend and (trend.near_limit or (trend.worsening and trend.sensor not in in_hand)):
        reason: Reason = "near_limit" if trend.near_limit else "worsening"
        measure = trend.size, trend.sensor, trend.actual, trend.expected
        found.append(Need(asset, (reason,), "trend", _age_of(trend), *measure))
    silent = idle_seconds > condition.allowed_silence_seconds
    if trouble := "No readings are arriving." if silent else _input_trouble(condition):
        found.append(Need(asset, ("unwatched",), "input", idle_seconds if silent else None))
    if not found:
        return None
    found.sort(key=lambda each: each.rank)
    reasons = {reason for each in found for reason in each.reasons}
    first = found[0]
    lead = next((each for each in found if each.episode and each.sensor == first.sensor), first)
    return replace(
        first,
        reasons=("in_hand",) if condition.muted else tuple(sorted(reasons, key=_ORDER.index)),
        episode=lead.episode, owner=lead.owner, work_order=lead.work_order,
        failure_code=lead.failure_code, unwatched=trouble, trend=trend,
    )  # fmt: skip


def _live(state: State, present: float) -> Iterator[Episode]:
    """The open episodes, and the latest to close if nobody has looked at it."""
    current = state.current
    yield from current.open_episodes
    for each in (current.last_episode, current.last_past_episode):
        if each and each.end is not None and present - each.end / SECOND < _NEW_SECONDS:
            overhauled = each.first_seq < current.rules.start
            if not (each.answered or each.standing or overhauled):
                yield each


def _of_episode(
    asset: str, episode: Episode, state: State, condition: Condition, present: float
) -> Need:
    live, over = state.live[0], episode.quiet_since is not None
    age = max(present - episode.start / SECOND, 0)
    doubled_ago = (live["watched"] - episode.unanswered_since) * live["period"]
    reasons: tuple[Reason, ...] = ("new" if age < _NEW_SECONDS or episode.end else "unanswered",)
    if not over and doubled_ago < _DAY < (live["watched"] - episode.last_turn) * live["period"] / 2:
        reasons = ("worsening", *reasons)
    if episode.critical and not over:
        reasons = ("critical", *reasons)
    # An owner may not know that it has turned critical since, but an acknowledgement is cleared.
    if episode.acknowledged or (episode.answered and "critical" not in reasons):
        reasons = ("in_hand",)
    sounding = not (over or episode.backlog)
    sensor = condition.alarm_sensor if sounding else None
    parts = [each for each in episode.contributors if sensor in (None, each.sensor)]
    measure = _measure(parts[0]) if parts else (sensor or episode.sensors[0], None, None)
    return Need(
        asset, reasons, "episode", age, episode.peak_level, *measure, episode.id, over,
        **episode.assignment,
    )  # fmt: skip


def _of_drift(
    asset: str, state: State, summary: ModelSummary, trend: LeadingTrend | None, present: float
) -> Need:
    standing = [each for each in state.current.standing if each.episode not in summary.mended]
    sensor, value, expected = _measure(next(iter(summary.drift_sensors), None))
    age = _age_of(trend) if trend and trend.sensor == sensor else None
    if standing:
        age = max(present - standing[0].since / SECOND, 0)
    episode = standing[-1].episode if standing else None
    return Need(
        asset, ("unanswered",), "drift", age, summary.drift_level, sensor, value, expected, episode
    )


def _measure(part: Contributor | None) -> tuple[str | None, float | None, float | None]:
    return (part.sensor, part.value, part.expected) if part else (None, None, None)


def _age_of(trend: LeadingTrend) -> float | None:
    """How long its deviation has mattered, as far back as its series goes."""
    if trend.size < 1:
        return None
    points = 0
    for each in reversed(trend.series):
        if each is not None and each / trend.deviation * trend.size < 1:
            break
        points += 1
    return max(points, 1) * DAYS_TO_A_POINT * _DAY


def _input_trouble(condition: Condition) -> str:
    if condition.unwatched not in (None, "stopped", "delayed"):
        return REASONS[condition.unwatched]
    faults = {"Missing": condition.missing_sensors, "Stuck": condition.stuck_sensors}
    return " ".join(f"{fault}: {_some(names)}." for fault, names in faults.items() if names)


def _some(names: tuple[str, ...]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")
