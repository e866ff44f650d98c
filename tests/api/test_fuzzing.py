"""No input gives a 500, a hang or a crash, and no wild number reaches a model."""

import gzip
import json
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tailchain.monitor.learning.model import Model
from tailchain.store.redis import keys
from tailchain.store.schema.codec import decode
from tests.machine import SENSORS, Machine
from tests.service import clean_env, running_service

WILD = ("NaN", "Infinity", "-Infinity", "1e308", "-1e308", "1e999", "1e31")
SPLINTERS = (
    *(each.encode() for each in (*WILD, "null", "true", "-", "9" * 25, "\\ud800", "é", "%s")),
    *(b"", b"\0", b"\xff", b"\n", b"\r", b" ", b",", b"=", b'"', b"\\", b"{", b"}", b"[", b"]"),
)

# Half of the requests name an asset that has a model and an episode, so that they get past 404.
HOOKS = """
import schemathesis
from hypothesis import strategies

@schemathesis.serializer("application/x-protobuf")
def as_bytes(context, value):
    return str(value).encode(errors="replace")

@schemathesis.hook
def flatmap_path_parameters(context, parameters):
    if not parameters or context.operation.method == "delete":
        return strategies.just(parameters)
    real = {"asset": "real", "episode": 1}
    return strategies.sampled_from([{k: real.get(k, v) for k, v in parameters.items()}, parameters])
"""


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    """Its own, as Schemathesis changes and deletes whatever it finds."""
    with running_service(tmp_path_factory.mktemp("fuzzed")) as service:
        yield service


@pytest.fixture(autouse=True)
def nothing_crashes(service):
    yield
    assert "tailchain_asset_damaged" not in service.metrics()
    assert "restarting" not in service.log()
    assert "Traceback" not in service.log()


def as_json(rows):
    return json.dumps(rows).encode()


def as_lines(rows, asset):
    fields = (",".join(f"{k}={v}" for k, v in row["values"].items()) for row in rows)
    lines = zip(fields, rows, strict=True)
    return "\n".join(f"m,asset={asset} {f} {row['timestamp']}" for f, row in lines).encode()


def as_csv(rows):
    lines = (",".join(map(str, [row["timestamp"], *row["values"].values()])) for row in rows)
    return "\n".join([",".join(["time", *SENSORS]), *lines]).encode()


def mangled(body, chance):
    for _ in range(chance.randint(1, 3)):
        at = chance.randrange(len(body))
        body = body[:at] + chance.choice(SPLINTERS) + body[at + chance.choice([0, 1, 1, 20]) :]
    return body


def test_schemathesis_finds_no_fault(service, tmp_path):
    Machine(service, "real").commission(300).run(40, flow=25)
    (tmp_path / "hooks.py").write_text(HOOKS)
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{service.url}/openapi.json"]
    command += ["--checks", "not_a_server_error,response_schema_conformance"]
    command += ["--phases", "examples,fuzzing", "--max-examples", "30", "--seed", "1"]
    command += ["--request-timeout", "60", "--suppress-health-check", "all"]
    env = clean_env(SCHEMATHESIS_HOOKS="hooks", PYTHONPATH=str(tmp_path), NO_PROXY="*")
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("kind", ["JSON", "gzip", "lines", "CSV"])
def test_mangled_bodies_are_taken_or_refused(service, new_machine, kind):
    chance, codes = random.Random(kind), set()
    new_machine.commission(300)
    for _ in range(150):
        rows, headers = new_machine.next_rows(12), {}
        path, body = f"{new_machine.path}/readings", mangled(as_json(rows), chance)
        if kind == "gzip":
            body, headers = gzip.compress(body, mtime=0), {"content-encoding": "gzip"}
            body = chance.choice([body, mangled(body, chance)])
        elif kind == "lines":
            path, body = "/write?precision=s", mangled(as_lines(rows, new_machine.name), chance)
        elif kind == "CSV":
            path, body = f"{new_machine.path}/history", mangled(as_csv(rows), chance)
        reply = service.http.post(path, content=body, headers=headers)
        assert reply.is_success or reply.is_client_error, body
        codes.add(reply.status_code)
    assert min(codes) < 300
    assert "internal error" not in (new_machine.get()["fit_error"] or "")


@pytest.mark.parametrize("route", ["readings", "history", "lines", "CSV"])
def test_wild_numbers_never_reach_a_model(service, new_machine, route):
    rows = new_machine.next_rows(600)
    for row, wild in zip(rows[::7], WILD * 20, strict=False):
        row["values"]["flow"] = f"<{wild}>"
    path, body = {
        "lines": ("/write?precision=s", as_lines(rows, new_machine.name)),
        "CSV": (f"{new_machine.path}/history", as_csv(rows)),
    }.get(route, (f"{new_machine.path}/{route}", as_json(rows)))
    for mark in (b'"<', b'>"', b"<", b">"):
        body = body.replace(mark, b"")
    service.http.post(path, content=body).raise_for_status()
    service.wait_for_model(new_machine.name)
    with service.redis() as redis:
        model = decode(redis.hget(keys.of(new_machine.name).record, "model"), Model)
    assert model.summary.sensors == SENSORS
    assert (np.abs(model.detector.sample().values) < 100).all()
    assert all(0 <= each["p_value"] <= 1 for each in new_machine.run(20))
