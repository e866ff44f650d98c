"""What every request passes first: access, limits, error codes and timing.

It calls the readings route itself, since FastAPI's routing costs more than scoring does.
"""

import asyncio
import time
import zlib
from urllib.parse import unquote

import structlog
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tailchain import limits
from tailchain.api.http.access import READINGS_PATH, Access, Refused
from tailchain.api.http.problems import REMOTE_WRITE_PATH, problem
from tailchain.api.metrics.traffic import Traffic
from tailchain.api.routes.readings import post_readings
from tailchain.errors import BadInput, NotFound, TailchainError, TooLarge, TryAgain, Unreadable
from tailchain.store.fleet import Fleet

_STATUSES = {NotFound: 404, Unreadable: 409, TooLarge: 413, BadInput: 422, TryAgain: 503}
_EXTRA_HEADERS = {401: [(b"www-authenticate", b"Bearer")], 503: [(b"retry-after", b"1")]}
_NO_SNIFFING = (b"x-content-type-options", b"nosniff")

log = structlog.get_logger()


def http_status(error: Exception) -> int:
    return next((code for kind, code in _STATUSES.items() if isinstance(error, kind)), 500)


class _Exchange:
    __slots__ = ("held_bytes", "route", "status")

    def __init__(self) -> None:
        self.held_bytes, self.route, self.status = 0, "other", 0


class Gate:
    def __init__(self, app: ASGIApp, fleet: Fleet, access: Access, traffic: Traffic) -> None:
        self._app, self._fleet, self._access, self._traffic = app, fleet, access, traffic
        self._requests = self._bytes = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, exchange = time.perf_counter(), _Exchange()
        self._requests += 1
        try:
            await self._serve(scope, receive, send, exchange)
        except Exception as error:
            status = error.status if isinstance(error, Refused) else http_status(error)
            expected = isinstance(error, Refused | TailchainError)
            if not expected:
                log.exception("a request failed", route=exchange.route)
            if not exchange.status:
                reason = str(error) if expected else "internal error: see the service's log"
                exchange.status, body = problem(scope["path"], status, reason)
                await _reply(send, exchange.status, body)
        finally:
            self._requests -= 1
            self._bytes -= exchange.held_bytes
            self._traffic.count(exchange.route, exchange.status, time.perf_counter() - started)

    async def _serve(self, scope: Scope, receive: Receive, send: Send, exchange: _Exchange) -> None:
        if b"%" in scope["raw_path"]:
            scope["path"] = _with_slashes_escaped(scope["raw_path"])
        method, path, headers = scope["method"], scope["path"], dict(scope["headers"])
        readings = method == "POST" and READINGS_PATH.fullmatch(path)
        if readings:
            exchange.route = "/v1/assets/{asset}/readings"
        self._access.check(method, path, scope["query_string"], headers)
        if self._requests > limits.MAX_REQUESTS_IN_FLIGHT:
            raise TryAgain("too many requests are in flight")
        body = b""
        if method not in ("GET", "HEAD"):
            body = await self._read_body(receive, headers, path, exchange)
        if readings:
            asset = limits.check_name("asset", unquote(readings[1]))
            reply = await post_readings(asset, body, self._fleet)
            exchange.status = reply.status_code
            return await reply(scope, receive, send)

        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        async def watch(message: Message) -> None:
            if message["type"] == "http.response.start":
                exchange.status = message["status"]
                message["headers"] = [*message.get("headers", ()), _NO_SNIFFING]
            await send(message)

        try:
            await self._app(scope, replay, watch)
        finally:
            exchange.route = getattr(scope.get("route"), "path", "other")

    async def _read_body(
        self, receive: Receive, headers: dict[bytes, bytes], path: str, exchange: _Exchange
    ) -> bytes:
        limit = _body_limit(path)
        _check_size(int(headers.get(b"content-length", 0)), limit)
        parts: list[bytes] = []
        try:
            async with asyncio.timeout(limits.BODY_SECONDS):
                more = True
                while more:
                    message = await receive()
                    if message["type"] == "http.disconnect":
                        raise Refused(400, "the body was cut short")
                    parts.append(message.get("body", b""))
                    self._hold(len(parts[-1]), exchange)
                    _check_size(exchange.held_bytes, limit)
                    more = message.get("more_body", False)
        except TimeoutError:
            raise Refused(408, f"the body took over {limits.BODY_SECONDS} s to arrive") from None
        body = b"".join(parts)
        encoding = headers.get(b"content-encoding", b"identity").lower()
        if encoding == b"gzip":
            body = _gunzip(body, limit)
            self._hold(len(body), exchange)
        elif encoding != b"identity" and path != REMOTE_WRITE_PATH:  # which unpacks its own
            raise Refused(415, "the only Content-Encoding supported is gzip")
        return body

    def _hold(self, size: int, exchange: _Exchange) -> None:
        self._bytes += size
        exchange.held_bytes += size
        if self._bytes > limits.MAX_BYTES_IN_FLIGHT:
            raise TryAgain("too much data is in flight")


def _with_slashes_escaped(raw_path: bytes) -> str:
    try:
        segments = [unquote(segment, errors="strict") for segment in raw_path.split(b"/")]
    except UnicodeError:
        raise BadInput("the path is not UTF-8") from None
    return "/".join(segment.replace("%", "%25").replace("/", "%2F") for segment in segments)


def _body_limit(path: str) -> int:
    if path.endswith("/import"):
        return limits.MAX_IMPORT_BYTES
    is_command = path.endswith(("/actions", "/settings")) or path.startswith("/v1/groups")
    return limits.MAX_COMMAND_BYTES if is_command else limits.MAX_BODY_BYTES


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise TooLarge(f"the body is over {limit // 2**20} MB, before or after decompression")


def _gunzip(body: bytes, limit: int) -> bytes:
    """One stream only: the gzip module reads padding and long names a byte at a time."""
    stream = zlib.decompressobj(zlib.MAX_WBITS | 16)
    try:
        body = stream.decompress(body, limit + 1)
    except zlib.error as error:
        raise BadInput(f"the body is not valid gzip: {error}") from None
    _check_size(len(body), limit)
    if stream.unused_data or not stream.eof:
        raise BadInput("the body is not valid gzip: it must be one whole stream")
    return body


async def _reply(send: Send, status: int, body: bytes) -> None:
    headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
    headers += _EXTRA_HEADERS.get(status, ())
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body})
