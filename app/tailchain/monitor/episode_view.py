"""An episode as users see it, in Python and in the API."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any, Literal

import msgspec

from tailchain.monitor.episodes import Episode
from tailchain.monitor.readings import to_datetime
from tailchain.monitor.results import Contributor


@dataclass(slots=True)
class EpisodeView:
    asset: str
    id: int
    start: datetime
    end: datetime | None
    severity: Literal["warning", "critical"]
    sensors: tuple[str, ...]
    contributors: tuple[Contributor, ...]
    peak_time: datetime
    peak_distance: float
    peak_p_value: float
    peak_level: float
    past: bool
    acknowledged: bool
    verdict: Literal["fault", "normal"] | None
    note: str
    resting: bool  # open, with its alarm off
    quiet_since: datetime | None  # None while its alarm is on
    standing: bool  # nobody answered it, so it was learnt as a standing change
    owner: str
    work_order: str
    failure_code: str

    @staticmethod
    def of(asset: str, each: Episode) -> EpisodeView:
        return EpisodeView(
            asset=asset,
            id=each.id,
            start=to_datetime(each.start),
            end=None if each.end is None else to_datetime(each.end),
            severity=each.severity,
            sensors=each.sensors,
            contributors=each.contributors,
            peak_time=to_datetime(each.peak_time),
            peak_distance=each.peak_distance,
            peak_p_value=each.peak_p_value,
            peak_level=each.peak_level,
            past=each.past or each.backlog,
            acknowledged=each.acknowledged,
            verdict=each.verdict,
            note=each.note,
            resting=each.resting,
            quiet_since=None if each.quiet_since is None else to_datetime(each.quiet_since),
            standing=each.standing,
            **each.assignment,
        )


def episode_columns(episodes: Sequence[EpisodeView]) -> dict[str, list[Any]]:
    """The cells of a CSV with a row for each episode."""

    def cell(value: Any) -> Any:
        if isinstance(value, tuple):
            return msgspec.json.encode(value).decode()
        return msgspec.to_builtins(value) if isinstance(value, datetime) else value

    names = [field.name for field in fields(EpisodeView)]
    return {name: [cell(getattr(each, name)) for each in episodes] for name in names}
