"""The Compose file, the secrets and Grafana's files, as far as they can be checked at rest."""

import json
import re
import stat
import tomllib
from pathlib import Path

import pytest
import yaml
from packaging.requirements import Requirement

from docker.dashboards.__main__ import FOLDER, rendered
from tailchain.settings.config import load_config
from tailchain.store.redis import embedded
from tests.deploy.programs import DOCKER, ROOT, checkout, compose_config, run


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return checkout(tmp_path_factory.mktemp("checkout"))


@pytest.fixture(scope="module")
def config(folder):
    return compose_config(folder)


def mounted(service, path):
    """The file on the host that a container sees at `path`."""
    for mount in service["volumes"]:
        if Path(path).is_relative_to(mount["target"]):
            return Path(mount["source"]) / Path(path).relative_to(mount["target"])
    raise AssertionError(f"nothing is mounted at {path}")


def test_every_mounted_file_exists_and_any_user_may_read_it(config):
    mounts = [
        each for service in config["services"].values() for each in service.get("volumes", ())
    ]
    binds = [mount for mount in mounts if mount["type"] == "bind"]
    assert all(mount["read_only"] for mount in binds)
    assert {mount["source"] for mount in mounts if mount not in binds} == set(config["volumes"])
    sources = [mount["source"] for mount in binds]
    for source in sources + [secret["file"] for secret in config["secrets"].values()]:
        assert Path(source).stat().st_mode & stat.S_IROTH, source


def test_every_service_is_pinned_confined_and_restarted(config):
    for name, service in config["services"].items():
        if "build" not in service:
            assert re.search(r":v?\d+\.\d+\.\d+", service["image"]), name
            assert service["user"] not in ("root", "0"), name
        assert service["read_only"], name
        assert service["restart"] == "unless-stopped", name
        assert "max-size" in service["logging"]["options"], name
        assert "healthcheck" in service or name == "simulator", name


def test_redis_is_of_the_release_line_that_the_service_is_tested_on(config):
    assert config["services"]["redis"]["image"].startswith(f"redis:{embedded._RELEASE}.")


def test_only_ports_that_ask_for_a_secret_are_ever_published(folder, config):
    def published(services):
        return {
            name: port["host_ip"]
            for name, each in services.items()
            for port in each.get("ports", ())
        }

    opened = compose_config(folder, PUBLISH_ADDRESS="0.0.0.0")
    assert published(config["services"]) == {"gateway": "127.0.0.1", "grafana": "127.0.0.1"}
    assert published(opened["services"]) == {"gateway": "0.0.0.0", "grafana": "0.0.0.0"}
    assert list(config["services"]["redis"]["networks"]) == ["store"]
    assert config["networks"]["store"]["internal"]


def test_replica_counts_are_settings(folder):
    services = compose_config(folder, API_REPLICAS="3", WORKER_REPLICAS="2")["services"]
    assert [services[name]["deploy"]["replicas"] for name in ("api", "worker")] == [3, 2]


def test_secrets_are_private_random_and_made_once(tmp_path):
    def made(folder):
        paths = (folder / "docker/secrets").iterdir()
        return {path.name: path.read_text() for path in paths if path.is_file()}

    first, second = made(checkout(tmp_path / "a")), made(checkout(tmp_path / "b"))
    assert all(re.fullmatch("[0-9a-f]{48}", secret) for secret in first.values())
    assert len({*first.values(), *second.values()}) == 2 * len(first)

    secrets = tmp_path / "a/docker/secrets"
    (secrets / "send_token").unlink()
    (secrets / "mqtt/client.key").touch(0o600)
    run("sh", "make-secrets.sh", cwd=secrets.parent, umask=0o077)
    again = made(tmp_path / "a")
    assert {name for name in first if first[name] != again[name]} == {"send_token"}
    assert stat.S_IMODE(secrets.stat().st_mode) == 0o700
    files = (path for path in secrets.rglob("*") if path.is_file())
    assert {stat.S_IMODE(path.stat().st_mode) for path in files} == {0o644}


def test_the_settings_file_s_examples_are_valid(tmp_path, monkeypatch):
    examples = re.sub(r"(?m)^# (?=\[|\w+ = )", "", (DOCKER / "tailchain.toml").read_text())
    (tmp_path / "examples.toml").write_text(examples)
    monkeypatch.setenv("TAILCHAIN_CONFIG", str(tmp_path / "examples.toml"))
    assert load_config().groups["trains"]["silence_seconds"] == 3600


def test_the_image_s_pins_meet_the_project_s_needs():
    pins = dict(line.split("==") for line in (DOCKER / "requirements.txt").read_text().split())
    for text in tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]:
        need = Requirement(text)
        assert pins.get(need.name, "0") in need.specifier, f"{text}: run `make pins`"


def test_the_committed_dashboards_are_current():
    committed = {path.name: path.read_text() for path in FOLDER.iterdir()}
    assert committed == rendered(), "run `make dashboards`"


def test_grafana_s_files_point_at_what_is_mounted(config):
    grafana = config["services"]["grafana"]

    def provisioned(kind):
        path = mounted(grafana, f"/etc/grafana/provisioning/{kind}/tailchain.yml")
        return yaml.safe_load(path.read_text())

    (provider,) = provisioned("dashboards")["providers"]
    boards = mounted(grafana, provider["options"]["path"]).glob("*.json")
    uids = {json.loads(path.read_text())["uid"] for path in boards}
    linking = [*FOLDER.iterdir(), *(DOCKER / "prometheus" / "rules").iterdir()]
    links = re.findall(r"/d/([\w-]+)", "".join(path.read_text() for path in linking))
    assert {*links, "tailchain-fleet"} == uids
    home = grafana["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"]
    assert mounted(grafana, home).is_file()
    for source in provisioned("datasources")["datasources"]:
        host, port = source["url"].removeprefix("http://").split(":")
        assert f":{port}/" in config["services"][host]["healthcheck"]["test"][-1]
