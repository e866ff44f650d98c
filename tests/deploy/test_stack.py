"""Two API replicas, a worker, Redis, Prometheus and Alertmanager, from a reading to a webhook."""

import json
import math
import re
import time
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
import redis

from tests.deploy import stack
from tests.deploy.programs import DOCKER, checkout, program
from tests.machine import Machine
from tests.service import eventually, running_redis, running_service

SETTINGS = """
[groups.pumps]
assets = ["pump-1", "pump-*west*"]
labels = { site = "north", type = "pump" }
limits = { vibration = 11 }

[groups.fans]
assets = ["fan-*"]

[assets.pump-shadowed]
shadow = true
"""
FAULT = {"vibration": 12}


@pytest.fixture(scope="module")
def plant(tmp_path_factory):
    program("prometheus")
    folder = tmp_path_factory.mktemp("plant")
    docker = checkout(folder) / "docker"
    with ExitStack() as started:
        enter = started.enter_context
        url, received = enter(stack.webhook())
        alertmanager = enter(stack.alertmanager(docker, url))
        env = {
            "TAILCHAIN_REDIS_URL": enter(running_redis(folder / "redis", "--maxmemory", "1gb")),
            "TAILCHAIN_TOKEN": (docker / "secrets" / "operator_token").read_text(),
            "TAILCHAIN_READ_TOKEN_FILE": str(docker / "secrets" / "read_token"),
        }
        replicas = [
            enter(running_service(folder / workers, "--workers", workers, env=env, toml=SETTINGS))
            for workers in "10"
        ]
        targets = [replica.url.removeprefix("http://") for replica in replicas]
        query = enter(stack.prometheus(docker, alertmanager, targets))
        yield SimpleNamespace(api=replicas[0], targets=targets, query=query, received=received)


def commissioned(plant, name):
    machine = Machine(plant.api, name).commission()
    machine.run(100)
    eventually(lambda: len(plant.query(f"tailchain_p_value{{asset={json.dumps(name)}}}")) == 2)
    return machine


def pages(plant, asset):
    """Each page about the asset, or about the service for None."""
    about = {"asset": asset} if asset else {}
    sent = (each for each in plant.received if each["receiver"] == "pages")
    return [each for each in sent if each["groupLabels"] == about]


def statuses(plant, asset):
    return [each["status"] for each in pages(plant, asset)]


def let_rules_run(plant, seconds):
    def last_run():
        return max(plant.query("timestamp(tailchain:links)").values())

    start = last_run()
    eventually(lambda: last_run() >= start + seconds)


def test_a_fault_pages_once_naming_its_sensor_and_then_resolves(plant):
    machine, shadowed = commissioned(plant, "pump-1"), commissioned(plant, "pump-shadowed")
    assert shadowed.run(60, **FAULT)[-1]["alarm"]
    assert machine.run(60, **FAULT)[-1]["alarm"]
    (alert,) = eventually(lambda: pages(plant, "pump-1"))[0]["alerts"]
    assert alert["annotations"]["summary"].endswith(": vibration")
    assert alert["annotations"]["page"] == "http://localhost:8000/#/assets/pump-1/episodes/1"
    assert {"group": "pumps", "site": "north", "type": "pump"}.items() <= alert["labels"].items()

    for shifts in ({}, FAULT, {}):  # It rests, returns and rests again.
        assert machine.run(300, **shifts)[-1]["alarm"] == bool(shifts)
        let_rules_run(plant, 3)
    assert statuses(plant, "pump-1") == ["firing"]
    machine.recover()
    eventually(lambda: "resolved" in statuses(plant, "pump-1"))
    assert statuses(plant, "pump-1") == ["firing", "resolved"]
    assert not pages(plant, "pump-shadowed")


def test_an_assignment_pages_nobody_and_comes_as_text_with_the_next_notification(plant):
    name = 'pump-"A" \\{x}'
    machine = commissioned(plant, name)
    machine.run(60, **FAULT)
    eventually(lambda: pages(plant, name))
    given = {"owner": 'Shift "B" <b>\\ ü', "work_order": "{{ 1 }} %d", "failure_code": "=BRG"}
    machine.act("assign", episode=1, **given)
    eventually(lambda: plant.query("asset:tailchain_assignment:info"))
    let_rules_run(plant, 3)
    machine.act("acknowledge", episode=1)
    eventually(lambda: "resolved" in statuses(plant, name))
    assert statuses(plant, name) == ["firing", "resolved"]
    assert given.items() <= pages(plant, name)[-1]["commonAnnotations"].items()


def test_a_fault_of_a_whole_group_is_one_notification_of_a_common_cause(plant):
    fans = [commissioned(plant, f"fan-{number}") for number in range(3)]
    for fan in fans:
        fan.run(60, **FAULT)

    def told_together():
        shared = {"group": "fans", "sensor": "vibration"}
        told = (each for each in plant.received if each["groupLabels"] == shared)
        return [each for each in told if len(each["alerts"]) == len(fans)]

    assert eventually(told_together)[0]["receiver"] == "pages"


