"""The image's install steps, then our services' commands and health checks as its user."""

import json
import tempfile
from contextlib import ExitStack
from pathlib import Path

import httpx
import psutil
import pytest
import redis
from paho.mqtt import publish

from tests.deploy.containers import Host
from tests.deploy.dns import name_server
from tests.deploy.programs import checkout, compose_config, program, running
from tests.service import eventually, free_port

pytestmark = pytest.mark.timeout(900)


@pytest.fixture
def host(tmp_path):
    program("redis-server")
    config = compose_config(checkout(tmp_path))
    # Not under tmp_path, which other users may not enter.
    with tempfile.TemporaryDirectory(prefix="tailchain-image-") as root, name_server("api") as dns:
        Path(root).chmod(0o755)
        yield Host(Path(root), config, dns)


def secret(host, name):
    return Path(host.config["secrets"][name]["file"]).read_text()


def redis_client(host):
    return redis.Redis("127.0.0.1", host.ports["redis"], password=secret(host, "redis_password"))


def test_redis_needs_its_password_syncs_and_never_evicts(host):
    assert not host.healthy("redis")
    with host.up("redis"), redis_client(host) as client:
        settings = client.config_get("append*", "maxmemory*")
        with (
            redis.Redis("127.0.0.1", host.ports["redis"]) as without_password,
            pytest.raises(redis.AuthenticationError),
        ):
            without_password.ping()
    wanted = {"appendonly": "yes", "appendfsync": "always", "maxmemory-policy": "noeviction"}
    assert (wanted | {"maxmemory": str(2 * 2**30)}).items() <= settings.items()

    Path(host.local("/run/secrets/redis_password")).write_text("")
    assert b"redis_password is empty" in host.run("redis").stderr


def test_a_backup_restores_and_a_bad_restore_changes_nothing(host):
    def stored():
        with host.up("redis"), redis_client(host) as client:
            return client.get("key")

    with host.up("redis"), redis_client(host) as client:
        client.set("key", "backed up")
        backup = host.execute("redis", "sh", "/etc/tailchain/redis.sh", "backup").stdout
        client.set("key", "later")
        assert b"stop it first" in host.run("redis", "restore", stdin=backup).stderr
    for broken in (b"", backup[:-20]):
        assert b"not a whole backup" in host.run("redis", "restore", stdin=broken).stderr
    assert stored() == b"later"
    assert host.run("redis", "restore", stdin=backup).returncode == 0
    assert stored() == b"backed up"
    assert stored() == b"backed up"  # from the log that the first start made of it


def kernels(folder):
    return {path.name for path in Path(folder).rglob("*.nbc")}


def test_the_image_installs_and_every_service_runs(host, tmp_path):
    haproxy, mosquitto, broker_port = program("haproxy"), program("mosquitto"), free_port()
    program("wget")
    host.build()
    with (tmp_path / "docker" / "tailchain.toml").open("a") as settings:
        settings.write(f'[mqtt]\nurl = "mqtt://127.0.0.1:{broker_port}"\n')

    with ExitStack() as started:
        enter = started.enter_context
        enter(running([mosquitto, "-p", broker_port], tmp_path / "broker.log"))
        enter(host.up("redis"))
        assert not any(host.healthy(name) for name in ("api", "worker", "gateway", "mqtt"))
        api = enter(host.up("api"))
        enter(host.up("worker", NUMBA_CPU_NAME="generic"))
        enter(host.up("gateway", haproxy, "-db", "-f", "/usr/local/etc/haproxy/haproxy.cfg"))
        enter(host.up("simulator"))
        enter(host.up("mqtt"))
        assert psutil.Process(api.pid).uids().effective != 0
        assert not any("mqtt" in each.cmdline() for each in psutil.Process(api.pid).children())

        http = enter(httpx.Client(base_url=f"http://127.0.0.1:{host.ports['gateway']}", timeout=60))
        eventually(lambda: http.get("/").is_success)
        assert http.get("/v1/assets").status_code == 401
        http.headers["authorization"] = f"Bearer {secret(host, 'read_token')}"
        eventually(lambda: http.get("/v1/assets/pump-1").json().get("alarm"), 120)

        def heard_by_mqtt():
            payload = json.dumps({"flow": 1.5})
            publish.single("tailchain/by-mqtt", payload, 1, hostname="127.0.0.1", port=broker_port)
            return http.get("/v1/assets/by-mqtt").is_success

        eventually(heard_by_mqtt)

    built = kernels(host.local("/opt/tailchain/kernels"))
    assert built
    assert kernels(host.local("/tmp/kernels-api")) == built, "compiled after the build"
    assert kernels(host.local("/tmp/kernels-worker")) > built, "it ran as if on another CPU"
