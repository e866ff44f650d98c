"""A client that dies or dawdles must not hold a connection for ever."""

import asyncio
import socket
from contextlib import asynccontextmanager

import pytest
import uvicorn
from fastapi import FastAPI, Response

from tailchain.api.http.protocol import Protocol
from tests.store.steps import in_loop

PATIENCE = 0.2
LARGE = 24 * 2**20
GET_LARGE = b"GET /large HTTP/1.1\r\nhost: local\r\n\r\n"


@asynccontextmanager
async def connection():
    """The two ends of a client, and the server's open connections."""
    app = FastAPI()

    @app.get("/large")
    async def large():
        await asyncio.sleep(3 * PATIENCE)  # the server's own delay is not the client's fault
        return Response(bytes(LARGE))

    options = uvicorn.Config(app, port=0, http=Protocol, ws="none", lifespan="off", log_config=None)
    options.timeout_keep_alive = PATIENCE
    server = uvicorn.Server(options)
    serving = asyncio.create_task(server.serve())
    async with asyncio.timeout(30):
        while not server.started:
            await asyncio.sleep(0.01)
        client = socket.create_connection(server.servers[0].sockets[0].getsockname())
        reader, writer = await asyncio.open_connection(sock=client)
        while not server.server_state.connections:
            await asyncio.sleep(0)
        yield reader, writer, server.server_state.connections
    writer.close()
    server.should_exit = True
    await serving


@pytest.mark.parametrize(
    ("opening", "drip"),
    [
        (b"", b""),
        (b"", b"\r\n"),
        (b"POST /write HTTP/1.1\r\nhost: local", b""),
        (b"POST /write HTTP/1.1\r\nhost: local", b"x"),
        (b"POST /absent HTTP/1.1\r\nhost: local\r\ncontent-length: 999999\r\n\r\n", b"x"),
        (GET_LARGE, b""),
        (GET_LARGE * 3, b""),
    ],
)
@in_loop
async def test_a_client_that_trickles_or_stops_reading_is_dropped(opening, drip, caplog):
    async with connection() as (_, writer, connections):
        writer.write(opening)
        while connections:
            writer.write(drip)
            await asyncio.sleep(PATIENCE / 10)
    assert "Invalid HTTP request" not in caplog.text


@in_loop
async def test_a_slow_reader_gets_its_whole_reply():
    async with connection() as (reader, writer, _):
        writer.write(GET_LARGE)
        await reader.readuntil(b"\r\n\r\n")
        for _ in range(24):
            assert await reader.readexactly(LARGE // 24) == bytes(LARGE // 24)
            await asyncio.sleep(PATIENCE / 5)
