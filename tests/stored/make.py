"""Writes the fixture of the current format: `make fixture`.

Run it after each change to the stored layout. The folder of a released format must never change.
"""

import json
import tempfile
from pathlib import Path

from tailchain.store.schema.formats import FORMAT
from tests.machine import Machine
from tests.service import eventually, running_service
from tests.stored.layout import layout

RELEASED_FORMAT = 1
START = 4_000_000_000  # so that no reading will count as a backlog for a long time
ACCEPTED, FAULT = {"flow": 25}, {"vibration": 25}

_STATUS = ("state", "group", "labels", "readings_total", "learning", "alarm", "drift", "episode")
_STATUS += ("model_version", "sensors", "rejected_total", "rejections", "timestamp", "p_value")


def machine(service, name, sent=0):
    found = Machine(service, name)
    found.start, found.sent = START, sent
    return found


def command(service, *arguments):
    return service.cli(*arguments, "--data-dir", service.data_dir)


def settled(pump):
    return pump.service.wait_for_model(pump.name)


def live_a_life(service):
    """An accepted mode, a confirmed fault, an excluded span, and an episode that is still open."""
    group = {"assets": ["pump"], "labels": {"site": "north"}}
    service.http.patch("/v1/groups/pumps", json=group).raise_for_status()
    pump = machine(service, "pump")
    pump.request("PATCH", "/settings", json={"window_rows": 512})
    pump.commission(500).run(60, **ACCEPTED)
    pump.act("accept", episode=1, note="New product grade")
    settled(pump)
    pump.run(80)
    pump.run(20, current=25)
    pump.run(80)
    pump.act("confirm", episode=2, note="Loose terminal")
    pump.act("exclude", start="2096-10-02T07:07:00Z", end="2096-10-02T07:07:10Z")
    settled(pump)
    service.http.post(f"{pump.path}/readings", json={"values": {"flow": "high"}})
    last_rows = pump.next_rows(30, **FAULT)
    last_rows[-1]["id"] = "the last"
    pump.request("POST", "/readings", json=last_rows[:-2])
    pump.act("acknowledge", episode=3)
    for row in last_rows[-2:]:  # these two are in the recent list, and not in the checkpoint
        pump.request("POST", "/readings", json=row)
    settled(pump)
    lines = "\n".join(f"m,asset=new/fan a={n},b=2 {START + n}" for n in range(5))
    service.http.post("/write?precision=s", content=lines).raise_for_status()
    eventually(lambda: service.status("new%2Ffan")["readings_total"] == 5)
    return pump, last_rows


def answers(service):
    """What the API says of the stored data, leaving out whatever it works out afresh."""

    def get(path):
        return service.http.get(path).raise_for_status().json()

    def stored(series):
        return {name: series[name] for name in ("results", "values")}

    pump = "/v1/assets/pump"
    return {
        "statuses": {each["asset"]: {k: each[k] for k in _STATUS} for each in get("/v1/assets")},
        "groups": get("/v1/groups"),
        "settings": get(f"{pump}/settings")["own"],
        "episodes": get(f"{pump}/episodes"),
        "actions": [each for each in get(f"{pump}/actions") if each["action"] != "settings"],
        "recent": stored(get(f"{pump}/recent?limit=40")),
        "snapshot": stored(get(f"{pump}/episodes/2")["snapshot"]),
    }


def main():
    assert FORMAT > RELEASED_FORMAT, "this format is released: raise FORMAT and add a migration"
    target = Path(__file__).parent / f"format-{FORMAT}"
    target.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as folder, running_service(folder) as service:
        pump, last_rows = live_a_life(service)
        known = {"sent": pump.sent, "last_rows": last_rows, "answers": answers(service)}
        assert [each["verdict"] for each in pump.get("/episodes")] == [None, "fault", "normal"]
        command(service, "backup", target / "backup.zip").check_returncode()
        service.cli("export", "pump", target / "pump.tailchain").check_returncode()
    (target / "known.json").write_text(json.dumps(known, separators=(",", ":")) + "\n")
    (target / "layout.json").write_text(json.dumps(layout(), separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main()
