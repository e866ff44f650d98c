"""A sender that dies without a word must not hold a connection for ever."""

import asyncio

import pytest
import uvicorn
from fastapi import FastAPI

from tailchain.api.http.protocol import Protocol
from tests.store.steps import in_loop


@pytest.mark.parametrize("sent", [b"", b"POST /write HTTP/1.1\r\nhost: local"])
@in_loop
async def test_a_silent_connection_is_closed(sent):
    options = uvicorn.Config(
        FastAPI(), port=0, http=Protocol, ws="none", lifespan="off", log_config=None
    )
    options.timeout_keep_alive = 0.1
    server = uvicorn.Server(options)
    serving = asyncio.create_task(server.serve())
    async with asyncio.timeout(30):
        while not server.started:
            await asyncio.sleep(0.01)
        reader, writer = await asyncio.open_connection(*server.servers[0].sockets[0].getsockname())
        writer.write(sent)
        assert await reader.read() == b""
    writer.close()
    server.should_exit = True
    await serving
