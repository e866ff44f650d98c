"""Starts the real service for a test: `with running_service(tmp_path) as service: ...`."""

import os
import re
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
import psutil
import redis
from prometheus_client.parser import text_string_to_metric_families

from tailchain.store.redis import embedded

START_SECONDS = 240  # the first start compiles the kernels


def eventually(check, seconds=60):
    """Poll until `check` gives something true, and return that."""
    give_up = time.monotonic() + seconds
    while not (found := check()):
        assert time.monotonic() < give_up, f"still {found!r} after {seconds} s"
        time.sleep(0.05)
    return found


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def clean_env(**extra):
    """The environment without the developer's own Tailchain settings."""
    return {k: v for k, v in os.environ.items() if not k.startswith("TAILCHAIN_")} | extra


def tailchain(*arguments, env=None, cwd=None):
    """Run a command to its end."""
    command = [sys.executable, "-m", "tailchain", *map(str, arguments)]
    options = {"capture_output": True, "text": True, "timeout": START_SECONDS, "cwd": cwd}
    return subprocess.run(command, env=clean_env(**env or {}), check=False, **options)


class Service:
    def __init__(self, folder, arguments, env):
        self.folder, self.env, self._arguments = folder, env, arguments
        self.data_dir = folder / "data"
        self.port = 0

    def start(self):
        """Also starts it again, on the same port and data."""
        self._log = self.folder / "service.log"
        command = [sys.executable, "-m", "tailchain", *self._arguments, "--port", str(self.port)]
        env = clean_env(TAILCHAIN_DATA_DIR=str(self.data_dir), **self.env)
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                command, stdout=log, stderr=log, env=env, cwd=self.folder
            )
        self.url = eventually(self._announced_url, START_SECONDS)
        self.port = httpx.URL(self.url).port
        self.redis_url = psutil.Process(self.pids("API")[0]).environ()["TAILCHAIN_REDIS_URL"]

    def _announced_url(self):
        assert self.process.poll() is None, self.log()
        found = re.search(r"ready at (http://[^\s,]+)", self.log())
        return found and found[1]

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)

    def log(self):
        return self._log.read_text()

    def pids(self, role):
        """The running processes in a role: "API", "worker" or "Redis"."""
        mark = {
            "API": "tailchain.api.server",
            "worker": "-m tailchain worker",
            "Redis": "redis-server",
        }[role]
        found = []
        for child in psutil.Process(self.process.pid).children():
            try:
                found += [child.pid] * (mark in " ".join(child.cmdline()))
            except psutil.Error:
                continue
        return found

    def redis(self):
        return redis.Redis.from_url(self.redis_url)

    def cli(self, *arguments):
        return tailchain(*arguments, env=self.env | {"TAILCHAIN_URL": self.url})

    def status(self, asset):
        return self.http.get(f"/v1/assets/{asset}").raise_for_status().json()

    def wait_for_model(self, asset, newer_than=0):
        """The status, once the asset has a model that has caught up."""

        def fitted():
            status = self.status(asset)
            assert status["fit_error"] is None, status["fit_error"]
            return (status["model_version"] or 0) > newer_than and not status["fit_due"] and status

        return eventually(fitted, START_SECONDS)

    def metrics(self, **labels):
        """The value of each metric that has a series with these labels."""
        text = self.http.get("/metrics").raise_for_status().text
        return {
            sample.name: sample.value
            for family in text_string_to_metric_families(text)
            for sample in family.samples
            if labels.items() <= sample.labels.items()
        }


@contextmanager
def running_service(folder, *arguments, env=None, toml=None, command="serve"):
    """It runs its own Redis, unless `env` or `arguments` give it a URL."""
    folder, env = Path(folder), dict(env or {})
    folder.mkdir(parents=True, exist_ok=True)
    if toml is not None:
        (folder / "tailchain.toml").write_text(toml)
    service = Service(folder, [command, *map(str, arguments)], env)
    token = env.get("TAILCHAIN_TOKEN")
    headers = {"authorization": f"Bearer {token}"} if token else {}
    try:
        service.start()
        with httpx.Client(base_url=service.url, headers=headers, timeout=60) as service.http:
            yield service
    finally:
        service.stop()


class RedisServer:
    """A throwaway Redis on a free port, syncing every write."""

    def __init__(self, folder, *options, program=None):
        Path(folder).mkdir(parents=True, exist_ok=True)
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}"
        program = program or embedded.install()
        command = [program, "--bind", "127.0.0.1", "--port", self.port, "--dir", folder]
        command += ["--save", "", "--appendonly", "yes", "--appendfsync", "always", *options]
        self._command = list(map(str, command))

    def start(self):
        self.process = subprocess.Popen(self._command, stdout=subprocess.DEVNULL)
        eventually(lambda: listens(self.port))

    def kill(self):
        self.process.kill()
        self.process.wait()


@contextmanager
def running_redis(folder, *options, program=None):
    """Gives its URL."""
    server = RedisServer(folder, *options, program=program)
    try:
        server.start()
        yield server.url
    finally:
        server.kill()


@contextmanager
def running_cluster(folder, *options, replicas=0):
    """A Redis Cluster of three primaries, each with so many replicas. Gives the servers."""
    with ExitStack() as stack:
        servers = []
        for node in range(3 * (1 + replicas)):
            clustered = ("--cluster-enabled", "yes", "--cluster-port", free_port())
            servers.append(RedisServer(Path(folder) / str(node), *clustered, *options))
            servers[-1].start()
            stack.callback(servers[-1].kill)
        urls = [server.url for server in servers]
        create = [embedded.install().with_name("redis-cli"), "--cluster", "create"]
        create += [*(url.removeprefix("redis://") for url in urls), "--cluster-yes"]
        create += ["--cluster-replicas", str(replicas)]
        subprocess.run(create, check=True, capture_output=True, timeout=120)
        for url in urls:
            with redis.Redis.from_url(url) as node:
                eventually(lambda: node.cluster("info")["cluster_state"] == "ok")
        yield servers


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
