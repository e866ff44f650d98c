"""One API process. `tailchain serve` starts it with the number of a bound socket."""

import asyncio
import resource
import socket
import sys
from contextlib import suppress

import uvicorn

from tailchain.api.application import create_app
from tailchain.api.http.protocol import Protocol
from tailchain.errors import TailchainError
from tailchain.ingest.formats.warm import compile_decoding
from tailchain.monitor.warm import compile_scoring
from tailchain.runtime import collect_garbage_rarely, prepare_process
from tailchain.settings.config import Config, load_config
from tailchain.store.fleet import Fleet

_OPEN_FILES = 65_536


def main(listener: socket.socket) -> None:
    prepare_process()
    _allow_connections()
    config = load_config()
    compile_scoring()
    asyncio.run(_refuse_unfit_store(config))
    compile_decoding()
    app = create_app(config)
    collect_garbage_rarely()
    options = uvicorn.Config(
        app,
        loop="uvloop",
        http=Protocol,
        ws="none",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=120,  # longer than senders' own, so they never meet a closing socket
        timeout_graceful_shutdown=10,
    )
    uvicorn.Server(options).run([listener])


def _allow_connections() -> None:
    """The usual 1,024 open files would run out, for Redis too, before any request got a 503."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError):  # macOS allows fewer than it says
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, _OPEN_FILES)), hard))


async def _refuse_unfit_store(config: Config) -> None:
    async with Fleet.open(config) as fleet:
        await fleet.refuse_unfit_store()


if __name__ == "__main__":
    try:
        main(socket.socket(fileno=int(sys.argv[1])))
    except TailchainError as error:
        sys.exit(f"error: {error}")
