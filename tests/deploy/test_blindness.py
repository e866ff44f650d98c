"""Ways in which a gross fault could go unseen, through the real service to Alertmanager's webhook.

Each story is played once, and then all their notifications are awaited together.
"""

import time
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import numpy as np
import psutil
import pytest

from tests.deploy import stack
from tests.deploy.programs import checkout, edit, program
from tests.machine import SENSORS, Machine, rows
from tests.service import eventually, running_service

HOUR, YEAR = 3600, 365 * 86400
FAULT = {"vibration": 30}
GATED = {"running_when": "speed > 100"}
STORIES = {}


def story(*alerts, **variants):
    """Registers a story, once for each variant, with the alerts that must reach the webhook."""

    def register(play):
        for name, argument in (variants or {"": None}).items():
            arguments = (argument,) if variants else ()
            STORIES[f"{play.__name__} {name}".strip()] = play, arguments, alerts
        return play

    return register


class Pump(Machine):
    """Its first live reading is stamped `behind` seconds ago."""

    def begin(self, behind=300, period=1, history=None, **settings):
        self.request("PATCH", "/settings", json={"window_rows": 512, **settings})
        self.period, self.sent = period, 0
        self.start = time.time() - behind
        if history is not False:
            self.start -= 1500 * period
            self.request("POST", "/history", json=(history or self.next_rows)(1500))
            self.service.wait_for_model(self.name)

    def next_rows(self, count, given=None, **shifts):
        made = rows(count, self.sent, 0, **shifts)
        for row in made:
            row["timestamp"] = self.start + row["timestamp"] * self.period
            row["values"] |= given or {}
        self.sent += count
        return made

    def post(self, readings):
        return self.request("POST", "/readings", json=readings)

    def is_paging(self, severity="critical"):
        status = self.get()
        return (status["concern"], status["paging"]) == (severity, True)


@contextmanager
def worker_paused(service):
    (worker,) = map(psutil.Process, service.pids("worker"))
    worker.suspend()
    try:
        yield
    finally:
        worker.resume()


def statuses(results):
    return {each["status"] for each in results}


@story("AlarmCritical", "ClockWrong", a_year=(YEAR, 3), two_hours=(2 * HOUR, 3), many=(YEAR, 40))
def readings_stamped_ahead(pump, how):
    ahead, count = how
    pump.begin(behind=20 + count)
    pump.run(20)
    pump.post([row | {"timestamp": row["timestamp"] + ahead} for row in pump.next_rows(count)])
    assert pump.get()["clock_fault"] == "ahead"
    assert statuses(pump.run(5, **FAULT)) == {"scored"}
    assert pump.is_paging()
    assert pump.get()["clock_fault"] == "stepped"


@story("AlarmCritical", "ClockWrong")
def a_brief_fault_on_a_clock_five_hours_behind(pump):
    pump.begin(behind=5 * HOUR)

    def flagged():
        pump.start = time.time() - 5 * HOUR - pump.sent
        pump.run(1)
        time.sleep(1)
        return pump.get()["clock_fault"] == "behind"

    eventually(flagged)
    pump.post(pump.next_rows(5, **FAULT) + pump.next_rows(60))
    assert pump.is_paging()
    assert pump.get()["episode"]["resting"]


@story("Alarm", with_history=True, without=False)
def two_senders_with_skew(pump, history):
    def halves(count, **shifts):
        return [
            {"timestamp": row["timestamp"] - lag, "values": {n: row["values"][n] for n in names}}
            for row in pump.next_rows(count, **shifts)
            for lag, names in ((0, SENSORS[:2]), (0.2, SENSORS[2:]))
        ]

    pump.begin(behind=0, history=None if history else False)
    if not history:
        pump.post(halves(600))
        pump.service.wait_for_model(pump.name)
    results = pump.post(halves(100)) + [pump.post(row) for row in halves(3)]
    assert statuses(results) == {"scored"}
    assert (pump.get()["concern"], pump.get()["episodes_total"]) == ("normal", 0)
    pump.post(halves(20, **FAULT))
    assert pump.get()["paging"]
    assert pump.get()["episode"]["sensors"] == ["vibration"]


