"""Uvicorn's HTTP protocol, with a limit on headers and fewer system calls."""

import asyncio
from typing import Any, cast

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from tailchain.limits import MAX_HEADER_BYTES


class _OneWrite:
    """A transport that sends a reply's head and body together: one system call, and one packet."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport, self._head = transport, b""

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        if self._head or not data.startswith(b"HTTP/1.1 200"):
            data, self._head = self._head + data, b""
            self._transport.write(data)
        else:
            self._head = data
            asyncio.get_running_loop().call_soon(self._flush)  # there may be no body

    def close(self) -> None:
        self._flush()
        self._transport.close()

    def _flush(self) -> None:
        if self._head and not self._transport.is_closing():
            self.write(b"")


class Protocol(HttpToolsProtocol):
    _in_headers, _header_bytes = False, 0

    def connection_made(self, transport: Any) -> None:
        super().connection_made(cast(asyncio.Transport, _OneWrite(transport)))
        self._close_if_idle()

    def connection_lost(self, exc: Exception | None) -> None:
        self._unset_keepalive_if_required()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        # Headers are buffered before any token is seen, and the parser sets no limit on them.
        if self._in_headers:
            self._header_bytes += len(data)
        super().data_received(data)
        if self._in_headers and self._header_bytes > MAX_HEADER_BYTES:
            self.send_400_response("The request's headers are too large.")
        elif self._in_headers and (self.cycle is None or self.cycle.response_complete):
            self._close_if_idle()

    def _close_if_idle(self) -> None:
        """Uvicorn times only the wait after a reply, so a dead sender's socket would stay open."""
        self.timeout_keep_alive_task = self.loop.call_later(
            self.timeout_keep_alive, self.timeout_keep_alive_handler
        )

    def on_message_begin(self) -> None:
        self._in_headers, self._header_bytes = True, 0
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._in_headers = False
        super().on_headers_complete()
