"""Does without an engine what the Dockerfile and the Compose file say.

A folder stands in for the file system, free loopback ports for the network, and a user who may
write only to /tmp and /data for the read-only container.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.deploy.programs import DOCKER, ROOT, run, running
from tests.service import eventually, free_port

_PATHS = re.compile(r"(?<![\w.])/(opt/tailchain|etc/tailchain|run/secrets|usr/local/etc|tmp)\b")


def _stages():
    text = (DOCKER / "Dockerfile").read_text().replace("\\\n", "")
    return [re.findall(r"(?m)^([A-Z]+) (.*)", stage) for stage in text.split("FROM ")[1:]]


class Host:
    def __init__(self, root, config, name_server):
        self.root, self.config, self._name_server = root, config, name_server
        self.ports = {name: free_port() for name in ("api", "gateway", "redis")}
        base, self._build, final = _stages()
        self.entrypoint = json.loads(dict(final)["ENTRYPOINT"])
        user, group = map(int, dict(final)["USER"].split(":"))
        assert user != 0
        self.user = {"user": user, "group": group, "extra_groups": []} if os.getuid() == 0 else {}
        self._system_path = f"{self._python().parent}:{os.environ['PATH']}"
        self._build_env, self.env = self._env(base), self._env(base + final)
        for writable in (root / "tmp", root / "data"):
            writable.mkdir()
            writable.chmod(0o1777)

    def _python(self):
        """An interpreter that the image's user may run."""
        for python in (Path(sys.base_prefix, "bin/python3").resolve(), Path("/usr/bin/python3")):
            probe = [python, "-c", "import ensurepip, sys; assert sys.version_info >= (3, 15)"]
            try:
                subprocess.run(probe, check=True, capture_output=True, cwd="/", **self.user)
            except OSError, subprocess.CalledProcessError:
                continue
            return python
        pytest.skip("no Python 3.15 with venv that a user other than root may run")

    def _env(self, steps):
        pairs = (value.split("=", 1) for word, value in steps if word == "ENV")
        return {name: self.local(text).replace("$PATH", self._system_path) for name, text in pairs}

    def local(self, text, service="api"):
        text = _PATHS.sub(lambda path: f"{self.root}{path[0]}", text)
        addresses = {
            "0.0.0.0": "127.0.0.1",
            "127.0.0.11:53": self._name_server,
            "api:8000": f"api:{self.ports['api']}",
            "gateway:8000": f"127.0.0.1:{self.ports['gateway']}",
            "redis:6379": f"127.0.0.1:{self.ports['redis']}",
            "port=6379": f"port={self.ports['redis']}",
        }
        for shipped, here in addresses.items():
            text = text.replace(shipped, here)
        return re.sub(r"^8000$|(?<=:)8000\b", str(self.ports.get(service)), text)

    def build(self):
        source = self.root / "src"
        source.mkdir()
        admitted = re.findall(r"(?m)^!(.*)", (ROOT / ".dockerignore").read_text())
        for word, text in self._build:
            if word == "COPY":
                *names, target = text.split()
                for name in names:
                    assert any(Path(name).is_relative_to(each) for each in admitted), name
                    if (ROOT / name).is_dir():
                        ignore = shutil.ignore_patterns("__pycache__")
                        shutil.copytree(ROOT / name, source / target, ignore=ignore)
                    else:
                        shutil.copy(ROOT / name, source / target)
            elif word == "RUN":
                run("sh", "-c", self.local(text), cwd=source, env=os.environ | self._build_env)
        shutil.rmtree(source)
        run("chmod", "-R", "a-w", self.root / "opt")

    def _mount(self, service):
        files = {}
        for secret in service.get("secrets", ()):
            files[secret["target"]] = self.config["secrets"][secret["source"]]["file"]
        for mount in service.get("volumes", ()):
            if mount["type"] == "bind":
                files[mount["target"]] = mount["source"]
        for target, source in files.items():
            path = Path(self.local(target))
            path.parent.mkdir(parents=True, exist_ok=True)
            if Path(source).is_dir():
                shutil.copytree(source, path, dirs_exist_ok=True)
            elif not path.exists():
                shutil.copy(source, path)
                path.write_text(self.local(path.read_text(), "gateway"))
        for name, text in service.get("environment", {}).items():
            assert not name.endswith("_FILE") or text in files, f"{text} is not mounted"

    def _invocation(self, name, command, env=None):
        service = self.config["services"][name]
        self._mount(service)
        own = {key: self.local(text) for key, text in service.get("environment", {}).items()}
        options = {"env": self.env | own | (env or {}), "cwd": self.root / "data", **self.user}
        return [self.local(part, name) for part in command], options

    def _command(self, name, arguments):
        service = self.config["services"][name]
        entrypoint = self.entrypoint if "build" in service else service.get("entrypoint") or []
        return [*entrypoint, *(arguments or service["command"])]

    def execute(self, name, *command, stdin=b""):
        """Like `docker compose exec`."""
        command, options = self._invocation(name, command)
        return subprocess.run(command, input=stdin, capture_output=True, check=False, **options)

    def run(self, name, *arguments, stdin=b""):
        """Like `docker compose run`."""
        return self.execute(name, *self._command(name, arguments), stdin=stdin)

    def healthy(self, name):
        form, *command = self.config["services"][name]["healthcheck"]["test"]
        assert form == "CMD"
        return self.execute(name, *command).returncode == 0

    def log(self, name):
        return self.root / f"{name}.log"

    @contextmanager
    def up(self, name, *arguments, **env):
        """Like `docker compose up --wait`."""
        if "build" in self.config["services"][name]:  # each container has a /tmp of its own
            env["NUMBA_CACHE_DIR"] = f"{self.env['NUMBA_CACHE_DIR']}-{name}"
        command, options = self._invocation(name, self._command(name, arguments), env)
        with running(command, self.log(name), **options) as process:

            def ready():
                assert process.poll() is None, self.log(name).read_text()
                return "healthcheck" not in self.config["services"][name] or self.healthy(name)

            eventually(ready, 240)
            yield process
