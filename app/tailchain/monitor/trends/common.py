"""When most of a group moves the same way on one sensor, the cause is one that they share."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import median_low
from typing import Literal, NamedTuple

from tailchain.monitor.episodes import Episode
from tailchain.monitor.trends.report import Trends
from tailchain.monitor.trends.siblings import Difference, Profile, compare_siblings
from tailchain.monitor.trends.summary import MOST_SENSORS, SensorTrend
from tailchain.monitor.trends.tables import HOUR

_TOGETHER = 24 * HOUR  # episodes that began farther apart are each their own

Direction = Literal["up", "down"]


class Member(NamedTuple):
    asset: str
    open_episodes: Sequence[Episode]
    trends: Sequence[SensorTrend]

    @staticmethod
    def of(asset: str, episodes: Sequence[Episode], trends: Trends) -> Member:
        still_open = [each for each in episodes if each.end is None]
        return Member(asset, still_open, trends.outlook[:MOST_SENSORS])


@dataclass(frozen=True, slots=True)
class CommonCause:
    sensor: str
    direction: Direction
    assets: tuple[str, ...]
    out_of: int  # the group's machines that have a model
    episodes: dict[str, int]  # those of the assets' open episodes that it accounts for


@dataclass(frozen=True, slots=True)
class GroupComparison:
    assets: int
    differences: list[Difference]
    common_causes: list[CommonCause]

    @staticmethod
    def of(profiles: Mapping[str, Profile], members: Sequence[Member]) -> GroupComparison:
        """Every machine has a profile, if only an empty one. The members are those with a model."""
        return GroupComparison(len(profiles), compare_siblings(profiles), common_causes(members))


class _Move(NamedTuple):
    asset: str
    episode: Episode | None


def common_causes(members: Sequence[Member]) -> list[CommonCause]:
    moves: defaultdict[tuple[str, Direction], list[_Move]] = defaultdict(list)
    for member in members:
        for sensor, deviation, episode in _moves_of(member):
            moves[sensor, "up" if deviation > 0 else "down"].append(_Move(member.asset, episode))
    found, half = [], max(len(members) / 2, 1)
    for (sensor, direction), own in sorted(moves.items(), key=lambda item: item[0]):
        middle = median_low([each.episode.start for each in own if each.episode] or [0])
        episodes = {a: e.id for a, e in own if e and abs(e.start - middle) <= _TOGETHER}
        assets = tuple(sorted({*episodes, *(each.asset for each in own if not each.episode)}))
        if len(assets) > half:
            # One machine's new alarm is its own, even if the others have long been drifting.
            episodes = episodes if len(episodes) > half else {}
            found.append(CommonCause(sensor, direction, assets, len(members), episodes))
    return found


def _moves_of(member: Member) -> Iterator[tuple[str, float, Episode | None]]:
    for episode in member.open_episodes:
        for blamed in episode.contributors[: 0 if episode.past else 1]:
            yield blamed.sensor, blamed.value - blamed.expected, episode
    for trend in member.trends:
        if trend.size >= 1:
            yield trend.sensor, trend.deviation, None
