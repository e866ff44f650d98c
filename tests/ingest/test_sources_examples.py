"""Telegraf itself is not run here, so its example files are checked only this far."""

import re
import tomllib
from pathlib import Path

from tailchain.ingest.assembly.mapping import Mapping
from tailchain.ingest.files import FileOptions
from tailchain.settings.config import Config
from tailchain.settings.mqtt import MqttSettings

ROOT = Path(__file__).parents[2]


def telegraf(name):
    return tomllib.loads((ROOT / "docker" / "telegraf" / f"{name}.conf").read_text())


def test_the_telegraf_examples_name_their_assets_and_flush_within_the_wait():
    [group] = telegraf("opcua")["inputs"]["opcua"][0]["group"]
    [request] = telegraf("modbus")["inputs"]["modbus"][0]["request"]
    assert telegraf("opcua")["inputs"]["opcua"][0].keys() >= {"certificate", "private_key"}
    assert Mapping().asset_of(group["default_tags"])
    assert Mapping().asset_of(request["tags"])
    assert int(telegraf("output")["agent"]["flush_interval"][:-1]) < Mapping().wait_seconds


def test_the_docs_cover_every_option_and_their_examples_load():
    files, sources = ((ROOT / "docs" / name).read_text() for name in ("files.md", "sources.md"))
    assert [
        o for o in FileOptions.__annotations__ if f"--{o.strip('_').replace('_', '-')}" not in files
    ] == []
    settings = [*Mapping.model_fields, *MqttSettings.model_fields]
    assert [name for name in settings if f"`{name}`" not in sources] == []
    examples = [tomllib.loads(text) for text in re.findall(r"```toml\n(.*?)```", sources, re.S)]
    assert len([Config(**example) for example in examples]) == 2
