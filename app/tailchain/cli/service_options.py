"""Options that the commands which run the service share."""

import os
from pathlib import Path
from typing import Annotated

import typer


def _use_settings_file(path: Path | None) -> Path | None:
    if path is not None:
        os.environ["TAILCHAIN_CONFIG"] = str(path.absolute())  # child processes read it too
    return path


ConfigOption = Annotated[
    Path | None,
    typer.Option(
        "--config", callback=_use_settings_file, help="Settings file.  [default: tailchain.toml]"
    ),
]
HostOption = Annotated[
    str | None,
    typer.Option(
        help="Address to listen on. Any but loopback needs a token.  [default: 127.0.0.1]"
    ),
]
PortOption = Annotated[int | None, typer.Option(help="Port to listen on.  [default: 8000]")]
DataDirOption = Annotated[
    Path | None, typer.Option(help="Where the service's own Redis keeps its data.")
]
RedisUrlOption = Annotated[
    str | None, typer.Option(help="A Redis or Redis Cluster to use, such as redis://host:6379.")
]
