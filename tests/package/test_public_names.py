"""Users' programs and dashboards call these names. Add to them freely, but never rename one."""

import inspect
import re
import tomllib
from dataclasses import fields
from pathlib import Path

import pytest
import typer

import tailchain
from tailchain.cli.main import app
from tailchain.ingest.assembly.mapping import Mapping
from tailchain.settings.config import Config
from tailchain.settings.mqtt import MqttSettings
from tests.service import running_service

PINNED = Path(__file__).with_name("public_names.toml")


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with running_service(tmp_path_factory.mktemp("service")) as service:
        yield service


def python_names(_):
    members = [*vars(tailchain.Monitor), *vars(tailchain.Monitor())]
    names = {
        "tailchain": [name for name in tailchain.__all__ if getattr(tailchain, name)],
        "Monitor": [name for name in members if not name.startswith("_")],
        "EpisodeView": [each.name for each in fields(tailchain.EpisodeView)],
    }
    for name, method in inspect.getmembers(tailchain.Monitor, inspect.isfunction):
        names[f"Monitor.{name}"] = list(inspect.signature(method).parameters)[1:]
    return names


def commands(_):
    return {
        name: [flag for each in command.params for flag in each.opts if flag.startswith("--")]
        for name, command in typer.main.get_command(app).commands.items()
    }


def settings(_):
    models = {"service": Config, "mapping": Mapping, "mqtt": MqttSettings}
    return {name: list(model.model_fields) for name, model in models.items()}


def routes(service):
    return {
        f"{method.upper()} {path}": [
            each["name"] for each in operation.get("parameters", ()) if each["in"] == "query"
        ]
        for path, methods in service.http.get("/openapi.json").json()["paths"].items()
        for method, operation in methods.items()
    }


def json_fields(service):
    schemas = service.http.get("/openapi.json").json()["components"]["schemas"]
    return {name: list(schema.get("properties", ())) for name, schema in schemas.items()}


def metrics(service):
    found = {}
    for name, kind in re.findall(r"^# TYPE (\S+) (\S+)", service.http.get("/metrics").text, re.M):
        found.setdefault(kind, []).append(name)
    return found


KINDS = [python_names, commands, settings, routes, json_fields, metrics]


@pytest.mark.parametrize("kind", KINDS)
def test_no_public_name_is_lost(service, kind):
    pinned, found = tomllib.loads(PINNED.read_text())[kind.__name__], kind(service)
    assert not pinned.keys() - found.keys()
    lost = {owner: set(names.split()) - set(found[owner]) for owner, names in pinned.items()}
    assert not {owner: names for owner, names in lost.items() if names}
