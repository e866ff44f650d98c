"""A few plausible machines at one reading a second, with faults that come and go."""

import time
from dataclasses import dataclass
from typing import Any

import numpy as np

from tailchain.cli.client import Client
from tailchain.cli.simulated_wear import FANS, WEARING, TowerFans

HISTORY_SECONDS = 3000
LEAD_IN_SECONDS = 300  # of healthy live readings, so that charts do not start empty
CYCLE_SECONDS = 900  # the faults repeat


@dataclass(frozen=True)
class Sensor:
    idle: float
    per_load: float
    noise: float


@dataclass(frozen=True)
class Fault:
    name: str
    start: int  # seconds into the cycle
    end: int
    shifts: dict[str, float]  # in multiples of each sensor's noise


@dataclass(frozen=True)
class Machine:
    name: str
    kind: str
    site: str
    fault: Fault | None = None
    has_history: bool = True


KINDS = {
    "pump": {
        "flow_m3h": Sensor(40, 60, 0.8),
        "pressure_bar": Sensor(5.2, -1.4, 0.03),
        "current_a": Sensor(18, 14, 0.2),
        "vibration_mms": Sensor(1.6, 0.7, 0.08),
        "bearing_temp_c": Sensor(46, 9, 0.3),
    },
    "compressor": {
        "discharge_bar": Sensor(7.6, -0.5, 0.03),
        "airflow_m3min": Sensor(4, 9, 0.1),
        "power_kw": Sensor(28, 47, 0.5),
        "oil_temp_c": Sensor(68, 14, 0.4),
    },
    "fan": {
        "speed_rpm": Sensor(900, 540, 4),
        "current_a": Sensor(6, 11, 0.12),
        "duct_pa": Sensor(310, 420, 6),
        "vibration_mms": Sensor(2.1, 1.2, 0.1),
    },
}

MACHINES = (
    Machine(
        "pump-1",
        "pump",
        "north",
        Fault("worn bearing", 5, 150, {"vibration_mms": 16, "bearing_temp_c": 7}),
    ),
    Machine("pump-2", "pump", "north"),
    Machine("pump-3", "pump", "south", has_history=False),
    Machine("compressor-1", "compressor", "north", Fault("leak", 200, 320, {"discharge_bar": -12})),
    Machine("fan-1", "fan", "south", Fault("slipping belt", 450, 540, {"duct_pa": -14})),
)


def readings(machine: Machine, times: range, started: int) -> list[dict[str, Any]]:
    """`times` are seconds since 1970. The first cycle of faults begins at `started`."""
    number, seconds = MACHINES.index(machine), np.array(times)
    random = np.random.default_rng([number, times.start])
    swings = [np.sin(2 * np.pi * seconds / period + number) for period in (97, 233, 419)]
    load = 0.6 + 0.1 * np.sum(swings, axis=0) + random.normal(0, 0.01, len(seconds))
    fault, severity = machine.fault, np.zeros(len(seconds))
    if fault is not None:
        phase = (seconds - started) % CYCLE_SECONDS
        severity = (
            np.clip((phase - fault.start) / 5, 0, 1) * (phase < fault.end) * (seconds >= started)
        )
    columns = {}
    for name, sensor in KINDS[machine.kind].items():
        shift = severity * (fault.shifts.get(name, 0) if fault else 0)
        noise = sensor.noise * (random.normal(size=len(seconds)) + shift)
        columns[name] = (sensor.idle + sensor.per_load * load + noise).round(3).tolist()
    return [
        {"timestamp": second, "values": dict(zip(columns, row, strict=True))}
        for second, *row in zip(times, *columns.values(), strict=True)
    ]


def run(client: Client) -> None:
    """Post for ever, and say when an alarm opens or closes."""
    commissioned = int(time.time())
    for machine in [each for each in MACHINES if _commission(client, each, commissioned)]:
        _lead_in(client, machine, commissioned)
    started = int(time.time())
    print(f"Simulating {len(MACHINES) + len(FANS)} machines. Watch them at {client.url}")
    print(f"Months of wear: {client.url}/#/assets/{WEARING}/trends", flush=True)
    fans = TowerFans(client, started)
    in_alarm: set[str] = set()
    sent = commissioned
    while True:
        time.sleep(1 - time.time() % 1)
        now = int(time.time())
        times, sent = range(max(sent, now - HISTORY_SECONDS), now + 1), now + 1
        for machine in MACHINES if times else ():
            path = client.asset_path(machine.name, "readings")
            latest = client.post(path, json=readings(machine, times, started))[-1]
            if latest["alarm"] != (machine.name in in_alarm):
                in_alarm ^= {machine.name}
                print(_news(machine, latest), flush=True)
        fans.catch_up(now)


def _commission(client: Client, machine: Machine, now: int) -> bool:
    """Returns whether it loaded a history, which it does only once for each machine."""
    labels = {"site": machine.site, "type": machine.kind}
    client.request("PATCH", client.asset_path(machine.name, "settings"), json={"labels": labels})
    if not machine.has_history or _has_model(client, machine):
        return False
    history = readings(machine, range(now - HISTORY_SECONDS, now - LEAD_IN_SECONDS), now)
    client.post(client.asset_path(machine.name, "history"), json=history)
    return True


def _lead_in(client: Client, machine: Machine, now: int) -> None:
    while not _has_model(client, machine):
        time.sleep(0.1)
    healthy = readings(machine, range(now - LEAD_IN_SECONDS, now), now)
    client.post(client.asset_path(machine.name, "readings"), json=healthy)


def _has_model(client: Client, machine: Machine) -> bool:
    return client.get(client.asset_path(machine.name))["model_version"] is not None


def _news(machine: Machine, result: dict[str, Any]) -> str:
    if not result["alarm"]:
        return f"{machine.name}: back to normal"
    blamed = ", ".join(
        f"{each['sensor']} is {each['value']:.4g}, expected {each['expected']:.4g}"
        for each in result["contributors"][:2]
    )
    return f"{machine.name}: ALARM (p = {result['p_value']:.1g}) {blamed}"
