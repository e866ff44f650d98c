"""Runs the service's processes: restarts one that crashes, and leaves none behind."""

import fcntl
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from ipaddress import ip_address
from pathlib import Path

import httpx
import structlog

from tailchain.errors import BadInput, TailchainError
from tailchain.runtime import log_as_json
from tailchain.settings.config import Config
from tailchain.store.redis import embedded

# Each child leads its own process group, beside a shell that ends the group when our end of a pipe
# closes. That happens even if we are killed outright.
_WATCHED = "exec 3<&0; sh -c 'read _; kill 0' <&3 >/dev/null 2>&1 & exec \"$@\" </dev/null 3<&-"
_STOP_SECONDS = 15
_HANDOVER_SECONDS = 5  # for a killed service's children to let go of its folder and port
_RESTART_PAUSE_SECONDS = 1

log = structlog.get_logger()


class Child:
    def __init__(
        self,
        name: str,
        command: Sequence[str],
        env: dict[str, str],
        inherits: Sequence[int] = (),
        why_it_stopped: Callable[[], str] = lambda: "see the log above",
    ) -> None:
        self.name, self.why_it_stopped = name, why_it_stopped
        self._spawn = partial(
            subprocess.Popen,
            ["/bin/sh", "-c", _WATCHED, name, *command],
            stdin=subprocess.PIPE,
            env=os.environ | env,
            pass_fds=inherits,
            start_new_session=True,
            umask=0o077 if name == "Redis" else -1,
        )
        self._start()

    def _start(self) -> None:
        self.process, self._started = self._spawn(), time.monotonic()

    def restart_if_dead(self) -> None:
        rested = time.monotonic() - self._started > _RESTART_PAUSE_SECONDS
        if rested and self.process.poll() is not None:
            code, cause = self.process.returncode, self.why_it_stopped()
            log.error("restarting", process=self.name, exit_code=code, cause=cause)
            self.stop()
            self._start()

    def stop(self) -> None:
        try:
            self.process.communicate(timeout=_STOP_SECONDS)  # which closes the pipe
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()


def python_module(*arguments: str) -> list[str]:
    return [sys.executable, "-P", "-m", *arguments]  # -P: ignore an `app` in the current folder


def serve(config: Config, companion: Callable[[str], list[str]] | None = None) -> None:
    """Run until SIGINT or SIGTERM. `companion` gives a command to start once the URL is ready."""
    log_as_json()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    children: list[Child] = []

    def start(child: Child) -> None:
        children.append(child)
        stack.callback(child.stop)

    def inheritable(descriptor: int) -> int:
        copy = fcntl.fcntl(descriptor, fcntl.F_DUPFD_CLOEXEC, 4)  # the shell takes number 3
        stack.callback(os.close, copy)
        return copy

    with suppress(KeyboardInterrupt), ExitStack() as stack:
        address = _address(config)
        own_redis = config.redis_url is None
        data_dir = config.data_dir.expanduser().absolute()
        lock = stack.enter_context(_locked(data_dir)) if own_redis else 0
        listener = stack.enter_context(_bound(*address))
        if own_redis:
            redis_socket = stack.enter_context(embedded.socket_path(data_dir))
            command = embedded.command(
                config.redis_server or embedded.install(), data_dir, redis_socket
            )
            why = partial(embedded.why_it_stopped, data_dir)
            start(Child("Redis", command, {}, [inheritable(lock)], why))
            env = {"TAILCHAIN_REDIS_URL": embedded.url(redis_socket)}
        else:
            env = {"TAILCHAIN_REDIS_URL": config.redis_address()[0]}
        shared = inheritable(listener.fileno())
        for _ in range(config.processes):
            command = python_module("tailchain.api.server", str(shared))
            start(Child("API", command, env, [shared]))
        for _ in range(config.workers):
            start(Child("worker", python_module("tailchain", "worker"), env))
        if config.mqtt.url:
            start(Child("MQTT", python_module("tailchain", "mqtt"), env))
        url = _url(listener)
        _wait_until_ready(url, children)
        where = f", with its data in {data_dir}" if own_redis else ""
        print(f"Tailchain is ready at {url}{where}", flush=True)
        if companion is not None:
            start(Child("companion", companion(url), {}))
        while True:
            time.sleep(0.1)
            for child in children:
                child.restart_if_dead()


def _address(config: Config) -> tuple[socket.AddressFamily, tuple[str, int]]:
    try:
        found = socket.getaddrinfo(config.host, config.port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError) as error:
        raise BadInput(f"cannot resolve the host {config.host!r}: {error}") from None
    family, *_, (host, *_) = min(found, key=lambda each: each[0])  # IPv4, if it has both
    if not (ip_address(host).is_loopback or config.has_tokens):
        raise BadInput(
            f"other machines could reach {config.host}, so a token is needed: set TAILCHAIN_TOKEN"
        )
    return family, (str(host), config.port)


def _insist(attempt: Callable[[], None], problem: str) -> None:
    give_up = time.monotonic() + _HANDOVER_SECONDS
    while True:
        try:
            return attempt()
        except OSError as error:
            if time.monotonic() > give_up:
                raise BadInput(problem.replace("{cause}", str(error.strerror))) from None
            time.sleep(0.05)


@contextmanager
def _locked(data_dir: Path) -> Iterator[int]:
    """Redis inherits the lock, so the folder stays taken until its last write."""
    try:
        data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        file = (data_dir / "lock").open("w")
    except OSError as error:
        raise BadInput(f"cannot use {data_dir} for data: {error.strerror}") from None
    with file:
        _insist(
            lambda: fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB),
            f"another Tailchain is using {data_dir}: stop it, or give another --data-dir",
        )
        yield file.fileno()


@contextmanager
def _bound(family: socket.AddressFamily, address: tuple[str, int]) -> Iterator[socket.socket]:
    with socket.socket(family) as listener:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        _insist(
            lambda: listener.bind(address),
            f"cannot listen on {address[0]} port {address[1]}: {{cause}}. Try another --port",
        )
        yield listener


def _url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return str(httpx.URL(scheme="http", host=host, port=port))


def _wait_until_ready(url: str, children: list[Child]) -> None:
    with httpx.Client(trust_env=False, verify=False) as http:  # plain HTTP: skip loading roots
        while True:
            for child in children:
                if child.process.poll() is not None:
                    why = child.why_it_stopped()
                    raise TailchainError(f"the {child.name} process could not start: {why}")
            with suppress(httpx.TransportError):
                if http.get(f"{url}/readyz").is_success:
                    return
            time.sleep(0.05)
