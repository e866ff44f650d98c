"""`tailchain demo` and `tailchain simulate`."""

import math
import tempfile
from contextlib import suppress

import typer

from tailchain.cli.client import Client, UrlOption
from tailchain.cli.service_options import DataDirOption, HostOption, PortOption
lazy from tailchain.cli import simulated_fleet
lazy from tailchain.cli.supervisor import python_module, serve
lazy from tailchain.settings.config import load_config


def register(app: typer.Typer) -> None:
    @app.command()
    def demo(
        host: HostOption = None, port: PortOption = None, data_dir: DataDirOption = None
    ) -> None:
        """Run the service with a small simulated fleet. Without --data-dir, nothing is kept."""
        with tempfile.TemporaryDirectory(prefix="tailchain-demo-") as scratch:
            config = load_config(host=host, port=port, data_dir=data_dir or scratch)
            own_redis = config.model_copy(update={"redis_url": None})  # never a plant's real one
            serve(own_redis, lambda url: python_module("tailchain", "simulate", "--url", url))

    @app.command()
    def simulate(url: UrlOption = None) -> None:
        """Post the demo's simulated fleet to a running service."""
        with suppress(KeyboardInterrupt), Client(url, patience_seconds=math.inf) as client:
            simulated_fleet.run(client)
