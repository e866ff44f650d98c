"""The settings under [mqtt]."""

from typing import Literal, Self

from pydantic import BaseModel, Field, SecretStr, field_validator, model_validator

from tailchain.ingest.assembly.mapping import Mapping, Texts
from tailchain.ingest.formats.mqtt.topics import check_patterns


class MqttSettings(BaseModel):
    model_config = Mapping.model_config

    url: str | None = Field(None, pattern=r"^mqtts?://[^@/]+/?$")
    """The broker, as mqtt://host:1883, or mqtts://host:8883 for TLS."""
    version: Literal["5", "3.1.1"] = "5"
    username: str | None = None
    password: SecretStr | None = None
    ca_file: str | None = None
    """The certificate of the authority that signed the broker's, if not a public one."""
    cert_file: str | None = None
    """The subscriber's own certificate, for a broker that asks for one."""
    key_file: str | None = None
    """Its private key, unless that is in the same file."""
    client_id: str = Field("tailchain", min_length=1)
    """The session in which the broker keeps messages while the subscriber is away."""
    topics: Texts = Field(("tailchain/{asset}", "tailchain/{asset}/{sensor}"), min_length=1)
    """Topic filters in which {asset} and {sensor} each stand for one level."""
    sparkplug_folders: int = Field(0, ge=0, le=10)
    """How many leading folders of a Sparkplug metric's name belong to its asset's name."""
    sparkplug_rebirth: bool = True
    """Whether to ask a Sparkplug node for its birth when that was missed."""

    @field_validator("topics")
    @classmethod
    def _topics_can_be_subscribed(cls, topics: tuple[str, ...]) -> tuple[str, ...]:
        check_patterns(topics)
        return topics

    @model_validator(mode="after")
    def _certificate_is_used(self) -> Self:
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs cert_file")
        if self.cert_file and self.url and not self.url.startswith("mqtts:"):
            raise ValueError("cert_file needs a url that starts with mqtts://")
        return self
