"""Posting a table to the service.

Every row carries its time, so the service knows a resend and a retry counts nothing twice.
"""

import os
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import polars as pl

from tailchain.cli.client import Client
from tailchain.errors import BadInput, NotFound, TryAgain
from tailchain.ingest.files import FileOptions, SpooledTable, Table
from tailchain.limits import HISTORY_AT_ONCE, MOST_ASSETS_ADVISED, rows_in_a_request
from tailchain.monitor.readings import SECOND, Readings, from_datetime
lazy from tailchain.advice.advice import advice_lines
lazy from tailchain.monitor.settings import AssetSettings

_READINGS_AT_ONCE = 1000
_AFTER_FAILED_FIT = 25  # readings, before asking again
_FIT_SECONDS = 300
_REFIT_SECONDS = 60  # The old model can go on, so a missing worker holds up nothing for long.

Show = Callable[[float], None]


@dataclass(frozen=True)
class _Parts:
    """A history that is read from disk each time, a part at a time."""

    table: SpooledTable
    rows: int

    def __iter__(self) -> Iterator[Readings]:
        return (part.readings for part in self.table.chunks(self.rows))


class Sender:
    def __init__(self, client: Client, options: FileOptions) -> None:
        self._client = client
        self._options = options
        self._counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._remarks: defaultdict[str, dict[str, object]] = defaultdict(dict)
        self._sent = 0
        self._awaits_refits = True
        self.problems: dict[str, str] = {}  # each asset's first

    @contextmanager
    def noting_problems(self, asset: str) -> Iterator[None]:
        """One asset's bad input does not hold up the rest of a plant."""
        try:
            yield
        except BadInput as error:
            self.problems.setdefault(asset, str(error))

    def send(
        self, histories: dict[str, SpooledTable], readings: dict[str, SpooledTable], show: Show
    ) -> None:
        for asset, table in histories.items():
            with self.noting_problems(asset):
                self._send_history(asset, table, show)
        for asset in list(self._counts):
            with self.noting_problems(asset):
                status = self._status_after_fit(asset)
                if status["fit_error"] or not status["model_version"]:
                    cause = status["fit_error"] or "none of it shows the machine running"
                    raise BadInput(f"the history is stored, but {cause}")
                self._remarks[asset][f"model {status['model_version']}"] = "is ready"
        for asset, table in readings.items():
            if asset not in self.problems:
                with self.noting_problems(asset):
                    self._send_readings(asset, table, show)

    def report(self) -> Iterator[str]:
        for asset, counts in self._counts.items():
            parts = (f"{count:,} {kind.replace('_', ' ')}" for kind, count in counts.items())
            remarks = "".join(f"; {what} {how}" for what, how in self._remarks[asset].items())
            yield f"{asset}: {', '.join(parts)}{remarks}"
        yield from (f"{asset}: {problem}" for asset, problem in list(self.problems.items())[1:])
        if self._options.period and any("late" in counts for counts in self._counts.values()):
            yield "With --period, every file starts at the same time unless --start says otherwise."

    def advice(self, histories: dict[str, SpooledTable]) -> Iterator[str]:
        """On the histories that gave a model, under the settings that the service has for each."""
        if len(histories) > MOST_ASSETS_ADVISED:
            yield "Advice on so many assets is slow. For it, run `tailchain advise` on this file."
            return
        for asset, table in histories.items():
            if asset in self.problems:
                continue
            given = self._client.get(Client.asset_path(asset, "settings"))["effective"]
            parts = _Parts(table, rows_in_a_request(table.sensors, HISTORY_AT_ONCE))
            yield f"Advice on {asset}"
            yield from advice_lines(parts, AssetSettings.model_validate(given), asset)

    def _send_history(self, asset: str, table: SpooledTable, show: Show) -> None:
        options, shift = self._options, 0
        if options.period and options.start == FileOptions.start and not options.train_until:
            # Rows with no times of their own end where a file of readings will start.
            start = from_datetime(datetime.fromisoformat(options.start))
            shift = int(table.times[-1]) - start + round(options.period * SECOND)
        upload, left = os.urandom(8).hex(), len(table)
        for part in self._parts(table, HISTORY_AT_ONCE, show):
            readings = replace(part.readings, times=part.readings.times - shift)
            path = Client.asset_path(asset, "history")
            left -= len(part)
            query = {"upload": upload, "more": left > 0} if len(part) < len(table) else {}
            self._client.post(path, content=_as_json(readings), params={**query, "advise": False})
            self._counts[asset]["rows of history"] += len(part)

    def _send_readings(self, asset: str, table: SpooledTable, show: Show) -> None:
        """Stopping for each refit where it falls due gives the results that `replay` does."""
        room = 0
        for part in self._parts(table, _READINGS_AT_ONCE, show):
            while len(part):
                room = room or self._readings_until_due(asset)
                size = min(room, len(part))
                self._post_readings(asset, part[:size])
                part, room = part[size:], room - size

    def _parts(self, table: SpooledTable, rows: int, show: Show) -> Iterator[Table]:
        for part in table.chunks(rows_in_a_request(table.sensors, rows)):
            yield part
            self._sent += len(part)
            show(self._sent)

    def _post_readings(self, asset: str, part: Table) -> None:
        path = Client.asset_path(asset, "readings")
        results = self._client.post(path, content=_as_json(part.readings))
        counts = self._counts[asset]
        counts.update(result["status"] for result in results)
        for line, result in zip(part.lines, results, strict=True):
            if result["status"] == "rejected":
                first = f"some rows were rejected. The first, at line {line}: {result['error']}"
                self.problems.setdefault(asset, first)
            if result["status"] == "scored" and result["alarm"]:
                self._remarks[asset].setdefault("first alarm at", result["timestamp"])

    def _readings_until_due(self, asset: str) -> int:
        try:
            status = self._status_after_fit(asset, old_model_will_do=True)
        except NotFound:
            return 1  # which creates it
        if not status["fit_due"]:
            return int(status["readings_until_due"])
        if status["model_version"] is None:
            return _AFTER_FAILED_FIT
        self._remarks[asset]["a refit was missed,"] = "so the episodes may differ from a replay's"
        return _READINGS_AT_ONCE

    def _status_after_fit(self, asset: str, *, old_model_will_do: bool = False) -> dict[str, Any]:
        started = time.monotonic()
        while (waited := time.monotonic() - started) < _FIT_SECONDS:
            status: dict[str, Any] = self._client.get(Client.asset_path(asset))
            if status["state"] == "damaged":
                raise BadInput(status["error"])
            if not status["fit_due"] or status["fit_error"]:
                return status
            if old_model_will_do and status["model_version"]:
                self._awaits_refits &= waited < _REFIT_SECONDS
                if not self._awaits_refits:
                    return status
            time.sleep(0.02)
        raise TryAgain(f"{asset} has no new model after {_FIT_SECONDS} s: is a worker running?")


def _as_json(readings: Readings) -> bytes:
    values = pl.DataFrame(readings.values, schema=readings.sensors, orient="row", nan_to_null=True)
    times = pl.Series(readings.times).cast(pl.Datetime("us")).dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ")
    return pl.DataFrame({"timestamp": times, "values": values.to_struct()}).write_json().encode()
