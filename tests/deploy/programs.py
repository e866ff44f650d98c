"""Finding and running the programs that the deployment's files are written for."""

import json
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest
import yaml

from tests.service import eventually

ROOT = Path(__file__).parents[2]
DOCKER = ROOT / "docker"


def program(*names):
    for name in names:
        if path := shutil.which(name) or shutil.which(name, path="/usr/sbin"):
            return path
    pytest.skip(f"{names[0]} is not on PATH")


def run(*command, **options):
    """Its output. It must succeed."""
    done = subprocess.run(list(map(str, command)), capture_output=True, check=False, **options)
    assert done.returncode == 0, (done.stdout + done.stderr).decode(errors="replace")
    return done.stdout


@contextmanager
def running(command, log, **options):
    with (
        log.open("a") as file,
        subprocess.Popen(list(map(str, command)), stdout=file, stderr=file, **options) as process,
    ):
        try:
            yield process
        finally:
            process.terminate()
            try:
                process.wait(30)
            finally:
                process.kill()


def wait_until_serving(url, process, log):
    def answers():
        assert process.poll() is None, log.read_text()
        try:
            return httpx.get(url).is_success
        except httpx.TransportError:
            return False

    eventually(answers, 240)


def edit(path, changes):
    text = path.read_text()
    for old, new in changes.items():
        assert old in text, f"{path.name} no longer says {old!r}"
        text = text.replace(old, str(new))
    path.write_text(text)


def checkout(folder):
    """A copy of the deployment's files, with secrets of its own."""
    shutil.copytree(DOCKER, folder / "docker", ignore=shutil.ignore_patterns("secrets"))
    shutil.copy(ROOT / "docker-compose.yml", folder)
    shutil.copytree(ROOT / "app/tailchain/store/redis", folder / "app/tailchain/store/redis")
    run("sh", folder / "docker" / "make-secrets.sh")
    return folder


def compose_config(folder, **variables):
    """The file as Compose understands it, with every profile on."""
    command = [program("docker-compose"), "--profile", "*", "config", "--format", "json"]
    return json.loads(run(*command, cwd=folder, env={"HOME": str(folder), **variables}))


def alert_rules():
    return {
        rule["alert"]: rule
        for path in sorted((DOCKER / "prometheus" / "rules").iterdir())
        for group in yaml.safe_load(path.read_text())["groups"]
        for rule in group["rules"]
        if "alert" in rule
    }
