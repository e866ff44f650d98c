"""Tokens and origins."""

import re

import httpx
import pytest

from tailchain.api.application import ROUTERS
from tests.service import running_service, tailchain

TOKENS = {"operate": "op-s3cret", "send": "send-s3cret", "read": "read-s3cret"}
PUBLIC = {"/healthz", "/ping", "/readyz", "/", "/static/x"}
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
    routes = [
        (method, re.sub(r"{\w+}", "x", route.path))
        for router in ROUTERS
        for route in router.routes
        for method in route.methods
    ]
    assert len(routes) > 30
    with httpx.Client(base_url=guarded.url) as http:
        for method, path in routes:
            reads = method == "GET" or path.endswith("/score")
            allowed = {"operate", "send" if path in SENDING else "read" if reads else "operate"}
            for right, token in {**TOKENS, "wrong": "guess", "none": None}.items():
                headers = {"authorization": f"Bearer {token}"} if token else {}
                code = http.request(method, path, headers=headers).status_code
                if right in allowed or path in PUBLIC:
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
