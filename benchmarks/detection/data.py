"""The public data sets, cut into healthy history and a stream as each one's protocol says."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from tailchain.ingest.files import FileOptions, read_table
from tailchain.monitor.readings import SECOND, Readings

DATA = Path(os.environ.get("BENCHMARK_DATA", Path(__file__).resolve().parents[3] / "shared/data"))
FLIGHT_CYCLE = 3600 * SECOND  # C-MAPSS has no times


@dataclass
class Case:
    name: str
    history: Readings | None
    stream: Readings
    faulty: np.ndarray
    healthy: np.ndarray  # a reading may be neither
    events: tuple = ()  # first row, end row, responsible sensors


def _read(path, label="anomaly"):
    table = read_table(DATA / path, FileOptions(label=label))
    return table.readings, table.labels


def skab():
    for path in sorted(DATA.glob("skab/*/[0-9]*.csv")):
        readings, labels = _read(path)
        name = f"{path.parent.name}/{path.stem}"
        yield Case(name, readings[:400], readings[400:], labels[400:], ~labels[400:])


def _all_healthy(name, history, stream):
    return Case(name, history, stream, np.zeros(len(stream), bool), np.ones(len(stream), bool))


def skab_healthy():
    readings, _ = _read("skab/anomaly-free/anomaly-free.csv", None)
    yield _all_healthy("history", readings[:2000], readings[2000:])


def skab_cold():
    yield _all_healthy("cold", None, _read("skab/anomaly-free/anomaly-free.csv", None)[0])


def tep():
    history, _ = _read("tep/train.csv.gz")
    for path in sorted(DATA.glob("tep/d*_te.csv.gz")):
        readings, labels = _read(path)
        yield Case(path.name[:3], history, readings, labels, ~labels)


def smd():
    events = pl.read_csv(DATA / "smd/events.csv")
    for (machine,), own in events.group_by("machine", maintain_order=True):
        history, _ = _read(f"smd/{machine}_train.csv.gz")
        readings, labels = _read(f"smd/{machine}_test.csv.gz")
        listed = own.select("start_row", "end_row", pl.col("sensors").str.split(" ")).rows()
        yield Case(machine, history, readings, labels, ~labels, tuple(listed))


def cmapss(subset):
    frame = pl.read_csv(DATA / f"cmapss/train_{subset}.csv.gz", infer_schema_length=None)
    sensors = tuple(frame.columns[2:])
    lives = [life.select(sensors).to_numpy().astype(float) for life in frame.partition_by("unit")]

    def readings(values, start):
        return Readings(sensors, (start + np.arange(len(values))) * FLIGHT_CYCLE, values)

    history = readings(np.vstack([life[: int(0.3 * len(life))] for life in lives[:40]]), 0)
    for unit, life in enumerate(lives[40:60], 41):
        age = np.arange(len(life)) / len(life)
        yield Case(str(unit), history, readings(life, len(history)), age >= 0.85, age < 0.3)


def ims():
    readings, _ = _read("ims/test2.csv", None)
    split = int(0.3 * len(readings))
    age = np.arange(split, len(readings)) / len(readings)
    yield Case("test2", readings[:split], readings[split:], age >= 0.85, age < 0.5)


def batadal():
    history, _ = _read("batadal/train.csv.gz")
    for name in ("attacks1", "attacks2"):
        readings, labels = _read(f"batadal/{name}.csv.gz")
        yield Case(name, history, readings, labels, ~labels)


def nab():
    for name in ("machine_temperature", "ambient_temperature"):
        readings, labels = _read(f"nab/{name}.csv")
        yield Case(name, readings[:750], readings[750:], labels[750:], ~labels[750:])


SETS = {
    "SKAB": skab,
    "SKAB healthy": skab_healthy,
    "SKAB healthy, cold": skab_cold,
    "TEP": tep,
    "SMD": smd,
    "C-MAPSS FD001": lambda: cmapss("FD001"),
    "C-MAPSS FD002": lambda: cmapss("FD002"),
    "IMS": ims,
    "BATADAL": batadal,
    "NAB": nab,
}
