"""What an asset's trends say now. It is small, so a whole fleet's can be read at once."""

from dataclasses import dataclass
from datetime import date

MOST_SENSORS = 5
NEAR_DAYS = 30
DAYS_TO_A_POINT = 3


@dataclass(frozen=True, slots=True)
class DaysToLimit:
    """Counted from the trend's last day. Four times in five, the truth is between the two ends."""

    limit: float
    earliest: float  # 0 once the limit is reached
    likely: float
    latest: float | None  # None if it may never come


@dataclass(frozen=True, slots=True)
class SensorTrend:
    sensor: str
    actual: float  # this and the next two are over the last few days, in the sensor's own units
    expected: float
    deviation: float
    size: float  # of the deviation, where 1 is the least that is both real and matters
    worsening: bool
    per_day: float | None  # how fast the deviation changes, while that is a real trend
    days_to_limit: DaysToLimit | None
    near_limit: bool  # it may be reached within `NEAR_DAYS`


@dataclass(frozen=True, slots=True)
class LeadingTrend(SensorTrend):
    """The sensor that most needs a person."""

    day: date  # the last that it counts
    series: tuple[float | None, ...]  # the deviation over the last 90 days, three to a point


@dataclass(frozen=True, slots=True)
class TrendSummary:
    leading: LeadingTrend | None = None
    sensors: tuple[SensorTrend, ...] = ()  # the first `MOST_SENSORS`, from the leading one on
    stamp: int = 0  # of what it was made from
