"""The service's own Redis on a disk that lost power, or filled up."""

import shutil
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import pytest
import redis

from tailchain.store.redis import embedded
from tests.machine import rows
from tests.service import clean_env, eventually, free_port

HALF_A_COMMIT = b"*1\r\n$5\r\nMULTI\r\n*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$4\r\nlost\r\n"


@contextmanager
def own_redis(folder):
    """Gives a client, or None if Redis would not start. What it said is in the file `said`."""

    def settled():
        with suppress(redis.ConnectionError):
            return server.poll() is not None or client.ping()

    with embedded.socket_path(folder) as socket, (folder / "said").open("w") as said:
        command = embedded.command(embedded.install(), folder, socket)
        server = subprocess.Popen(command, stderr=said)
        with server, redis.Redis.from_url(embedded.url(socket)) as client:
            try:
                eventually(settled)
                yield client if server.poll() is None else None
            finally:
                server.kill()


@pytest.fixture
def log(tmp_path):
    with own_redis(tmp_path) as client:
        for number in range(100):
            client.pipeline().set("k", number).rpush("list", bytes(200)).execute()
    assert not (tmp_path / "said").read_text()
    [path] = tmp_path.glob("appendonlydir/*.incr.aof")
    return path


@pytest.mark.parametrize(
    "end",
    [
        bytes(4096),
        b"\xfe what the disk held before\n",
        b"*3\r\n$3\r\nSE" + bytes(500),
        HALF_A_COMMIT,
        HALF_A_COMMIT + bytes(500),
        HALF_A_COMMIT[:-4] + bytes(500),
    ],
    ids=range(6),
)
def test_a_torn_end_is_mended_and_a_copy_kept(tmp_path, log, end):
    torn = log.read_bytes() + end
    log.write_bytes(torn)
    with own_redis(tmp_path) as client:
        assert (client.get("k"), client.llen("list")) == (b"99", 100)
    [copy] = tmp_path.glob("torn-*")
    assert copy.read_bytes() == torn
    assert copy.name in (tmp_path / "said").read_text()


@pytest.mark.parametrize("hole_at", [b"*1\r\n$5\r\nMULTI", b"*3\r\n$5\r\nRPUSH", b"PUSH"])
def test_damage_before_the_end_is_left_alone(tmp_path, log, hole_at):
    damaged = bytearray(log.read_bytes())
    start = damaged.index(hole_at, 4096)
    damaged[start : start + 4096] = bytes(4096)
    log.write_bytes(damaged)
    with own_redis(tmp_path) as client:
        assert client is None
    assert log.read_bytes() == damaged
    assert "restore a backup" in (tmp_path / "said").read_text()


def test_a_full_disk_is_named_and_outlived(tmp_path):
    disk, said, port = tmp_path / "disk", tmp_path / "said", free_port()
    disk.mkdir()
    mount = 'mount -t tmpfs -o size=2m tmpfs "$0" && exec "$@"'
    on_a_small_disk = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, disk]
    if not shutil.which("unshare") or subprocess.call([*on_a_small_disk, "true"]):
        pytest.skip("a small disk needs Linux's private mounts")

    def post(first):
        url = f"http://127.0.0.1:{port}/v1/assets/a/readings"
        return httpx.post(url, json=rows(200, first), timeout=60).status_code

    serve = [sys.executable, "-m", "tailchain", "serve", "--workers", "0", "--port", str(port)]
    command = [*on_a_small_disk, *serve, "--data-dir", disk]
    with (
        said.open("w") as file,
        subprocess.Popen(command, env=clean_env(), stdout=file, stderr=file) as service,
    ):
        try:
            eventually(lambda: "is ready" in said.read_text(), 240)
            assert post(0) == 200
            filler = Path(f"/proc/{service.pid}/root{disk}/filler")
            with pytest.raises(OSError, match="No space"):
                filler.write_bytes(bytes(2**21))
            assert post(200) == 503
            eventually(lambda: f"{disk} is full" in said.read_text())
            filler.unlink()
            eventually(lambda: post(200) == 200)
            assert httpx.get(f"http://127.0.0.1:{port}/v1/assets/a").json()["readings_total"] == 400
        finally:
            service.terminate()
