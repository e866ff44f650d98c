import csv
import io
import json
from datetime import UTC, datetime
from itertools import pairwise

import pytest

from tests.machine import SENSORS, Machine
from tests.service import eventually


def alarms(results):
    return any(each["alarm"] for each in results)


def settle(machine):
    return machine.service.wait_for_model(machine.name)


def episode(machine, **shifts):
    assert alarms(machine.run(60, **shifts))
    assert not machine.run(300)[-1]["alarm"]
    settle(machine)
    return machine.get("/episodes")[0]


def test_accepting_silences_that_behaviour_alone_until_undone(machine):
    number = episode(machine, flow=25)["id"]
    machine.act("accept", episode=number, note="New grade")
    settle(machine)
    assert not alarms(machine.run(60, flow=25))
    assert episode(machine, vibration=25)["sensors"][0] == "vibration"
    machine.act("undo")
    settle(machine)
    assert alarms(machine.run(60, flow=25))
    log = machine.get("/actions")
    assert [(each["action"], each["note"]) for each in log] == [
        ("undo", ""),
        ("accept", "New grade"),
    ]


def test_paging_stops_with_a_mute_or_an_acknowledgement(service, machine):
    def paging():
        return service.metrics(asset=machine.name)["tailchain_paging"]

    machine.run(60, current=25)
    assert paging() == 1
    blamed = service.metrics(asset=machine.name, kind="open", sensors="current")
    assert blamed == {"tailchain_episode": 1}
    machine.act("mute", seconds=600)
    assert paging() == 0
    machine.act("mute", seconds=0)
    assert paging() == 1
    machine.act("acknowledge", episode=1)
    assert (paging(), machine.get()["alarm"]) == (0, True)


def test_nobody_is_told_that_a_resting_episode_is_resolved(service, machine):
    def told():
        status = machine.get()
        series = [service.metrics(asset=machine.name, episode=number) for number in "12"]
        paged = [each.get("tailchain_paging_episode") for each in series]
        return status["alarm"], status["state"], status["concern"], status["paging"], paged

    first = episode(machine, flow=25)
    assert (first["resting"], first["end"], first["severity"]) == (True, None, "critical")
    assert told() == (False, "critical", "critical", True, [1, None])
    assert episode(machine, flow=25)["quiet_since"] > first["quiet_since"]
    assert told() == (False, "critical", "critical", True, [1, None])
    machine.run(60, vibration=25)
    assert told() == (True, "critical", "critical", True, [1, 2])
    machine.act("acknowledge", episode=2)
    assert told() == (True, "critical", "critical", True, [1, None])
    for number in (1, 2):
        assert service.metrics(asset=machine.name, kind="open", episode=str(number))
    machine.recover()
    assert told() == (False, "normal", "normal", False, [None, None])
    assert all(each["end"] == each["quiet_since"] for each in machine.get("/episodes"))


def test_an_episode_can_be_studied_after_its_readings_have_gone(machine):
    machine.run(100)
    first = episode(machine, pressure=25)
    machine.act("confirm", episode=first["id"], note="=Worn seal")
    for _ in range(40):
        machine.run(100)
    machine.recover()
    assert machine.get("/recent?limit=20000")["results"][0]["timestamp"] > first["quiet_since"]
    snapshot = machine.get(f"/episodes/{first['id']}")["snapshot"]
    times = [each["timestamp"] for each in snapshot["results"]]
    assert times[0] < first["start"] <= first["peak_time"] <= times[-1]
    peak = times.index(first["peak_time"])
    assert snapshot["values"]["pressure"][peak] - snapshot["expected"]["pressure"][peak] > 3

    second = episode(machine, pressure=20)
    assert [each["note"] for each in machine.get(f"/episodes/{second['id']}")["alike"]] == [
        "=Worn seal"
    ]
    assert machine.get(f"/episodes/{episode(machine, flow=25)['id']}")["alike"] == []
    exported = csv.DictReader(io.StringIO(machine.service.http.get("/v1/episodes.csv").text))
    assert [row["note"] for row in exported if row["asset"] == machine.name][-1] == "'=Worn seal"


