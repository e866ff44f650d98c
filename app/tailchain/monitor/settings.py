"""What a user may set for an asset or a group of assets."""

from collections.abc import Collection
from functools import cached_property
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, field_validator

from tailchain.monitor.readings import MAX_MAGNITUDE, MAX_SENSORS
from tailchain.monitor.running_rule import RunningRule, parse_rule

MONTH_SECONDS = 30 * 86400

Name = Annotated[str, StringConstraints(min_length=1, max_length=200)]
Names = Annotated[tuple[Name, ...], Field(max_length=MAX_SENSORS)]
Seconds = Annotated[float, Field(ge=0, le=10 * 365 * 86400)]
Amount = Annotated[float, Field(ge=-MAX_MAGNITUDE, le=MAX_MAGNITUDE)]
Kind = Literal["plain", "counter", "angle", "radians"]
LabelName = Annotated[str, StringConstraints(pattern=r"^[a-z][a-z0-9_]{0,39}$")]


class AssetSettings(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True
    )

    false_alarms_per_month: float = Field(1.0, ge=0.001, le=1000)
    """False alarm episodes to tolerate for this asset in 30 days."""
    context: Names = ()
    """Sensors that describe the conditions (speed, load, ambient). They are never blamed."""
    ignore: Names = ()
    """Sensors to leave out, such as retired ones."""
    kinds: dict[Name, Kind] = Field(default_factory=dict, max_length=MAX_SENSORS)
    """What a sensor is, where its values have misled Tailchain."""
    limits: dict[Name, Amount] = Field(default_factory=dict, max_length=MAX_SENSORS)
    """For some sensors, the daily mean at which to act. A trend towards it gets a date."""
    least_deviations: dict[Name, Annotated[Amount, Field(gt=0)]] = Field(
        default_factory=dict, max_length=MAX_SENSORS
    )
    """For some sensors, the least deviation from expected that matters in a trend or a mode."""
    running_when: Name | None = None
    """A rule such as 'speed > 100 and load > 5'. While it is false the machine is stopped."""
    settling_seconds: Seconds = 60
    """How long after a start the machine still counts as stopped."""
    silence_seconds: Seconds | None = None
    """Silence to allow. By default ten sample periods, and at least five minutes."""
    shadow: bool = False
    """Record episodes without paging."""
    frozen: bool = False
    """Stop all learning after the first fit."""
    labels: dict[LabelName, Name] = Field(default_factory=dict, max_length=8)
    """Labels such as site and type, for dashboards and alert routing."""
    k: int = Field(5, ge=1, le=50)
    """Which neighbour's distance is measured."""
    metric: Literal["euclidean", "manhattan"] = "euclidean"
    """How distance is measured."""
    window_rows: int = Field(2048, ge=256, le=50_000)
    """How many readings the reference holds."""
    window_seconds: Seconds = 400 * 86400
    """How much running time those readings are spread over."""
    warm_up_readings: int = Field(300, ge=50, le=50_000)
    """Readings needed before the first model, when there is no history."""
    learning_seconds: Seconds = 86400
    """How long an asset without history learns everything it sees."""

    @field_validator("running_when")
    @classmethod
    def _rule_parses(cls, text: str | None) -> str | None:
        if text is not None:
            parse_rule(text)
        return text

    def unknown_sensors(self, sensors: Collection[str]) -> tuple[str, ...]:
        """Those that it names and that are not among `sensors`, unless there are none yet."""
        ruling = self.running_rule.sensors if self.running_rule else ()
        trended = (*self.limits, *self.least_deviations)
        named = dict.fromkeys((*ruling, *self.context, *self.ignore, *self.kinds, *trended))
        return tuple(name for name in named if name not in sensors) if sensors else ()

    @cached_property
    def running_rule(self) -> RunningRule | None:
        return None if self.running_when is None else parse_rule(self.running_when)
