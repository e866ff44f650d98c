"""Posting a table to the service.

Every row carries its time, so the service knows a resend and a retry counts nothing twice.
"""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import polars as pl

from tailchain.cli.client import Client
from tailchain.errors import BadInput, NotFound, TryAgain
from tailchain.ingest.files import FileOptions, SpooledTable, Table
from tailchain.limits import MAX_BODY_BYTES, check_name
from tailchain.monitor.readings import SECOND, Readings

_READINGS_AT_ONCE = 1000
_HISTORY_AT_ONCE = 25_000
_WARMING_AT_ONCE = 25
_FIT_SECONDS = 300

Show = Callable[[float], None]


class Sender:
    def __init__(
        self, client: Client, table: SpooledTable, options: FileOptions, asset: str | None
    ) -> None:
        self._client = client
        self._table = table
        self._options = options
        self._assets = {
            name: check_name("asset", "-".join(filter(None, [asset, name])))
            for name in table.outline.assets or [""]
        }
        row_bytes = 64 + sum(len(sensor.encode()) + 30 for sensor in table.sensors)
        self._most_rows = max(MAX_BODY_BYTES // 2 // row_bytes, 1)
        self._counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._remarks: dict[str, str] = {}
        self.first_rejection: str | None = None

    def send_history(self, show: Show) -> None:
        # Rows with no times of their own end where a file of readings will start.
        lengths = np.bincount(self._table.outline.asset_codes)
        period = self._options.period if self._options.start == FileOptions.start else None
        for asset, part in self._parts(_HISTORY_AT_ONCE, show):
            shift = round((period or 0) * SECOND * lengths[part.asset_codes[0]])
            readings = Readings(
                part.readings.sensors, part.readings.times - shift, part.readings.values
            )
            self._client.post(Client.asset_path(asset, "history"), content=_as_json(readings))
            self._counts[asset]["rows of history"] += len(part)
        for asset in self._counts:
            status = self._status_after_fit(asset)
            if status.get("fit_error"):
                raise BadInput(f"{asset}: the history is stored, but {status['fit_error']}")
            self._remarks[asset] = f"; model {status['model_version']} is ready"

    def send_readings(self, show: Show) -> None:
        scoring: set[str] = set()
        for asset, part in self._parts(_READINGS_AT_ONCE, show):
            while len(part):
                if asset not in scoring and self._has_model(asset):
                    scoring.add(asset)
                size = len(part) if asset in scoring else _WARMING_AT_ONCE
                self._post_readings(asset, part[:size])
                part = part[size:]

    def report(self) -> Iterator[str]:
        for asset, counts in self._counts.items():
            parts = (f"{count:,} {kind.replace('_', ' ')}" for kind, count in counts.items())
            yield f"{asset}: {', '.join(parts)}{self._remarks.get(asset, '')}"
        if self._options.period and any("late" in counts for counts in self._counts.values()):
            yield "With --period, every file starts at the same time unless --start says otherwise."

    def _parts(self, rows: int, show: Show) -> Iterator[tuple[str, Table]]:
        rows, done = min(rows, self._most_rows), 0
        for chunk in self._table.chunks(rows * min(len(self._assets), 4)):
            for name, whole in chunk.by_asset():
                for start in range(0, len(whole), rows):
                    part = whole[start : start + rows]
                    yield self._assets[name], part
                    show(done := done + len(part))

    def _post_readings(self, asset: str, part: Table) -> None:
        path = Client.asset_path(asset, "readings")
        results = self._client.post(path, content=_as_json(part.readings))
        counts = self._counts[asset]
        counts.update(result["status"] for result in results)
        for line, result in zip(part.lines, results, strict=True):
            if result["status"] == "rejected" and self.first_rejection is None:
                self.first_rejection = f"line {line}: {result['error']}"
            if result["status"] == "scored" and result["alarm"]:
                self._remarks.setdefault(asset, f"; first alarm at {result['timestamp']}")

    def _has_model(self, asset: str) -> bool:
        try:
            return self._status_after_fit(asset, first_only=True)["model_version"] is not None
        except NotFound:
            return False

    def _status_after_fit(self, asset: str, *, first_only: bool = False) -> dict[str, Any]:
        give_up = time.monotonic() + _FIT_SECONDS
        while time.monotonic() < give_up:
            status: dict[str, Any] = self._client.get(Client.asset_path(asset))
            if (
                not status["fit_due"]
                or status["fit_error"]
                or (first_only and status["model_version"])
            ):
                return status
            time.sleep(0.05)
        raise TryAgain(f"{asset} has no new model after {_FIT_SECONDS} s: is a worker running?")


def _as_json(readings: Readings) -> bytes:
    values = pl.DataFrame(readings.values, schema=readings.sensors, orient="row", nan_to_null=True)
    times = pl.Series(readings.times).cast(pl.Datetime("us")).dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ")
    return pl.DataFrame({"timestamp": times, "values": values.to_struct()}).write_json().encode()