def test_a_long_episode_keeps_a_bounded_snapshot_of_all_of_it(machine):
    for _ in range(50):
        last = machine.run(100, flow=30)[-1]
    detail = machine.get("/episodes/1")
    times = [datetime.fromisoformat(each["timestamp"]) for each in detail["snapshot"]["results"]]
    assert len(times) <= 240
    assert (datetime.fromisoformat(last["timestamp"]) - times[-1]).total_seconds() < 100
    assert max((b - a).total_seconds() for a, b in pairwise(times)) < 200


def test_recent_readings_are_those_sent(machine):
    rows = machine.next_rows(20)
    results = machine.request("POST", "/readings", json=rows)
    recent = machine.get("/recent?limit=5")
    assert recent["results"] == results[-5:]
    assert recent["values"] == {
        name: [row["values"][name] for row in rows[-5:]] for name in SENSORS
    }


def test_a_freeze_stops_refits_and_an_overhaul_relearns(machine):
    machine.act("freeze")
    version = settle(machine)["model_version"]
    machine.run(2000)
    assert settle(machine)["model_version"] == version
    machine.act("resume")
    machine.act("overhaul", run_in_seconds=0)
    assert machine.get()["state"] == "warming_up"
    machine.run(400, flow=30)
    assert settle(machine)["state"] != "warming_up"
    assert not alarms(machine.run(100, flow=30))


def test_a_retried_action_is_done_once(machine):
    span = [datetime.fromtimestamp(machine.start + at, UTC).isoformat() for at in (0, 100, 200)]
    for start, end in pairwise(span):
        machine.act("exclude", start=start, end=end)
    for _ in range(2):
        machine.request(
            "POST", "/actions", json={"action": "undo"}, headers={"idempotency-key": "a"}
        )
    assert [each["action"] for each in machine.get("/actions")] == ["undo", "exclude", "exclude"]


@pytest.mark.parametrize(
    ("action", "code", "words"),
    [
        ({"action": "accept", "episode": 9}, 404, "no episode 9"),
        ({"action": "undo"}, 422, "left to undo"),
        ({"action": "mute"}, 422, "mute.seconds"),
    ],
)
def test_an_impossible_action_says_why(service, new_machine, action, code, words):
    new_machine.run(1)
    reply = service.http.post(f"{new_machine.path}/actions", json=action)
    assert (reply.status_code, words in reply.json()["error"]) == (code, True)
    assert new_machine.get("/actions") == []


def test_settings_are_inherited_from_file_group_and_asset(service):
    def effective(*names):
        settings = fan.get("/settings")["effective"]
        return [settings[name] for name in names]

    fan = Machine(service, "fan-9")
    fan.run(1)
    assert effective("false_alarms_per_month", "shadow", "k") == [2, True, 7]
    change = {"shadow": False, "silence_seconds": 60, "labels": {"site": "north"}}
    service.http.patch("/v1/groups/fans", json=change).raise_for_status()
    fan.request("PATCH", "/settings", json={"silence_seconds": 900})
    assert effective("shadow", "silence_seconds") == [False, 900]
    assert service.metrics(asset="fan-9", group="fans", site="north", type="fan")
    fan.request("PATCH", "/settings", json={"silence_seconds": None})
    assert effective("silence_seconds") == [60]
    service.http.delete("/v1/groups/fans").raise_for_status()
    assert effective("shadow", "silence_seconds") == [True, None]
    assert len(fan.get("/actions")) == 4


