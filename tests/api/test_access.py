"""Tokens, origins and limits, against services of these tests' own."""

import gzip
import re
import select
import socket
from contextlib import ExitStack

import httpx
import pytest

from app import limits
from tests.service import eventually, running_service, tailchain

TOKENS = {"operate": "op-s3cret", "send": "send-s3cret", "read": "read-s3cret"}
READING = {"values": {"a": 1}}
SENDING = {"/v1/assets/x/readings", "/write", "/api/v2/write", "/api/v1/write", "/ping", "/query"}

embedded_only = pytest.mark.parametrize("service", ["embedded"], indirect=True)


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("guarded")
    (folder / "read").write_text(TOKENS["read"] + "\n")
    env = {
        "TAILCHAIN_TOKEN": TOKENS["operate"],
        "TAILCHAIN_SEND_TOKEN": TOKENS["send"],
        "TAILCHAIN_READ_TOKEN_FILE": str(folder / "read"),
    }
    with running_service(folder, env=env) as service:
        yield service
        assert "s3cret" not in service.log()


def test_every_route_admits_only_its_own_tokens(guarded):
    paths = guarded.http.get("/openapi.json").json()["paths"]
    routes = [
        (method.upper(), re.sub(r"{\w+}", "x", path)) for path in paths for method in paths[path]
    ]
    assert len(routes) > 20
    with httpx.Client(base_url=guarded.url) as http:
        for method, path in [*routes, ("GET", "/ping"), ("POST", "/query")]:
            reads = method == "GET" or path.endswith("/score")
            allowed = {"operate", "send" if path in SENDING else "read" if reads else "operate"}
            for right, token in {**TOKENS, "wrong": "guess", "none": None}.items():
                headers = {"authorization": f"Bearer {token}"} if token else {}
                code = http.request(method, path, headers=headers).status_code
                if right in allowed or path in ("/healthz", "/readyz"):
                    assert code not in (401, 403, 500), (method, path, right)
                else:
                    assert code == (403 if right in TOKENS else 401), (method, path, right)


@pytest.mark.parametrize(
    "credentials",
    [
        lambda token: {"headers": {"authorization": f"Token {token}"}},
        lambda token: {"auth": ("telegraf", token)},
        lambda token: {"params": {"u": "telegraf", "p": token}},
    ],
)
def test_senders_may_give_the_token_their_own_way(guarded, credentials):
    for token, code in ((TOKENS["send"], 204), ("guess", 401)):
        reply = httpx.post(f"{guarded.url}/write", content="m a=1", **credentials(token))
        assert reply.status_code == code


def test_commands_send_the_token(guarded):
    assert guarded.cli("group").stdout.strip() == "{}"
    assert "TAILCHAIN_TOKEN" in tailchain("group", "--url", guarded.url).stderr


@embedded_only
@pytest.mark.parametrize(
    "headers",
    [
        {"origin": "http://elsewhere.example"},
        {"origin": "http://127.0.0.1:1"},
        {"origin": "null"},
        {"host": "rebound.example:8000"},
        {"sec-fetch-site": "cross-site"},
    ],
)
def test_with_no_token_another_site_can_neither_post_nor_read(service, headers):
    path = "/v1/assets/origins"
    assert service.http.post(f"{path}/readings", json=READING, headers=headers).status_code == 403
    assert service.http.get("/v1/assets", headers=headers).status_code == 403
    assert service.http.get(path, headers={"origin": service.url}).status_code == 404


@embedded_only
def test_bodies_past_a_limit_are_refused(service):
    def post(content, **headers):
        reply = service.http.post("/v1/assets/big/readings", content=content, headers=headers)
        return reply.status_code

    large = b" " * (limits.MAX_BODY_BYTES + 1)
    assert post(large) == 413
    assert post(iter([large])) == 413
    assert post(gzip.compress(large) * 100, **{"content-encoding": "gzip"}) == 413
    assert post(b"plain", **{"content-encoding": "gzip"}) == 422
    assert post(b"{}", **{"content-encoding": "br"}) == 415
    assert service.http.post("/v1/assets/big/readings", json=[READING] * 10_001).status_code == 413
    nested = b'{"labels":' + b"[" * 100_000 + b"]" * 100_000 + b"}"
    as_json = {"content-type": "application/json"}
    assert service.http.patch("/v1/groups/g", content=nested, headers=as_json).is_client_error
    assert service.http.get("/v1/assets/big").status_code == 404


@embedded_only
def test_endless_headers_are_cut_off(service):
    with socket.create_connection(("127.0.0.1", service.port), timeout=30) as connection:
        connection.sendall(b"GET /healthz HTTP/1.1\r\nx-long: ")
        with pytest.raises(ConnectionError):
            connection.sendall(b"x" * 2**27)
    assert service.http.get("/healthz", headers={"x-long": "x" * 60_000}).is_success


@embedded_only
def test_overload_is_refused_and_then_forgotten(service):
    size = limits.MAX_BODY_BYTES
    request = f"POST /write HTTP/1.1\r\nhost: localhost\r\ncontent-length: {size}\r\n\r\n".encode()
    with ExitStack() as stack:
        stalled = []
        for _ in range(limits.MAX_BYTES_IN_FLIGHT // size + 1):
            stalled.append(
                stack.enter_context(socket.create_connection(("127.0.0.1", service.port)))
            )
            stalled[-1].sendall(request + b" " * (size - 1))
        refusal = select.select(stalled, [], [], 30)[0][0].recv(1000)
        assert refusal.startswith(b"HTTP/1.1 503")
        assert b"retry-after: 1" in refusal
    large = b" " * (size - 100) + b'{"values": {"a": 1}}'
    eventually(lambda: service.http.post("/v1/assets/busy/readings", content=large).is_success)
