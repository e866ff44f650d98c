"""What a gateway sends: a few readings of each of many assets in a request.

Every request is one template with new times and values written in, which keeps the sender cheap.
"""

import struct
from functools import cache, partial

import cramjam
import numpy as np

from benchmarks.speed.plant import NAMES, SENSORS, healthy
from tests.ingest.samples import write_request
from tests.service import eventually

_POOL_ROWS, _WARM_UP_REQUESTS = 100_000, 3


def asset_names(count, prefix="unit"):
    return [f"{prefix}-{number}" for number in range(count)]


@cache
def _pool(spell):
    return spell(healthy(_POOL_ROWS, 2))


class _Gateway:
    def __init__(self, assets, rows, first_second, offset=0):
        self.readings, self._rows, self.second = len(assets) * rows, rows, first_second
        self._pool = _pool(self._spell)
        self._positions = 997 * (offset + np.arange(len(assets)))
        self._body, self._value_at, self._time_at = self._template(assets)

    def next_body(self):
        """Readings come oldest first, and asset by asset within one time."""
        seconds = self.second + np.arange(self._rows)
        self.second += self._rows
        values = self._pool[(seconds[:, None] + self._positions) % _POOL_ROWS]
        self._body[self._value_at] = values.ravel()
        self._body[self._time_at.reshape(self._rows, -1, self._time_at.shape[-1])] = [
            [self._stamp(second)] for second in seconds.tolist()
        ]
        return self._packed(self._body.tobytes())

    def _cells(self, body, value, stamp):
        """The body, and where each value's bytes and each time's bytes are in it."""

        def places(mark):
            starts = np.cumsum([len(part) + len(mark) for part in body.split(mark)[:-1]])
            return (starts - len(mark))[:, None] + np.arange(len(mark))

        return np.frombuffer(body, np.uint8).copy(), places(value).ravel(), places(stamp)


class Lines(_Gateway):
    """As Telegraf sends them, with its `host` tag."""

    title, path, headers = "line protocol", "/write", {}

    @staticmethod
    def _spell(table):
        thousandths = (table * 1000).round().astype(np.int64)[..., None]
        digits = (thousandths // 10 ** np.arange(4, -1, -1) % 10 + ord("0")).astype(np.uint8)
        return np.insert(digits, 2, ord("."), axis=2)

    def _stamp(self, second):
        return list(b"%d" % second)

    def _template(self, assets):
        fields = ",".join(f"{name}=VVVVVV" for name in NAMES)
        lines = "".join(
            f"m,asset={each},host=edge {fields} {'T' * 10}000000000\n" for each in assets
        )
        return self._cells(lines.encode() * self._rows, b"V" * 6, b"T" * 10)

    def _packed(self, body):
        return body


class RemoteWrite(_Gateway):
    """As Prometheus sends it, with a series' labels before each of its samples."""

    title, path = "remote write", "/api/v1/write"
    headers = {"content-encoding": "snappy", "content-type": "application/x-protobuf"}  # noqa: RUF012
    _MARK_SECOND = 4_000_000_000

    @staticmethod
    def _spell(table):
        return table.view(np.uint8).reshape(len(table), SENSORS, 8)

    def _stamp(self, second):
        return [1000 * second >> 7 * at & 0x7F | 0x80 * (at < 5) for at in range(6)]

    def _template(self, assets):
        [value], mark = struct.unpack("<d", b"V" * 8), self._MARK_SECOND
        series = [
            {
                "labels": [
                    {"name": name.encode(), "value": text.encode()}
                    for name, text in (("__name__", sensor), ("asset", asset), ("job", "edge"))
                ],
                "samples": [{"value": value, "timestamp": 1000 * mark}],
            }
            for asset in assets
            for sensor in NAMES
        ]
        body = write_request()(timeseries=series).SerializeToString() * self._rows
        return self._cells(body, b"V" * 8, bytes(self._stamp(mark)))

    def _packed(self, body):
        return bytes(cramjam.snappy.compress_raw(body))


def post(connection, gateway, body):
    connection.request("POST", gateway.path, body, gateway.headers)
    with connection.getresponse() as reply:
        problem = reply.read()
    assert reply.status in (204, 503), problem
    return reply.status == 204


def warm_up(connection, gateway):
    """Loading thousands of assets takes longer than one request may wait."""
    for _ in range(_WARM_UP_REQUESTS):
        eventually(partial(post, connection, gateway, gateway.next_body()), 600)
