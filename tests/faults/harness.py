"""Real processes under load, hurt at seeded random moments, and then audited."""

import json
import os
import random
import signal
import threading
import time
from contextlib import ExitStack, suppress

import httpx
import psutil
import redis

from tailchain.store.redis import keys
from tailchain.store.write.refits import LEASE_SECONDS
from tests.faults.clients import Operator, Sender, now_and_then
from tests.faults.lossy import lossy_relay
from tests.machine import Machine
from tests.service import START_SECONDS, RedisServer, eventually, running_service

SETTINGS = """
[groups.frozen]
assets = ["frozen", "undisturbed"]
frozen = true
"""
_ASSETS = ("frozen", "undisturbed", "shared", "failing", "retuned")


class Faults:
    """Each public method is one fault. It returns once the fault has really struck."""

    def __init__(self, service, server, relay, seed):
        self._service, self._server, self._relay = service, server, relay
        self._random, self._k = random.Random(seed), 5
        self._admin = redis.Redis.from_url(server.url)
        self._waking, self.earlier_logs = None, ""

    def kill_api(self):
        self._kill("API")

    def kill_worker(self):
        self._catch_a_fit()
        self._kill("worker")

    def kill_redis(self):
        self._server.kill()
        self._server.start()

    def kill_serve(self):
        self._finish_pause()
        self._service.process.kill()
        self._service.process.wait()
        self.earlier_logs += self._service.log()
        self._service.start()

    def lose_replies(self):
        count = self._random.randint(1, 5)
        wanted = self._relay.lost + count
        self._relay.to_lose.release(count)
        eventually(lambda: self._relay.lost >= wanted)

    def fill_redis(self):
        def refusals():
            return self._admin.info("errorstats").get("errorstat_OOM", {"count": 0})["count"]

        before = refusals()
        self._admin.config_set("maxmemory", self._admin.info("memory")["used_memory"] // 2)
        eventually(lambda: refusals() > before + 20)
        self._admin.config_set("maxmemory", 0)

    def pause_worker(self):
        """Other faults go on while it sleeps past its lease."""
        self._catch_a_fit()
        workers = [psutil.Process(pid) for pid in self._service.pids("worker")]
        for worker in workers:
            worker.suspend()
        self._waking = threading.Timer(LEASE_SECONDS + 1, lambda: [w.resume() for w in workers])
        self._waking.start()

    def close(self):
        self._finish_pause()
        self._admin.close()

    def _finish_pause(self):
        if self._waking is not None:
            self._waking.join()

    def _kill(self, role):
        pids = eventually(lambda: self._service.pids(role))
        os.kill(min(pids, key=lambda pid: psutil.Process(pid).create_time()), signal.SIGKILL)

    def _catch_a_fit(self):
        """Change a setting that needs a new model, and return while a worker holds the lease."""
        self._finish_pause()

        def leased():
            self._k = 5 + (self._k + 1) % 7
            with suppress(httpx.TransportError):
                self._service.http.patch("/v1/assets/retuned/settings", json={"k": self._k})
            give_up = time.monotonic() + 1
            while time.monotonic() < give_up:
                if self._admin.exists(keys.of("retuned").lease):
                    return True
                time.sleep(0.002)

        eventually(leased, START_SECONDS)


def run_faults(folder, faults, seed, workers=1):
    """Inflict the named faults in order. Gives figures, and what went wrong as a count by kind."""
    with ExitStack() as stack:
        server = RedisServer(folder / "redis", "--auto-aof-rewrite-min-size", "8mb")
        stack.callback(server.kill)
        server.start()
        relay = stack.enter_context(lossy_relay(server.port))
        options = ("--redis-url", relay.url, "--processes", 2, "--workers", workers)
        service = stack.enter_context(running_service(folder, *options, toml=SETTINGS))
        service.http.headers["connection"] = "close"  # its process may be the next to die
        machines = {name: Machine(service, name).commission() for name in _ASSETS}
        machines["failing"].run(60, vibration=25)
        machines["failing"].act("acknowledge", episode=1)
        senders = [
            Sender(service.url, machines["frozen"], seed, 20, now_and_then),
            Sender(service.url, machines["failing"], seed + 1, 5, lambda _: 25),
            Sender(service.url, machines["shared"], seed + 2, 3),
            Sender(service.url, machines["shared"], seed + 3, 3),
        ]
        operator = Operator(service.url, "shared", seed)
        inflict, moments = Faults(service, server, relay, seed), random.Random(seed)
        with ExitStack() as load:
            clients = [load.enter_context(client) for client in (*senders, operator)]
            load.callback(inflict.close)
            for fault in faults:
                time.sleep(moments.uniform(0, 0.3))
                getattr(inflict, fault)()
                _wait_for_progress(clients)
        figures = {
            "faults": len(faults),
            "readings": sum(len(each.rows) for each in senders),
            "actions": operator.turns,
            "resends": sum(each.resends for each in clients),
            "resent readings that were already stored": sum(
                result["status"] == "duplicate" for each in senders for result in each.results
            ),
        }
        log = inflict.earlier_logs + service.log()
        return figures, _audit(machines, senders, operator) | _audit_log(log)


def _wait_for_progress(clients):
    # A turn under way may have been answered before the fault, so one more is needed.
    turns = [(client, client.turns + 1) for client in clients]
    eventually(lambda: all(client.passed(turn) for client, turn in turns), START_SECONDS)


def _audit(machines, senders, operator):
    acknowledged = {"frozen": 0, "shared": 0, "failing": 60}
    for sender in senders:
        acknowledged[sender.asset] += len(sender.rows)
    surplus = [machines[name].get()["readings_total"] - n for name, n in acknowledged.items()]
    notes = [each["note"] for each in machines["shared"].get("/actions")]
    latest = [str(turn) for turn in reversed(range(operator.turns))][:200]
    episode = machines["failing"].get()["episode"] or {}
    retuned = machines["retuned"].service.wait_for_model("retuned")
    return {
        "readings lost": -sum(min(each, 0) for each in surplus),
        "readings counted twice": sum(max(each, 0) for each in surplus),
        "readings not scored": sum(
            result["p_value"] is None for each in senders for result in each.results
        ),
        "results unlike an undisturbed run's": _differences(senders[0], machines),
        "actions lost or done twice": abs(len(notes) - len(latest))
        + sum(map(str.__ne__, notes, latest, strict=False)),
        "open episodes lost": int((episode.get("id"), episode.get("acknowledged")) != (1, True)),
        "fits never finished": int(retuned["model_version"] < 2),
    }


def _differences(sender, machines):
    twin, shift = machines["undisturbed"], machines["undisturbed"].start - machines["frozen"].start
    moved = [row | {"timestamp": row["timestamp"] + shift} for row in sender.rows]
    expected = []
    for start in range(0, len(moved), 5000):
        expected += twin.request("POST", "/readings", json=moved[start : start + 5000])
    assert any(each["alarm"] for each in expected)
    aside = {"timestamp": None, "status": None}  # a resend's status is `duplicate`
    return sum(a | aside != b | aside for a, b in zip(sender.results, expected, strict=True))


def _audit_log(log):
    lines = [line for line in log.splitlines() if not line.startswith("Tailchain is ready")]
    return {"tracebacks logged": sum("exception" in json.loads(line) for line in lines)}
