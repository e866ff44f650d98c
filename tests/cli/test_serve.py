"""The service's processes: starting, crashing and stopping."""

import os
import re
import signal
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import psutil
import pytest
import redis

from tests.machine import Machine
from tests.service import eventually, running_redis, running_service, tailchain


def all_gone(processes):
    def alive(process):
        with suppress(psutil.NoSuchProcess):
            return process.status() != psutil.STATUS_ZOMBIE

    return eventually(lambda: not any(map(alive, processes)))


def ready(service):
    with suppress(httpx.TransportError):
        return service.http.get("/readyz").is_success


def test_what_was_acknowledged_survives_every_crash(tmp_path):
    with running_service(tmp_path / ("deep" * 30)) as service:
        assert stat.S_IMODE(service.data_dir.stat().st_mode) == 0o700
        machine = Machine(service, "pump").commission()
        rows = machine.next_rows(60, flow=25)
        first = machine.request("POST", "/readings", json=rows)

        for role in ("Redis", "API", "worker"):
            (old,) = service.pids(role)
            os.kill(old, signal.SIGKILL)
            eventually(lambda: set(service.pids(role)) - {old})  # noqa: B023
            eventually(lambda: ready(service))
        second = tailchain("serve", "--port", 0, "--data-dir", service.data_dir)
        assert "another Tailchain is using" in second.stderr

        children = psutil.Process(service.process.pid).children(recursive=True)
        service.process.kill()
        service.process.wait()
        service.start()
        assert all_gone(children)
        again = machine.request("POST", "/readings", json=rows)
        assert again == [each | {"status": "duplicate"} for each in first]
        assert (machine.get()["readings_total"], machine.get()["alarm"]) == (60, True)

        children = psutil.Process(service.process.pid).children(recursive=True)
        service.process.send_signal(signal.SIGINT)
        assert service.process.wait(60) == 0
        assert all_gone(children)
        assert "Traceback" not in service.log()


def test_a_redis_that_hangs_gives_503_until_it_is_back(tmp_path):
    with running_service(tmp_path, "--workers", 0) as service:
        machine = Machine(service, "pump")
        machine.run(1)
        rows, (server,) = machine.next_rows(5), service.pids("Redis")
        os.kill(server, signal.SIGSTOP)
        try:
            with ThreadPoolExecutor() as pool:
                metrics, readiness = pool.submit(service.metrics), pool.submit(ready, service)
                reply = service.http.post(f"{machine.path}/readings", json=rows)
            assert (reply.status_code, reply.headers["retry-after"]) == (503, "1")
            assert metrics.result() == {"tailchain_redis_up": 0}
            assert not readiness.result()
            assert service.http.get("/healthz").is_success
        finally:
            os.kill(server, signal.SIGCONT)
        eventually(lambda: service.http.post(f"{machine.path}/readings", json=rows).is_success)
        assert machine.get()["readings_total"] == 6


def test_replicas_share_one_redis_and_take_new_settings(tmp_path):
    (tmp_path / "password").write_text("hush\n")
    with running_redis(tmp_path / "redis", "--requirepass", "hush") as url:
        env = {"TAILCHAIN_REDIS_URL": url, "TAILCHAIN_REDIS_PASSWORD_FILE": f"{tmp_path}/password"}
        assert "no worker" in tailchain("worker", "--check", env=env).stderr
        with running_service(tmp_path / "one", "--processes", 2, env=env) as one:
            machine = Machine(one, "pump").commission()
            assert tailchain("worker", "--check", env=env).returncode == 0
            with ThreadPoolExecutor(8) as pool:
                rows = machine.next_rows(100) * 2
                list(pool.map(lambda row: machine.request("POST", "/readings", json=row), rows))
            assert machine.get()["readings_total"] == 100
            with running_service(tmp_path / "two", "--workers", 0, "--frozen", env=env) as two:
                assert machine.get()["learning"] == "frozen"
                one.wait_for_model("pump")
                assert one.metrics(asset="pump") == two.metrics(asset="pump")
                assert two.metrics()["tailchain_workers"] == 1

        with redis.Redis.from_url(url, password="hush") as admin:
            admin.hset("tc:service", "format", 99)
        assert "upgrade Tailchain" in tailchain("serve", "--port", 0, env=env).stderr
        assert "upgrade Tailchain" in tailchain("worker", env=env).stderr


@pytest.mark.parametrize(
    ("arguments", "env", "words"),
    [
        (["--host", "0.0.0.0"], {}, "a token is needed"),
        (["--config", "absent.toml"], {}, "cannot read the settings file"),
        ([], {"TAILCHAIN_K": "many"}, "bad setting: k: "),
        ([], {"TAILCHAIN_TOKEN_FILE": "/dev/null"}, "bad setting: token: "),
        (["--redis-url", "localhost"], {}, "redis://"),
    ],
)
def test_a_bad_start_says_why(tmp_path, arguments, env, words):
    done = tailchain("serve", "--port", 0, "--data-dir", tmp_path, *arguments, env=env)
    assert done.returncode == 1
    assert words in done.stderr
    assert "Traceback" not in done.stderr


def test_the_demo_flags_its_fault(tmp_path):
    with running_service(tmp_path, command="demo") as service:
        alarm = eventually(lambda: re.search(r".*ALARM.*", service.log()), 140)[0]
        assert re.match(r"pump-1: ALARM .* vibration_mms is", alarm)
        fleet = service.http.get("/v1/assets").json()
        fleet = [each for each in fleet if each["group"] != "tower-fans"]  # one of those is worn
        assert (
            [each["asset"] for each in fleet if each["alarm"]] == [fleet[0]["asset"]] == ["pump-1"]
        )