def test_an_episode_that_no_scrape_saw_still_pages(plant):
    machine = commissioned(plant, "pump-brief")
    readings = machine.next_rows(60, **FAULT) + machine.next_rows(600)
    for number, reading in enumerate(readings[60:]):  # days of health, so that it closes
        reading["timestamp"] += 600 * number
    machine.request("POST", "/readings", json=readings)
    assert machine.get()["episode"] is None
    first, *_ = eventually(lambda: pages(plant, "pump-brief"))
    assert first["commonAnnotations"]["summary"].endswith(": vibration")


def test_an_outage_is_one_page_and_resolves_no_alarm(plant):
    commissioned(plant, "pump-during").run(60, **FAULT)
    eventually(lambda: pages(plant, "pump-during"))
    with redis.Redis.from_url(plant.api.redis_url) as admin:
        admin.config_set("requirepass", "unknown to the service")
        try:
            admin.client_kill_filter(_type="normal", skipme=True)
            eventually(lambda: pages(plant, None))
            let_rules_run(plant, 3)
        finally:
            admin.config_set("requirepass", "")
    eventually(lambda: "resolved" in statuses(plant, None))
    let_rules_run(plant, 2)
    told = [(each["commonLabels"]["alertname"], each["status"]) for each in pages(plant, None)]
    assert told == [("TailchainRedisDown", "firing"), ("TailchainRedisDown", "resolved")]
    assert statuses(plant, "pump-during") == ["firing"]


def test_a_full_redis_can_still_be_seen_to_be_full(plant):
    with redis.Redis.from_url(plant.api.redis_url) as admin:
        admin.config_set("maxmemory", "1")
        try:
            eventually(lambda: plant.query('ALERTS{alertname="TailchainRedisNearlyFull"}'))
        finally:
            admin.config_set("maxmemory", "1gb")


def test_a_deleted_asset_leaves_no_series_and_no_alert(plant):
    machine = commissioned(plant, "pump-retired")
    machine.run(60, **FAULT)
    eventually(lambda: pages(plant, "pump-retired"))
    plant.api.http.delete(machine.path).raise_for_status()
    eventually(lambda: not plant.query('{asset="pump-retired"}'))


def escaped(value):
    """As Grafana's Prometheus source does for a variable that offers All: a pattern in a string."""
    pattern = re.sub(r"""[\\"$^*{}\[\]'+?.()|]""", r"\\\g<0>", value)
    return json.dumps(pattern)[1:-1]


def dashboard_queries(asset):
    """Each panel's and each variable's, filled in as Grafana would."""
    for path in sorted((DOCKER / "grafana" / "dashboards").iterdir()):
        board = json.loads(path.read_text())
        variables = board["templating"]["list"]
        offering_all = {each["name"] for each in variables if each.get("includeAll")}
        for variable in variables:
            if found := re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]):
                yield variable["name"], f'group by ({found[2]}) ({found[1]}{{{found[2]}!=""}})'
        for panel in board["panels"]:
            for target in panel["targets"]:
                assert set(re.findall(r"\$\{(.*?)\}", target["expr"])) <= offering_all
                text = re.sub(r"\$\{(?!shown)\w+\}", ".*", target["expr"])
                text = text.replace("$__rate_interval", "8s").replace("${shown}", escaped(asset))
                yield panel["title"], text


def test_every_dashboard_query_has_data_and_two_replicas_double_nothing(plant):
    name = 'pump-"west" `7` (Bo\'s) \\d'
    machine = Machine(plant.api, name)
    hourly = machine.next_rows(1200) + machine.next_rows(300, **FAULT)  # so that it has a trend
    for hours_ago, reading in enumerate(reversed(hourly)):
        reading["timestamp"] = machine.start - 3600 * hours_ago
    machine.request("POST", "/history?advise=false", json=hourly[:1000])
    plant.api.wait_for_model(name)
    machine.request("POST", "/readings", json=hourly[1000:])

    def never_passing(check):
        """The queries that fail `check` every time, while the asset keeps failing in many ways."""
        left, give_up = list(dashboard_queries(name)), time.monotonic() + 60
        while left and time.monotonic() < give_up:
            rows = machine.next_rows(5, **FAULT)
            for row in rows:
                row["values"]["flow"] = None
            machine.request("POST", "/readings", json=[*rows, {"values": "bad"}])
            plant.api.http.post("/write", content="not line protocol")
            past = time.time() - 1  # so that no scrape is still to be written
            if list(plant.query("sum(tailchain_redis_up)", time=past).values()) == [2]:
                left = [(title, text) for title, text in left if not check(title, text, past)]
        return left

    def has_data(_, text, when):
        return any(not math.isnan(value) for value in plant.query(text, time=when).values())

    def same_as_for_one_replica(title, text, when):
        one = plant.query(only(plant.targets[0], text), time=when)
        if title == "API replicas":
            one = {labels: 2 * value for labels, value in one.items()}
        # Replicas are scraped at different moments, so their rates differ a little.
        return plant.query(text, time=when) == pytest.approx(one, rel=0.4, nan_ok=True)

    assert never_passing(has_data) == []
    assert never_passing(same_as_for_one_replica) == []


def only(instance, query):
    narrowed = rf'\1{{instance="{instance}",\2}}'
    return re.sub(r"\b(tailchain_\w+)(?:\{([^}]*)\})?", narrowed, query)
