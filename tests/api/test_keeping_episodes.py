"""Episodes are kept for years, with who is dealing with them."""

import csv
import io

import pytest

from tailchain.store.redis import keys
from tailchain.store.retired import KEPT_EPISODES
from tests.machine import SENSORS, Machine, rows

pytestmark = pytest.mark.parametrize("service", ["embedded"], indirect=True)

DAY = 86400
WORK = {"owner": "=Shift B", "work_order": 'WO-17, "urgent"', "failure_code": "BRG"}


def have_episodes(machine, count):
    """Daily readings, of which every eighth is a fault, of each sensor in turn."""
    readings = rows(8 * count, machine.sent)
    for number, reading in enumerate(readings):
        reading["timestamp"] = machine.start + DAY * (machine.sent + number)
        reading["values"][SENSORS[number // 8 % 4]] += 30 * (number % 8 == 0)
    machine.sent += len(readings)
    machine.request("POST", "/readings", json=readings)


@pytest.fixture
def veteran(new_machine):
    new_machine.request("PATCH", "/settings", json={"frozen": True})
    history = rows(500)
    for number, reading in enumerate(history):
        reading["timestamp"] = new_machine.start + DAY * (number - 500)
    new_machine.request("POST", "/history", json=history)
    new_machine.service.wait_for_model(new_machine.name)
    have_episodes(new_machine, 300)
    yield new_machine
    new_machine.service.http.delete(new_machine.path).raise_for_status()


def fleet_list(machine, **query):
    reply = machine.service.http.get("/v1/episodes", params=query).raise_for_status()
    return [each["id"] for each in reply.json() if each["asset"] == machine.name]


def test_old_episodes_are_kept_apart_from_the_state_and_in_bounded_space(veteran):
    def sizes():
        with veteran.service.redis() as redis:
            record = keys.of(veteran.name).record
            return redis.hstrlen(record, "archive"), redis.hlen(record)

    total = veteran.get()["episodes_total"]
    assert total > 250
    assert [each["id"] for each in veteran.get("/episodes")] == list(range(total, 0, -1))
    assert fleet_list(veteran, limit=150) == list(range(total, total - 150, -1))
    archive_bytes, _ = sizes()
    for _ in range(3):
        have_episodes(veteran, KEPT_EPISODES // 3)
    total = veteran.get()["episodes_total"]
    numbers = [each["id"] for each in veteran.get("/episodes")]
    assert numbers == list(range(total, total - KEPT_EPISODES, -1))
    assert sizes()[0] < 1.1 * archive_bytes
    assert sizes()[1] < KEPT_EPISODES + 50
    assert veteran.service.http.get(f"{veteran.path}/episodes/100").status_code == 404


def test_an_old_episode_can_be_answered_found_and_moved(veteran):
    http, before = veteran.service.http, veteran.get("/episodes")
    assigned = veteran.act("assign", episode=2, **WORK)
    confirmed = veteran.act("confirm", episode=2, note="Worn impeller")
    found = veteran.get("/episodes/2")["episode"]
    assert (WORK | {"verdict": "fault"}).items() <= found.items()
    assert fleet_list(veteran, search="wo-17 impeller", limit=1) == [2]
    table = csv.DictReader(io.StringIO(http.get("/v1/episodes.csv").text))
    (row,) = (each for each in table if each["asset"] == veteran.name and each["owner"])
    assert (WORK | {"owner": "'=Shift B"}).items() <= row.items()

    moved = Machine(veteran.service, f"{veteran.name}-moved")
    moved.request("POST", "/import", content=http.get(f"{veteran.path}/export").content)
    renamed = [each | {"asset": veteran.name} for each in moved.get("/episodes")]
    assert renamed == veteran.get("/episodes")
    http.delete(moved.path).raise_for_status()

    for entry in assigned, confirmed:
        veteran.act("undo", entry=entry["id"])
    assert veteran.get("/episodes") == before


def test_an_assignment_changes_what_it_names_once_and_nothing_else(machine):
    def assign(key="", **given):
        action = {"action": "assign", "episode": 1, **given}
        headers = {"idempotency-key": key} if key else {}
        return machine.service.http.post(f"{machine.path}/actions", json=action, headers=headers)

    def assignment():
        return [machine.get()["episode"][name] for name in WORK]

    machine.run(30, flow=25)
    machine.service.wait_for_model(machine.name)
    first = assign("first", owner=" Shift B ", work_order="WO-17").json()
    assert first["summary"] == "Assigned episode 1: owner Shift B; work order WO-17"
    second = assign(owner="", failure_code="BRG").json()
    assert assign("first", owner=" Shift B ", work_order="WO-17").json()["id"] == first["id"]
    assert assignment() == ["", "WO-17", "BRG"]
    assert (machine.get()["paging"], machine.get()["fit_due"]) == (True, False)
    for bad, cause in [({}, "a new owner"), ({"owner": "a\nb"}, "one line")]:
        assert cause in assign(**bad).json()["error"]
    assert assign(owner="a" * 101).status_code == 422
    assert [each["undoable"] for each in machine.get("/actions")[:2]] == [True, False]
    machine.act("undo", entry=second["id"])
    assert assignment() == ["Shift B", "WO-17", ""]
