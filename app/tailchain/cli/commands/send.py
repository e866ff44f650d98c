"""`tailchain send`."""

from pathlib import Path
from typing import Annotated

import typer

from tailchain.cli.client import Client, UrlOption
from tailchain.cli.file_options import FileReader, progress_bar, with_file_options
from tailchain.errors import BadInput


def register(app: typer.Typer) -> None:
    @app.command()
    @with_file_options
    def send(
        file: Annotated[Path, typer.Argument(help="A CSV, gzip, Parquet or xlsx file.")],
        files: FileReader,
        asset: Annotated[
            str | None,
            typer.Option(help="The asset. With --asset-column, a prefix for each name."),
        ] = None,
        history: Annotated[
            bool, typer.Option("--history", help="The rows are known to be healthy: learn them.")
        ] = False,
        url: UrlOption = None,
    ) -> None:
        """Post a file to a running service, as readings or as healthy history."""
        from tailchain.cli.sending import Sender

        if not (asset or files.options.asset_column or files.dry_run):
            raise BadInput("name the asset with --asset, or its column with --asset-column")
        with Client(url) as client:
            if not files.dry_run:
                client.get("/healthz")  # before a long read, not after it
            with files.open(file, companion=history and not files.dry_run) as table:
                sender = Sender(client, table, files.options, asset)
                with progress_bar("Sending", len(table)) as show:
                    (sender.send_history if history else sender.send_readings)(show)
            typer.echo("\n".join(sender.report()))
        if sender.first_rejection:
            raise BadInput(f"some rows were rejected. The first, at {sender.first_rejection}")