@pytest.mark.parametrize(
    ("patch", "words"),
    [
        ({"kk": 3}, "kk: unknown"),
        ({"kk": None}, "kk: unknown"),
        ({"k": 0}, "k: "),
        ({"labels": {"asset": "x"}}, "reserved"),
        ({"group": 3}, "group: "),
    ],
)
def test_a_bad_setting_is_named_and_changes_nothing(service, new_machine, patch, words):
    reply = service.http.patch(f"{new_machine.path}/settings", json=patch)
    assert reply.status_code == 422
    assert words in reply.json()["error"]
    assert service.http.get(new_machine.path).status_code == 404


def test_a_changed_setting_brings_a_new_model(machine):
    version = settle(machine)["model_version"]
    machine.request("PATCH", "/settings", json={"ignore": ["flow"]})
    status = machine.service.wait_for_model(machine.name, newer_than=version)
    assert "flow" not in status["model"]["sensors"]


def test_export_delete_import_and_sibling(service, machine):
    machine.act("confirm", episode=episode(machine, flow=25)["id"], note="Cavitation")
    episodes = machine.get("/episodes")
    exported = service.http.get(f"{machine.path}/export").content
    assert service.http.post(f"{machine.path}/import", content=exported).status_code == 422

    assert service.http.delete(machine.path).status_code == 204
    assert service.metrics(asset=machine.name) == {}
    assert service.http.delete(machine.path).status_code == 404

    assert machine.request("POST", "/import", content=exported)["readings_total"] == 360
    assert machine.get("/episodes") == episodes
    sibling = Machine(service, f"{machine.name}-b")
    assert sibling.request("POST", "/import?sibling=true", content=exported)["readings_total"] == 0
    assert sibling.get("/episodes") == []
    for each in (machine, sibling):
        settle(each)
        assert not alarms(each.run(100))
        assert alarms(each.run(60, flow=25))


def test_a_backup_brings_back_a_deleted_asset(service, machine, tmp_path):
    def run(*arguments):
        service.cli(*arguments, "--redis-url", service.redis_url).check_returncode()

    machine.run(40, flow=25)
    episodes = machine.get("/episodes")
    run("backup", tmp_path / "backup.zip")
    service.http.delete(machine.path)
    run("restore", tmp_path / "backup.zip", "--asset", machine.name)
    assert machine.get("/episodes") == episodes
    assert all(each["alarm"] for each in machine.run(5, flow=25))


def test_a_failing_fit_is_reported_and_mends_itself(service, new_machine):
    new_machine.request("POST", "/history", json=new_machine.next_rows(5))
    assert "healthy readings" in eventually(lambda: new_machine.get()["fit_error"])
    assert service.metrics(asset=new_machine.name)["tailchain_refit_failures_total"] >= 1
    new_machine.request("POST", "/history", json=new_machine.next_rows(500))
    assert eventually(lambda: new_machine.get()["model_version"]) == 1
    assert new_machine.get()["fit_error"] is None


@pytest.mark.parametrize("service", ["embedded"], indirect=True)
def test_the_commands(service, machine, tmp_path):
    def run(*arguments):
        done = service.cli(*arguments)
        assert done.returncode == 0, done.stderr
        return done.stdout

    name, file = machine.name, tmp_path / "export"
    machine.run(60, flow=25)
    assert name in run("status")
    assert "Confirmed episode 1" in run("confirm", name, 1, "--note", "[red]\x1b[2Jseal")
    assert "[red] [2Jseal" in run("episodes", name)
    assert "1 h 30 min" in run("mute", name, "90m")
    assert json.loads(run("settings", name, "shadow=true", "group=fans"))["group"] == "fans"
    assert json.loads(run("score", name, *(f"{each}=10" for each in SENSORS)))["p_value"] > 0
    assert "Set shadow to yes" in run("log", name)
    run("export", name, file)
    run("delete", name, "--yes", "--note", "Sold for scrap")
    assert "Sold for scrap" in service.http.get("/v1/actions").text
    assert "no asset named" in service.cli("freeze", name).stderr
    run("import", name, file)
    assert "episode.verdict fault" in " ".join(run("status", name).split())
