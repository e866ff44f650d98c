"""`tailchain serve` and `tailchain worker`."""

import os
from typing import Annotated

import typer

from tailchain.cli.service_options import (
    ConfigOption,
    DataDirOption,
    HostOption,
    PortOption,
    RedisUrlOption,
)
from tailchain.errors import TryAgain
lazy from tailchain.cli import supervisor
lazy from tailchain.runtime import prepare_process, run_until_stopped
lazy from tailchain.settings.config import load_config
lazy from tailchain.store.heartbeat import beats_on_this_host
lazy from tailchain.store.redis.link import Link
lazy from tailchain_workers.refit import work


def register(app: typer.Typer) -> None:
    @app.command()
    def serve(
        host: HostOption = None,
        port: PortOption = None,
        data_dir: DataDirOption = None,
        redis_url: RedisUrlOption = None,
        processes: Annotated[int | None, typer.Option(help="API processes.  [default: 1]")] = None,
        workers: Annotated[
            int | None, typer.Option(help="Refit workers; 0 runs the API alone.  [default: 1]")
        ] = None,
        frozen: Annotated[
            bool, typer.Option("--frozen", help="Stop all learning after the first fit.")
        ] = False,
        config: ConfigOption = None,
    ) -> None:
        """Run the API and a refit worker, with a Redis of their own unless given one."""
        if frozen:
            os.environ["TAILCHAIN_FROZEN"] = "true"  # for the API processes
        supervisor.serve(
            load_config(
                host=host,
                port=port,
                data_dir=data_dir,
                redis_url=redis_url,
                processes=processes,
                workers=workers,
            )
        )

    @app.command()
    def worker(
        redis_url: RedisUrlOption = None,
        check: Annotated[
            bool, typer.Option("--check", help="Only test that a worker is alive on this host.")
        ] = False,
        config: ConfigOption = None,
    ) -> None:
        """Run a refit worker alone."""
        settings = load_config(redis_url=redis_url)
        address = settings.redis_address()
        prepare_process()
        if check:
            run_until_stopped(_check_worker(*address))
        else:
            refits = work(settings)  # imported while the process has its full priority
            os.nice(10)  # a fit can wait, a reading should not
            run_until_stopped(refits)


async def _check_worker(url: str, password: str | None) -> None:
    link = Link(url, password, may_lose_data=True)  # it only reads
    try:
        if not await beats_on_this_host(link):
            raise TryAgain("no worker on this host has reported lately")
    finally:
        await link.close()
