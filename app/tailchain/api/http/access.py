"""Who may call what. A route that is not listed here needs the operator's token."""

import binascii
import re
from base64 import b64decode
from collections.abc import Iterable
from enum import Enum
from functools import lru_cache
from hashlib import sha256
from hmac import compare_digest
from ipaddress import ip_address
from urllib.parse import parse_qs, urlsplit

from tailchain.settings.config import Config

_PUBLIC = re.compile(r"/(healthz|readyz|ping|docs|openapi\.json|favicon\.ico|static/.*)?")
_DRY_RUN = re.compile(r"/v1/assets/[^/]+/score")
READINGS_PATH = re.compile(r"/v1/assets/([^/]+)/readings")


class Right(Enum):
    none = "none"
    send = "send"
    read = "read"
    operate = "operate"


class Refused(Exception):
    def __init__(self, status: int, reason: str) -> None:
        super().__init__(reason)
        self.status = status


class Access:
    def __init__(self, config: Config, source_paths: Iterable[str]) -> None:
        self._source_paths = set(source_paths)
        tokens = {Right.operate: config.token, Right.send: config.send_token}
        tokens[Right.read] = config.read_token
        self._digests = {
            right: sha256(token.get_secret_value().encode()).digest()
            for right, token in tokens.items()
            if token is not None
        }

    def needed(self, method: str, path: str) -> Right:
        looks = method in ("GET", "HEAD")
        if looks and _PUBLIC.fullmatch(path):
            return Right.none
        if path in self._source_paths or READINGS_PATH.fullmatch(path):
            return Right.send
        return Right.read if looks or _DRY_RUN.fullmatch(path) else Right.operate

    def check(self, method: str, path: str, query: bytes, headers: dict[bytes, bytes]) -> None:
        needed = self.needed(method, path)
        if needed is Right.none:
            return
        if not self._digests:
            _check_same_site(headers)
            return
        token = _token(headers.get(b"authorization", b""))
        if not token and path in self._source_paths:  # InfluxDB 1.x clients
            token = parse_qs(query.decode("latin-1")).get("p", [""])[0].encode()
        offered = sha256(token).digest()
        rights = [right for right, known in self._digests.items() if compare_digest(offered, known)]
        if not rights:
            raise Refused(
                401,
                "the token is wrong"
                if token
                else "a Bearer token is needed (for commands, set TAILCHAIN_TOKEN)",
            )
        if needed not in rights and Right.operate not in rights:
            raise Refused(403, f"this token may {rights[0].value}, but not {needed.value}")


def _token(authorization: bytes) -> bytes:
    scheme, _, credentials = authorization.partition(b" ")
    if scheme.lower() == b"basic":
        try:
            return b64decode(credentials).partition(b":")[2]
        except binascii.Error:
            return b""
    return credentials.strip() if scheme.lower() in (b"bearer", b"token") else b""


def _check_same_site(headers: dict[bytes, bytes]) -> None:
    """With no token, being on this machine is the credential, and a browser must not lend it."""
    host, origin = headers.get(b"host", b"localhost"), headers.get(b"origin")
    if not _is_loopback(host):
        raise Refused(403, "with no token set, the Host header must name localhost")
    foreign = headers.get(b"sec-fetch-site", b"none") not in (b"none", b"same-origin")
    if foreign or (origin is not None and origin.partition(b"://")[2] != host):
        raise Refused(403, "with no token set, pages from other origins are refused")


@lru_cache(maxsize=64)
def _is_loopback(host: bytes) -> bool:
    try:
        name = urlsplit(f"//{host.decode()}").hostname or ""
        return name == "localhost" or ip_address(name).is_loopback
    except ValueError:
        return False
