"""The settings that say how live sources name assets and sensors."""

import re
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from tailchain.ingest.holds import LONGEST_HOLD
from tailchain.ingest.quality import Scheme
from tailchain.monitor.readings import SECOND

Texts = Annotated[
    tuple[str, ...], BeforeValidator(lambda given: (given,) if isinstance(given, str) else given)
]


class Mapping(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        hide_input_in_errors=True,
    )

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
    counters: re.Pattern[str] = re.compile(r".*_(count|sum|bucket|created)")
    """Prometheus metrics to refuse: by default, the parts of histograms and summaries."""

    @property
    def hold(self) -> int | None:
        return None if self.hold_seconds is None else round(self.hold_seconds * SECOND)

    def asset_of(self, tags: dict[str, str]) -> str:
        return "/".join(tags[tag] for tag in self.asset if tags.get(tag))

    def sensor_of(self, tags: dict[str, str]) -> str:
        return ".".join(tags[tag] for tag in self.sensor if tags.get(tag))
