"""Every action does what it says, or says why not."""

from datetime import UTC, datetime

import pytest

from tests.machine import SENSORS, Machine, rows

pytestmark = pytest.mark.parametrize("service", ["embedded"], indirect=True)


def refusal(machine, path, method="POST", **options):
    reply = machine.service.http.request(method, machine.path + path, **options)
    assert reply.status_code == 422, reply.text
    return reply.json()["error"]


def alarms(machine, count, **shifts):
    machine.service.wait_for_model(machine.name)
    return any(each["alarm"] for each in machine.run(count, **shifts))


@pytest.mark.parametrize("readings", [10, 60])
def test_an_episode_accepted_early_stays_quiet_on_its_way_out_and_in(machine, readings):
    assert alarms(machine, readings, flow=16, pressure=7)
    machine.act("accept", episode=1)
    assert not any(each["alarm"] for each in machine.run(3, flow=16, pressure=7))
    for share in (1, 1, 0.8, 0.6, 0.4, 0.2, 0, 0, 0.25, 0.5, 0.75, 1, 0, 1, 0):
        assert not alarms(machine, 20, flow=16 * share, pressure=7 * share), share
    assert alarms(machine, 20, vibration=12)


def test_undoing_an_acceptance_brings_back_the_confirmation_and_spares_the_live_episode(machine):
    for shifts in ({"flow": 25}, {}, {"current": 25}):
        machine.run(60, **shifts)
    machine.act("confirm", episode=1, note="Cavitation")
    before = machine.get("/episodes"), machine.get()["calibration"]
    assert "was confirmed as a fault" in machine.act("accept", episode=1, note="Oops")["summary"]
    assert (machine.get()["episode"]["id"], machine.get()["alarm"]) == (2, True)
    assert machine.act("undo")["summary"].startswith("Undid: Accepted episode 1")
    assert (machine.get("/episodes"), machine.get()["calibration"]) == before
    machine.act("confirm", episode=1)
    assert machine.get()["calibration"] == before[1]


def test_an_undo_takes_back_its_own_target_once(machine):
    machine.run(30, flow=25)
    mine = machine.act("accept", episode=1)
    start, end = (datetime.fromtimestamp(machine.start + at, UTC).isoformat() for at in (0, 99))
    theirs = machine.act("exclude", start=start, end=end)
    assert theirs["summary"].endswith("UTC: 100 of the 1,530 readings kept")
    undo = {"json": {"action": "undo", "entry": mine["id"]}}
    first = machine.request("POST", "/actions", **undo, headers={"idempotency-key": "k"})
    assert "already undone" in refusal(machine, "/actions", **undo)
    assert [(each["undone"], each["undoable"]) for each in machine.get("/actions")] == [
        *((False, False), (False, True), (True, False))
    ]
    machine.act("undo")
    assert machine.request("POST", "/actions", **undo, headers={"idempotency-key": "k"}) == first
    assert (first["undoes"], first["episode"]) == (mine["id"], 1)


def test_more_history_is_logged_known_again_in_another_zone_and_undone(machine):
    machine.run(5)
    other = rows(600, 2000, machine.start - 9000, flow=25)
    for part in (other[:300], other[300:]):
        machine.request("POST", "/history?upload=a&note=Grade B", json=part)
    [entry] = machine.get("/actions")
    assert (entry["summary"], entry["note"]) == ("Loaded 600 readings of history", "Grade B")
    later = [row | {"timestamp": row["timestamp"] + 3600} for row in other[:300]]
    assert machine.request("POST", "/history", json=later)["duplicate"]
    assert not alarms(machine, 10, flow=25)
    machine.act("undo")
    assert alarms(machine, 10, flow=25)

    machine.act("freeze")
    assert "frozen" in refusal(machine, "/history", json=later)
    machine.act("resume")
    for row in later:
        del row["values"]["current"]
    receipt = machine.request("POST", "/history", json=later)
    assert "still watches 'current'" in receipt["notes"][0]
    assert not machine.request("POST", "/history", json=rows(300, 2000, flow=25))["duplicate"]


def test_a_history_that_the_running_rule_drops_is_refused_and_can_be_tried_again(new_machine):
    machine, history = new_machine, new_machine.next_rows(400)
    machine.request("PATCH", "/settings", json={"running_when": "flow > 0 and current > 99"})
    assert "'flow > 0 and current > 99'" in refusal(machine, "/history", json=history)
    machine.request("PATCH", "/settings", json={"running_when": "flow > 0 or current > 99"})
    receipt = machine.request("POST", "/history", json=history)
    assert (receipt["rows"], receipt["duplicate"]) == (400, False)
    assert machine.service.wait_for_model(machine.name)["warm_up_progress"] == 1


def test_settings_name_only_what_exists(service, new_machine):
    machine = new_machine
    machine.request("PATCH", "/settings", json={"context": ["voltage"]})
    machine.run(1)
    assert machine.get()["unknown_sensors"] == ["voltage"]
    for patch in ({"running_when": "flow > 1 or Current > 0.5"}, {"ignore": ["Current"]}):
        error = refusal(machine, "/settings", "PATCH", json=patch)
        assert error.endswith(f"'Current'; this asset has {', '.join(map(repr, SENSORS))}")
    assert "'fans'" in refusal(machine, "/settings", "PATCH", json={"group": "Fans"})
    group = {"assets": [machine.name], "context": ["Flow"]}
    assert "'flow'" in service.http.patch("/v1/groups/new", json=group).json()["error"]
    assert len(machine.get("/actions")) == 1


def test_freezing_is_one_thing_however_it_is_done(service, new_machine):
    def frozen():
        told = machine.get()["learning"] == "frozen"
        assert machine.get("/settings")["effective"]["frozen"] == told
        return told

    machine, group = new_machine, f"/v1/groups/{new_machine.name}"
    machine.run(1)
    machine.act("freeze")
    assert frozen()
    machine.request("PATCH", "/settings", json={"frozen": None})
    assert machine.act("resume")["summary"] == "Learning was not frozen"
    service.http.patch(group, json={"assets": [machine.name], "frozen": True})
    assert frozen()
    assert machine.act("resume")["summary"] == "Resumed learning"
    assert not frozen()
    service.http.delete(group)


def test_what_the_settings_file_says_of_a_group_is_not_said_to_go(service):
    for method, patch in (("PATCH", {"shadow": None}), ("PATCH", {"labels": {}}), ("DELETE", None)):
        reply = service.http.request(method, "/v1/groups/fans", json=patch)
        assert (reply.status_code, "settings file" in reply.json()["error"]) == (422, True)
    service.http.patch("/v1/groups/fans", json={"k": 6})
    assert "Reset the group fans" in service.cli("group", "fans", "--delete").stdout


@pytest.mark.parametrize("hotter", [SENSORS[:1], SENSORS[:3]])
def test_an_overhaul_shows_its_run_in_and_names_what_changed(service, hotter):
    machine = Machine(service, f"overhauled-{len(hotter)}").commission(600)
    machine.request("PATCH", "/settings", json={"learning_seconds": 0})
    assert machine.act("overhaul", run_in_seconds=90)["summary"].endswith("run-in of 1 min 30 s")
    machine.run(30)
    assert machine.get()["run_in_seconds"] == pytest.approx(60, abs=1)
    for _ in range(3):
        machine.run(500, **dict.fromkeys(hotter, 100))
        status = service.wait_for_model(machine.name)
    changes = {e["sensor"]: e["value"] - e["expected"] for e in status["model"]["overhaul_changes"]}
    assert changes == pytest.approx(dict.fromkeys(hotter, 20), abs=2)