@story(on_time=300, on_an_odd_clock=-YEAR)
def a_short_outage_during_an_acknowledged_alarm(pump, behind):
    pump.begin(behind)
    pump.run(100, **FAULT)
    pump.act("acknowledge", episode=1)
    buffered = pump.next_rows(45, **FAULT)
    pump.run(5, **FAULT)
    assert statuses(pump.post(buffered)) == {"late"}
    pump.run(20, **FAULT)
    (episode,) = pump.get("/episodes")
    assert (episode["acknowledged"], episode["end"], pump.get()["alarm"]) == (True, None, True)


@story("AlarmCritical")
def full_current_with_no_flow(pump):
    def with_idle_spells(count):
        history = pump.next_rows(count)
        for row in history[300:450] + history[900:1050]:
            row["values"] = {name: value / 50 for name, value in row["values"].items()}
            row["values"]["flow"] = 0
        return history

    pump.begin(history=with_idle_spells)
    assert all(each["alarm"] for each in pump.run(300, given={"flow": 0})[3:])
    assert pump.is_paging()


@story("AlarmCritical", "AssetUnwatched")
def the_blamed_sensor_goes_null(pump):
    pump.begin()
    pump.run(20, **FAULT)
    assert pump.run(200, given={"vibration": None})[-1]["alarm"]
    assert pump.is_paging()
    assert "missing or stuck" in pump.get()["unwatched_reason"]


def with_ambient(pump, count, warmer=0, **shifts):
    ambient = 20 + warmer + np.random.default_rng(pump.sent).normal(size=count)
    made = pump.next_rows(count, **shifts)
    for row, value in zip(made, ambient.tolist(), strict=True):
        row["values"]["ambient"] = value
    return made


@story("Alarm")
def a_fault_in_unfamiliar_conditions(pump):
    pump.begin(history=lambda count: with_ambient(pump, count), context=["ambient"])
    results = pump.post(with_ambient(pump, 700, warmer=10, **FAULT))
    assert results[-1]["unfamiliar"]
    assert all(each["alarm"] for each in results[5:])
    assert pump.get()["paging"]


@story()
def an_episode_closes_in_unfamiliar_conditions(pump):
    pump.begin(0, 600, lambda count: with_ambient(pump, count), context=["ambient"], shadow=True)
    assert pump.post(with_ambient(pump, 5, **FAULT))[-1]["alarm"]
    assert pump.post(with_ambient(pump, 300, warmer=10))[-1]["unfamiliar"]
    assert pump.get("/episodes")[-1]["end"]


def with_speed(pump, count, speed=1500, **shifts):
    made = pump.next_rows(count, **shifts)
    for number, row in enumerate(made):
        row["values"]["speed"] = speed and speed + number % 7
    return made


def at_rest(pump, count, speed=0):
    return pump.next_rows(count, given=dict.fromkeys(SENSORS, 0) | {"speed": speed})


@story("AssetUnwatched", drops_out="drops out", dies="dies", vanishes="vanishes")
def the_tachometer(pump, how):
    pump.begin(history=lambda count: with_speed(pump, count), **GATED)
    pump.post(with_speed(pump, 20) + at_rest(pump, 100))
    assert (pump.get()["concern"], pump.get()["unwatched"]) == ("stopped", None)
    readings = with_speed(pump, 200, {"dies": 0, "vanishes": None}.get(how, 1500), **FAULT)
    for row in readings[::50] if how == "drops out" else ():
        row["values"]["speed"] = 0
    assert statuses(pump.post(readings)) == {"stopped"}
    assert (pump.get()["concern"], pump.get()["unwatched"]) == ("sensor_fault", "running_rule")


@story("AlarmCritical")
def a_stop_during_an_episode(pump):
    pump.begin(0, 600, lambda count: with_speed(pump, count), **GATED)
    pump.post(with_speed(pump, 10, **FAULT) + at_rest(pump, 300))
    assert pump.is_paging()
    assert pump.get()["unwatched"] == "stopped"


@story("AlarmCritical")
def another_fault_before_an_accepted_one_is_learnt(pump):
    pump.begin()
    pump.run(50, current=30)
    with worker_paused(pump.service):
        pump.act("accept", episode=1)
        assert not pump.run(50, current=30)[-1]["alarm"]
        assert pump.run(20, current=30, **FAULT)[-1]["alarm"]
        assert pump.get()["fit_due"]
    assert pump.is_paging()


