"""Input at and past each limit, while the API process is under a cap on memory and CPU time."""

import gzip
import resource
import select
import socket
from contextlib import ExitStack

import cramjam
import msgspec
import psutil
import pytest

from tailchain import limits
from tailchain.monitor.readings import MAX_SENSORS
from tests.service import eventually

pytestmark = pytest.mark.parametrize("service", ["embedded"], indirect=True)

EXTRA_BYTES, CPU_SECONDS = 768 * 2**20, 15  # for each test; the kernel enforces both
FULL = limits.MAX_BODY_BYTES
READINGS, HISTORY = "/v1/assets/big/readings", "/v1/assets/big/history"
GZIP = {"content-encoding": "gzip"}
ONE = b'{"values":{"a":1}}'


@pytest.fixture(scope="module")
def warm_api(service):
    """Libraries loaded and kernels compiled on first use are no request's own cost."""
    service.http.post("/v1/assets/warm/history", content="time,a\n2027-01-02T08:00:00Z,1\n")
    service.http.delete("/v1/assets/warm")
    return psutil.Process(*service.pids("API"))


@pytest.fixture(autouse=True)
def capped(warm_api):
    if not hasattr(warm_api, "rlimit"):
        pytest.skip("only Linux can cap another process")
    caps = {
        resource.RLIMIT_DATA: warm_api.memory_info().data + EXTRA_BYTES,
        resource.RLIMIT_CPU: int(sum(warm_api.cpu_times()[:2])) + CPU_SECONDS,
    }
    before = {kind: warm_api.rlimit(kind) for kind in caps}
    for kind, cap in caps.items():
        warm_api.rlimit(kind, (cap, before[kind][1]))
    yield
    for kind, old in before.items():
        warm_api.rlimit(kind, old)


def filled(item, opening=b"[", joint=b",", closing=b"]"):
    return opening + joint.join([item] * ((FULL - 100) // len(item + joint))) + closing


def wide(sensors, rows=1):
    values = dict.fromkeys(map(str, range(sensors)), 1)
    return msgspec.json.encode([{"timestamp": row, "values": values} for row in range(rows)])


def bomb():
    return gzip.compress(b" " * (FULL + 1), 1)


REFUSED = {
    "long body": (READINGS, lambda: b" " * (FULL + 1), {}, 413, "32 MB"),
    "long chunked body": (READINGS, lambda: iter([b" " * (FULL + 1)]), {}, 413, "32 MB"),
    "gzip bomb": (READINGS, lambda: bomb() * 100, GZIP, 413, "32 MB"),
    "gzip of empty streams": (READINGS, lambda: gzip.compress(b"") * 10**6, GZIP, 422, "gzip"),
    "padded gzip": (READINGS, lambda: gzip.compress(ONE) + bytes(FULL - 99), GZIP, 422, "gzip"),
    "no gzip": (READINGS, lambda: b"plain", GZIP, 422, "gzip"),
    "brotli": (READINGS, lambda: ONE, {"content-encoding": "br"}, 415, "gzip"),
    "rows": (READINGS, lambda: wide(1, limits.MAX_BATCH_ROWS + 1), {}, 413, "10,000"),
    "a body of rows": (READINGS, lambda: filled(ONE), {}, 413, "10,000"),
    "a body of empty rows": (READINGS, lambda: filled(b"{}"), {}, 413, "at most"),
    "values": (READINGS, lambda: wide(1000, 2001), {}, 413, "2,000,000"),
    "sensors": (READINGS, lambda: wide(MAX_SENSORS + 1)[1:-1], {}, 422, "1024"),
    "nesting": (READINGS, lambda: b"[" * 10**6, {}, 422, "JSON"),
    "many nests": (READINGS, lambda: filled(b"[" * 100 + b"]" * 100), {}, 413, "at most"),
    "name": (f"/v1/assets/{'n' * 201}/readings", lambda: ONE, {}, 422, "200"),
    "history rows": (HISTORY, lambda: wide(1, limits.MAX_HISTORY_ROWS + 1), {}, 413, "100,000"),
    "CSV columns": (HISTORY, lambda: filled(b"a", b"", b",", b"\n1"), {}, None, ""),
    "CSV bomb": (HISTORY, bomb, {"content-type": "text/csv"}, 413, "longer"),
    "lines": ("/write", lambda: filled(b"big a=1", b"", b"\n", b""), {}, 413, "at most"),
    "snappy bomb": (
        "/api/v1/write",
        lambda: bytes(cramjam.snappy.compress_raw(bytes(8 * FULL))),
        {"content-encoding": "snappy"},
        400,
        "unpacks",
    ),
    "action": ("/v1/assets/big/actions", lambda: b" " * (2**20 + 1), {}, 413, "1 MB"),
    "nested action": (
        "/v1/assets/big/actions",
        lambda: b"[" * 10**5 + b"]" * 10**5,
        {"content-type": "application/json"},
        None,
        "",
    ),
    "import": ("/v1/assets/big/import", lambda: b"\x81\xa1x" + b"\x91" * FULL, {}, 409, "damaged"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_past_a_limit_a_request_is_refused(service, case):
    path, content, headers, code, words = REFUSED[case]
    reply = service.http.post(path, content=content(), headers=headers)
    assert reply.is_client_error, reply.text
    assert code in (reply.status_code, None), reply.text
    assert words in reply.json()["error"]
    assert service.http.get("/v1/assets/big").status_code == 404


@pytest.mark.parametrize(("sensors", "rows"), [(MAX_SENSORS, 1950), (200, limits.MAX_BATCH_ROWS)])
def test_the_largest_batches_are_taken(service, new_machine, sensors, rows):
    new_machine.request("PATCH", "/settings", json={"warm_up_readings": 50_000})
    assert len(new_machine.request("POST", "/readings", content=wide(sensors, rows))) == rows
    service.http.delete(new_machine.path)


def test_endless_headers_are_cut_off(service):
    with socket.create_connection(("127.0.0.1", service.port), timeout=30) as connection:
        connection.sendall(b"GET /healthz HTTP/1.1\r\nx-long: ")
        with pytest.raises(ConnectionError):
            connection.sendall(b"x" * 2**27)
    assert service.http.get("/healthz", headers={"x-long": "x" * 60_000}).is_success


@pytest.mark.parametrize(
    ("size", "count"),
    [(FULL, limits.MAX_BYTES_IN_FLIGHT // FULL + 1), (100, limits.MAX_REQUESTS_IN_FLIGHT + 1)],
)
def test_overload_is_refused_and_then_forgotten(service, size, count):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 2 * count), hard))
    request = f"POST /write HTTP/1.1\r\nhost: localhost\r\ncontent-length: {size}\r\n\r\n".encode()
    with ExitStack() as stack:
        stalled, answers = {}, select.poll()
        for _ in range(count):
            connection = stack.enter_context(socket.create_connection(("127.0.0.1", service.port)))
            connection.sendall(request + b" " * (size - 1))
            stalled[connection.fileno()] = connection
            answers.register(connection, select.POLLIN)
        refusal = stalled[answers.poll(30_000)[0][0]].recv(1000)
        assert refusal.startswith(b"HTTP/1.1 503")
        assert b"retry-after: 1" in refusal
    large = b" " * (size - len(ONE)) + ONE
    eventually(lambda: service.http.post("/v1/assets/busy/readings", content=large).is_success)
