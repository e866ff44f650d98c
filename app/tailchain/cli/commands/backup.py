"""`tailchain backup` and `tailchain restore`."""

import os
import tempfile
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Annotated
lazy import asyncio

import typer

from tailchain.cli.service_options import ConfigOption, DataDirOption, RedisUrlOption
from tailchain.errors import BadInput, Unreadable
lazy from tailchain.runtime import log_as_json
lazy from tailchain.settings.config import load_config
lazy from tailchain.store import backup as backups
lazy from tailchain.store.fleet import Fleet
lazy from tailchain.store.redis import embedded


def register(app: typer.Typer) -> None:
    @app.command()
    def backup(
        file: Path,
        data_dir: DataDirOption = None,
        redis_url: RedisUrlOption = None,
        config: ConfigOption = None,
    ) -> None:
        """Save every asset and group of a running service to one file."""

        async def save(fleet: Fleet) -> None:
            # An earlier backup of this name stays until the new one is whole and on disk.
            with tempfile.TemporaryDirectory(dir=file.parent) as folder:
                partial = Path(folder) / "backup"
                partial.touch(0o600)
                count, unreadable = await backups.back_up(fleet, partial)
                with partial.open("rb") as written:
                    os.fsync(written)
                partial.replace(file)
            print(f"Assets saved to {file}: {count}")
            if unreadable:
                raise Unreadable(f"too damaged to save: {', '.join(unreadable)}")

        # A Redis that may lose its data is the one most in need of a backup.
        _with_fleet(save, file, data_dir=data_dir, redis_url=redis_url, redis_may_lose_data=True)

    @app.command()
    def restore(
        file: Path,
        asset: Annotated[
            list[str] | None, typer.Option(help="Restore only this asset. Repeatable.")
        ] = None,
        replace: Annotated[
            bool, typer.Option("--replace", help="Overwrite assets and groups that exist.")
        ] = False,
        data_dir: DataDirOption = None,
        redis_url: RedisUrlOption = None,
        config: ConfigOption = None,
    ) -> None:
        """Load a backup into a running service."""

        async def load(fleet: Fleet) -> None:
            outcomes = backups.restore(fleet, file, asset or (), replace=replace)
            restored = [done async for _, done in outcomes]
            print(f"Assets restored: {sum(restored)}")
            if not all(restored):
                raise BadInput(
                    f"assets left alone because they exist: {restored.count(False)}. "
                    "To overwrite them, add --replace"
                )

        _with_fleet(load, file, data_dir=data_dir, redis_url=redis_url)


def _with_fleet(work: Callable[[Fleet], Awaitable[None]], file: Path, **flags: object) -> None:
    config = load_config(**flags)
    if config.redis_url is None:
        url = embedded.running_url(config.data_dir.expanduser())
        config = load_config(**flags | {"redis_url": url})

    async def run() -> None:
        async with Fleet.open(config) as fleet:
            await work(fleet)

    log_as_json()
    try:
        asyncio.run(run())
    except OSError as error:
        raise BadInput(f"cannot use {file}: {error.strerror}") from None
