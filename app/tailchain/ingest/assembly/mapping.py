"""The settings that say how live sources name assets and sensors."""

import re
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, SecretStr, field_validator

from tailchain.ingest.holds import LONGEST_HOLD
from tailchain.ingest.quality import Scheme
from tailchain.monitor.readings import SECOND

Texts = Annotated[
    tuple[str, ...], BeforeValidator(lambda given: (given,) if isinstance(given, str) else given)
]
_STRICT = ConfigDict(
    frozen=True,
    extra="forbid",
    allow_inf_nan=False,
    use_attribute_docstrings=True,
    hide_input_in_errors=True,
)


class Mapping(BaseModel):
    model_config = _STRICT

    asset: Texts = ("asset",)
    """The tags or labels whose values, joined by '/', name the asset."""
    sensor: Texts = ("sensor",)
    """The tags or labels whose values go before a field's name, to name the sensor."""
    wait_seconds: float = Field(12, gt=0, le=3600)
    """How long an incomplete reading waits for its other sensors."""
    hold_seconds: float | None = Field(None, ge=0, le=LONGEST_HOLD // SECOND)
    """How long a silent sensor's last value stands in for it. By default, its pace decides."""
    together_seconds: float = Field(0.05, ge=0, le=3600)
    """How far apart different sensors' timestamps may be within one reading."""
    quality: Scheme | None = None
    """What a quality that is a number means. By default 1 and 192 to 255 are good."""
    counters: re.Pattern[str] = re.compile(r".*_(total|count|sum|bucket|created)")
    """Prometheus metrics that only ever grow, and so are refused."""

    @property
    def hold(self) -> int | None:
        return None if self.hold_seconds is None else round(self.hold_seconds * SECOND)

    def asset_of(self, tags: dict[str, str]) -> str:
        return "/".join(tags[tag] for tag in self.asset if tags.get(tag))

    def sensor_of(self, tags: dict[str, str]) -> str:
        return ".".join(tags[tag] for tag in self.sensor if tags.get(tag))


class MqttSettings(BaseModel):
    model_config = _STRICT

    url: str | None = Field(None, pattern=r"^mqtts?://[^@/]+/?$")
    """The broker, as mqtt://host:1883, or mqtts://host:8883 for TLS."""
    version: Literal["5", "3.1.1"] = "5"
    username: str | None = None
    password: SecretStr | None = None
    ca_file: str | None = None
    """The certificate of the authority that signed the broker's, if not a public one."""
    client_id: str = Field("tailchain", min_length=1)
    """The session in which the broker keeps messages while the subscriber is away."""
    topics: Texts = Field(("tailchain/{asset}", "tailchain/{asset}/{sensor}"), min_length=1)
    """Topic filters in which {asset} and {sensor} each stand for one level."""

    @field_validator("topics")
    @classmethod
    def _levels_are_whole(cls, topics: tuple[str, ...]) -> tuple[str, ...]:
        level = r"(\{asset\}|\{sensor\}|\+|[^/{}+#]*)"
        for topic in topics:
            if not topic or not re.fullmatch(rf"({level}/)*({level}|#)", topic):
                raise ValueError(
                    f"in {topic!r}, each level must be plain text, {{asset}}, {{sensor}}, + "
                    "or a final #"
                )
        return topics
