"""Three like fans that report once an hour. One has had a bearing wearing for months."""

from typing import Any

import numpy as np

from tailchain.cli.client import Client

HOUR, DAY = 3600, 86400
GROUP, FANS, WEARING = "tower-fans", ("tower-fan-1", "tower-fan-2", "tower-fan-3"), "tower-fan-2"
SETTINGS = {
    "assets": ["tower-fan-*"],
    "context": ["speed_rpm", "ambient_c"],
    "limits": {"vibration_mms": 4.5},
    "labels": {"site": "south", "type": "fan"},
    "window_rows": 512,
}
_HISTORY_DAYS, _WATCHED_DAYS, _WEARING_DAYS = 60, 150, 110
_HOURS_AT_ONCE = 400


def readings(fan: str, times: range, today: int) -> list[dict[str, Any]]:
    """`times` and `today` are seconds since 1970."""
    number, days = FANS.index(fan), (np.array(times) - today) / DAY
    noise = np.random.default_rng([number, times.start]).normal(size=(5, len(days)))
    weather = 3 * np.sin(days / 1.7) + 4 * np.sin(2 * np.pi * days) + 5 * np.sin(days / 40)
    load = 0.65 + 0.15 * np.sin(days * 1.3 + number) + 0.01 * weather + 0.03 * noise[0]
    wear = (fan == WEARING) * np.expm1(2 * np.clip(1 + days / _WEARING_DAYS, 0, 1.3)) / np.expm1(2)
    columns = {
        "speed_rpm": 900 + 540 * load,
        "ambient_c": 16 + weather + 0.5 * noise[1],
        "current_a": 6 + 11 * load + 0.12 * noise[2],
        "vibration_mms": 2.1 + 1.2 * load + 1.05 * wear + 0.12 * noise[3],
        "bearing_temp_c": 42 + weather + 9 * load + 4 * wear + 0.5 * noise[4],
    }
    rows = np.column_stack(list(columns.values())).round(3).tolist()
    return [
        {"timestamp": time, "values": dict(zip(columns, row, strict=True))}
        for time, row in zip(times, rows, strict=True)
    ]


class TowerFans:
    def __init__(self, client: Client, now: int) -> None:
        """Loads their histories, unless the service has them from an earlier run."""
        self._client, self._today = client, now // HOUR * HOUR
        self._next = self._today + HOUR
        if not {each["asset"] for each in client.get("/v1/assets")}.issuperset(FANS):
            self._next = self._today - _WATCHED_DAYS * DAY
            client.request("PATCH", f"/v1/groups/{GROUP}", json=SETTINGS)
            self._post("history", range(self._next - _HISTORY_DAYS * DAY, self._next, HOUR))

    def catch_up(self, now: int) -> None:
        """Post some of the hours that are due, no faster than the worker refits."""
        client, hours = self._client, range(self._next, now + 1, HOUR)[:_HOURS_AT_ONCE]
        if hours and not any(client.get(client.asset_path(fan))["fit_due"] for fan in FANS):
            self._post("readings", hours)
            self._next = hours[-1] + HOUR

    def _post(self, kind: str, hours: range) -> None:
        for fan in FANS:
            path = self._client.asset_path(fan, kind)
            self._client.post(path, json=readings(fan, hours, self._today))
