"""Every release must open, whole, what each earlier format wrote.

After a change to a stored type, extend the migration to this format and run `make fixture`.
"""

import json

import numpy as np
import pytest

from tailchain.monitor.learning.model import Model
from tailchain.monitor.learning.summary import ModelSummary
from tailchain.monitor.learning.window import Window
from tailchain.monitor.state import Archive, Current
from tailchain.store.redis import keys
from tailchain.store.schema.codec import decode, encode
from tailchain.store.schema.formats import FORMAT, is_outdated
from tailchain.store.schema.migrations.chain import migrated_asset
from tailchain.store.schema.record import Checkpoint, Fitting
from tests.machine import rows
from tests.service import running_service
from tests.stored.fixtures import HERE, assert_kept, assets_in, plain
from tests.stored.layout import layout
from tests.stored.make import ACCEPTED, FAULT, answers, command, machine

FOLDERS = sorted(HERE.glob("format-*"))
KINDS = {"current": Current, "archive": Archive, "checkpoint": Checkpoint, "fitting": Fitting}
KINDS |= {"model": Model, "summary": ModelSummary}

every_format = pytest.mark.parametrize("folder", FOLDERS, ids=lambda each: each.name)


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with running_service(tmp_path_factory.mktemp("deep" * 25)) as service:
        yield service
        assert len(service.log().splitlines()) == 1, "the log must be quiet when all is well"


@pytest.fixture
def service(running):
    """With no assets."""
    for status in running.http.get("/v1/assets").json():
        running.http.delete(f"/v1/assets/{status['asset'].replace('/', '%2F')}")
    return running


def array_types(value):
    """The dtype and number of dimensions of each array in a decoded value."""
    if isinstance(value, dict):
        return {name: array_types(part) for name, part in value.items()}
    is_array = isinstance(value, list) and value and isinstance(value[-1], bytes)
    return [value[0], len(value[1])] if is_array else None


def assert_remembers_what_is_normal(pump):
    assert not pump.run(100)[-1]["alarm"]
    episodes = pump.get()["episodes_total"]
    healthy = pump.run(150)
    assert 0.2 < np.median([each["p_value"] for each in healthy]) < 0.8
    pump.run(60, **ACCEPTED)
    pump.run(60)
    status = pump.get()
    assert (status["episodes_total"], status["drift"]) == (episodes, False)
    assert pump.run(30, **FAULT)[-1]["alarm"]


def test_the_fixture_of_this_format_has_todays_layout():
    made_under = json.loads((HERE / f"format-{FORMAT}" / "layout.json").read_text())
    assert layout() == made_under, "extend the migration, then run `make fixture`"


@every_format
def test_no_stored_field_is_dropped_or_changed_in_reading(folder):
    stored = assets_in(folder)["pump"]
    if is_outdated(stored.fields()["format"]):
        stored = migrated_asset("pump", stored)
    values = [(stored.fields()[name], kind) for name, kind in KINDS.items()]
    for content, kind in (*values, *((chunk, Window) for chunk in stored.window)):
        assert_kept(plain(content), plain(encode(decode(content, kind))), kind.__name__)


@every_format
def test_a_stored_fleet_opens_whole(service, folder):
    known = json.loads((folder / "known.json").read_text())
    command(service, "restore", folder / "backup.zip", "--replace").check_returncode()
    assert_kept(known["answers"], answers(service))
    pump = machine(service, "pump", known["sent"])
    resent = pump.request("POST", "/readings", json=known["last_rows"])
    assert {each["status"] for each in resent} == {"duplicate"}
    old = pump.get()
    assert all(each["alarm"] and each["p_value"] < 0.01 for each in pump.run(10, **FAULT))
    healthy = pump.request("POST", "/score", json=rows(100, pump.sent, pump.start))
    assert np.median([each["p_value"] for each in healthy]) > 0.1, "the old model is misread"

    pump.act("exclude", start="2101-01-01T00:00:00Z", end="2101-01-01T00:00:01Z")  # for a refit
    status = service.wait_for_model("pump", old["model_version"])
    assert status["episode"]["id"] == old["episode"]["id"]
    assert status["model"]["drift_level"] is not None, "the baseline is lost"
    assert_remembers_what_is_normal(pump)
    fan = service.http.post("/write?precision=s", content="m,asset=new/fan a=1,b=2 4000000005")
    assert (fan.status_code, service.status("new%2Ffan")["readings_total"]) == (204, 6)

    if folder.name == f"format-{FORMAT}":
        with service.redis() as redis:
            model = redis.hget(keys.of("pump").record, "model")
        made = assets_in(folder)["pump"].fields()["model"]
        assert_kept(array_types(plain(made)), array_types(plain(model)))


@every_format
def test_a_stored_export_imports(service, folder):
    known = json.loads((folder / "known.json").read_text())
    pump = machine(service, "pump", known["sent"])
    pump.request("POST", "/import", content=(folder / "pump.tailchain").read_bytes())
    service.wait_for_model("pump")
    assert_kept(known["answers"]["episodes"], pump.get("/episodes"))
    assert_remembers_what_is_normal(pump)


def test_a_backup_restores_a_running_service_to_that_moment(service, tmp_path):
    file = tmp_path / "backup.zip"
    pump, fan = (machine(service, name).commission(400) for name in ("pump", "fan"))
    for each in (pump, fan):
        each.request("PATCH", "/settings", json={"frozen": True})
        each.run(30, **FAULT)
        service.wait_for_model(each.name)
    assert "2" in command(service, "backup", file).stdout
    assert file.stat().st_mode & 0o777 == 0o600
    later = pump.next_rows(100)
    results = pump.request("POST", "/readings", json=later)
    service.http.delete(fan.path)

    file.with_name("cut").write_bytes(file.read_bytes()[:-30])
    assert "is damaged" in command(service, "restore", file.with_name("cut"), "--replace").stderr
    assert "--replace" in command(service, "restore", file).stderr
    assert (pump.get()["readings_total"], fan.get()["alarm"]) == (130, True)

    command(service, "restore", file, "--asset", "pump", "--replace").check_returncode()
    assert pump.get()["readings_total"] == 30
    assert pump.request("POST", "/readings", json=later) == results
