"""Uvicorn's HTTP protocol, with limits on headers and on stalling, and fewer system calls."""

import asyncio
from typing import Any, cast

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from tailchain.limits import MAX_HEADER_BYTES

_LOOKS = 4  # at a connection, in each keep-alive period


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
        self._watch(None, 0, 0)

    def connection_lost(self, exc: Exception | None) -> None:
        self._next_look.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes | memoryview) -> None:
        # Headers are buffered before any token is seen, and the parser sets no limit on them.
        if self._in_headers:
            self._header_bytes += len(data)
        super().data_received(data)
        if self._in_headers and self._header_bytes > MAX_HEADER_BYTES:
            self.send_400_response("The request's headers are too large.")

    def _watch(self, last_cycle: object, last_unsent: int, stalls: int) -> None:
        """Drop a client that, for a keep-alive period, neither makes a request nor takes a reply.

        Any byte stops uvicorn's own timer, and closing would wait for the client to read.
        """
        unsent = self.transport.get_write_buffer_size()
        working = self.cycle is not None and not self.cycle.response_complete and not unsent
        moved = self.cycle is not last_cycle or unsent < last_unsent
        stalls = 0 if working or moved else stalls + 1
        if stalls > _LOOKS + 1:
            return self.transport.abort()
        self._next_look: asyncio.TimerHandle = self.loop.call_later(
            self.timeout_keep_alive / _LOOKS, self._watch, self.cycle, unsent, stalls
        )

    def on_message_begin(self) -> None:
        self._in_headers, self._header_bytes = True, 0
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._in_headers = False
        super().on_headers_complete()