@story("AlarmCritical", on_the_first_day=False, after_an_overhaul=True)
def a_critical_fault(pump, overhauled):
    pump.begin(0, history=None if overhauled else False)
    if overhauled:
        pump.act("overhaul", run_in_seconds=0)
    version = pump.get()["model_version"] or 0
    pump.run(400)
    pump.service.wait_for_model(pump.name, version)
    for _ in range(4):
        assert pump.run(400, **FAULT)[-1]["alarm"]
        eventually(lambda: not (status := pump.get())["fit_due"] or status["fit_error"])
    assert pump.is_paging()


@story("AlarmCritical")
def the_id_counter_restarts(pump):
    def numbered(**shifts):
        return [row | {"id": number} for number, row in enumerate(pump.next_rows(20, **shifts))]

    pump.begin()
    healthy, faulty = numbered(), numbered(**FAULT)
    assert statuses(pump.post(healthy) + pump.post(faulty)) == {"scored"}
    again = pump.post(healthy + faulty)
    assert statuses(again) == {"duplicate"}
    assert [each["alarm"] for each in again] == [False] * 20 + [True] * 20
    assert pump.is_paging()


@story("Alarm")
def a_constant_sensor_moves(pump):
    pump.begin(history=lambda count: pump.next_rows(count, given={"stage": 2}))
    (row,) = pump.next_rows(1)
    near, far = (
        pump.request("POST", "/score", json=row | {"values": row["values"] | {"stage": stage}})
        for stage in (3, 300)
    )
    assert far["distance"] > near["distance"]
    assert pump.run(20, given={"stage": 300})[-1]["alarm"]


@story()
def a_muted_fault(pump):
    pump.begin()
    pump.act("mute", seconds=HOUR)
    assert pump.run(20, **FAULT)[-1]["alarm"]


@pytest.fixture(scope="module")
def plant(tmp_path_factory):
    program("prometheus")
    folder = tmp_path_factory.mktemp("plant")
    docker = checkout(folder) / "docker"
    soon = {" for: 10m": " for: 0s", " for: 5m": " for: 0s"}
    edit(docker / "prometheus" / "rules" / "assets.yml", soon)
    with ExitStack() as started:
        url, received = started.enter_context(stack.webhook())
        alertmanager = started.enter_context(stack.alertmanager(docker, url))
        api = started.enter_context(running_service(folder / "api"))
        query = started.enter_context(
            stack.prometheus(docker, alertmanager, [api.url.removeprefix("http://")])
        )
        yield SimpleNamespace(api=api, query=query, received=received, played={})


def played(plant, name):
    if name not in plant.played:
        play, arguments, _ = STORIES[name]
        plant.played[name] = pump = Pump(plant.api, name)
        play(pump, *arguments)
    return plant.played[name]


def told(plant, asset):
    """The last word on each of the asset's alerts."""
    return {
        alert["labels"]["alertname"].removeprefix("Tailchain"): alert["status"]
        for notification in list(plant.received)
        for alert in notification["alerts"]
        if alert["labels"].get("asset") == asset
    }


def is_firing(plant, asset, alert):
    """A critical alarm hides the plain one."""
    return any(k.startswith(alert) and v == "firing" for k, v in told(plant, asset).items())


@pytest.mark.parametrize("name", STORIES)
def test_the_status_tells_the_truth(plant, name):
    played(plant, name)


@pytest.mark.parametrize("name", [name for name, (*_, alerts) in STORIES.items() if alerts])
def test_it_reaches_the_webhook(plant, name):
    played(plant, name)
    eventually(lambda: all(is_firing(plant, name, alert) for alert in STORIES[name][2]), 20)


def test_mute_and_acknowledge_hold_a_page_back(plant):
    muted = played(plant, "a_muted_fault")
    answered = played(plant, "a_short_outage_during_an_acknowledged_alarm on_time")
    # By the time a later fault has paged, theirs would have.
    later = Pump(plant.api, "later")
    later.begin()
    later.run(20, **FAULT)
    eventually(lambda: is_firing(plant, "later", "Alarm"))
    assert told(plant, muted.name) == {}
    assert not is_firing(plant, answered.name, "Alarm")

    muted.act("mute", seconds=0)
    later.act("acknowledge", episode=1)
    eventually(lambda: is_firing(plant, muted.name, "Alarm"))
    eventually(lambda: not is_firing(plant, "later", "Alarm"))
