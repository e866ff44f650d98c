"""The service's settings: flags win over TAILCHAIN_* variables, which win over one TOML file."""

import os
import tomllib
from pathlib import Path
from typing import Annotated, Any

import platformdirs
from pydantic import Field, SecretStr, ValidationError, field_validator, model_validator
from pydantic_settings import (
    BaseSettings,
    EnvSettingsSource,
    InitSettingsSource,
    SettingsConfigDict,
    SettingsError,
)

from tailchain.errors import BadInput
from tailchain.ingest.assembly.mapping import Mapping
from tailchain.monitor.settings import AssetSettings, Name
from tailchain.settings.layers import AssetLayer, GroupLayer, Layer, check_labels, explain, resolve
from tailchain.settings.mqtt import MqttSettings

_DEFAULT_FILE = Path("tailchain.toml")
_SECRETS = ("token", "send_token", "read_token", "redis_password")

Token = Annotated[SecretStr, Field(min_length=1)]


class Config(BaseSettings, AssetSettings):
    """The inherited asset settings are the defaults for every asset."""

    model_config = SettingsConfigDict(
        env_prefix="TAILCHAIN_", env_nested_delimiter="__", env_ignore_empty=True, extra="forbid"
    )

    host: str = "127.0.0.1"
    port: int = Field(8000, ge=0, le=65535)
    url: str | None = None
    data_dir: Path = platformdirs.user_data_path("tailchain")
    redis_url: SecretStr | None = None
    redis_may_lose_data: bool = False
    redis_server: Path | None = None
    processes: int = Field(1, ge=1, le=64)
    workers: int = Field(1, ge=0, le=64)
    max_assets: int = Field(10_000, ge=1)
    cache_megabytes: int = Field(4096, ge=0)

    token: Token | None = None
    send_token: Token | None = None
    read_token: Token | None = None
    redis_password: Token | None = None
    token_file: Path | None = None
    send_token_file: Path | None = None
    read_token_file: Path | None = None
    redis_password_file: Path | None = None

    mapping: Mapping = Mapping()
    mqtt: MqttSettings = MqttSettings()
    groups: dict[Name, GroupLayer] = {}
    assets: dict[Name, AssetLayer] = {}

    _labels_are_free = field_validator("labels")(check_labels)

    @model_validator(mode="before")
    @classmethod
    def _read_secret_files(cls, given: dict[str, Any]) -> dict[str, Any]:
        for name in _SECRETS:
            if path := given.get(f"{name}_file"):
                if given.get(name):
                    raise ValueError(f"set {name} or {name}_file, not both")
                try:
                    given = given | {name: Path(path).read_text().strip()}
                except OSError as error:
                    raise ValueError(f"{name}_file: cannot read {path}: {error.strerror}") from None
        return given

    @classmethod
    def settings_customise_sources(cls, *_: Any, **sources: Any) -> tuple[Any, ...]:
        from_file = InitSettingsSource(cls, _read_file())
        return sources["init_settings"], EnvSettingsSource(cls), from_file

    @property
    def has_tokens(self) -> bool:
        return bool(self.token or self.send_token or self.read_token)

    def asset_defaults(self) -> Layer:
        return self.model_dump(mode="json", include=set(AssetSettings.model_fields))

    def group_and_settings(self, asset: str) -> tuple[str | None, AssetSettings]:
        """With no service to ask, they come from the flags, variables and file alone."""
        return resolve(asset, self.asset_defaults(), self.groups, self.assets.get(asset, {}))

    def redis_address(self) -> tuple[str, str | None]:
        """The URL and password of a Redis that must have been given."""
        if self.redis_url is None:
            raise BadInput("give --redis-url or set TAILCHAIN_REDIS_URL")
        password = self.redis_password and self.redis_password.get_secret_value()
        return self.redis_url.get_secret_value(), password or None


def load_config(**flags: Any) -> Config:
    """A flag that is None was not given."""
    try:
        return Config(**{name: value for name, value in flags.items() if value is not None})
    except ValidationError as error:
        raise BadInput(f"bad setting: {explain(error.errors())}") from None
    except SettingsError as error:
        raise BadInput(f"bad setting: {error}; write lists and tables as JSON") from None


def _read_file() -> dict[str, Any]:
    path = Path(os.environ.get("TAILCHAIN_CONFIG") or _DEFAULT_FILE)
    if path == _DEFAULT_FILE and not path.exists():
        return {}
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise BadInput(f"cannot read the settings file {path}: {error}") from None
