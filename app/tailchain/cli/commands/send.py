"""`tailchain send`."""

from pathlib import Path
from typing import Annotated

import typer

from tailchain.cli.client import Client, UrlOption
from tailchain.cli.file_options import FileReader, progress_bar, with_file_options
from tailchain.cli.output import say
from tailchain.errors import BadInput
lazy from tailchain.cli.sending import Sender
lazy from tailchain.ingest.files import Needs
lazy from tailchain.ingest.files.history import split_at_training_end


def register(app: typer.Typer) -> None:
    app.command()(send)


@with_file_options
def send(
    file: Annotated[Path, typer.Argument(help="A CSV, gzip, Parquet or xlsx file.")],
    files: FileReader,
    history: Annotated[
        bool, typer.Option("--history", help="The rows are known to be healthy: learn them.")
    ] = False,
    url: UrlOption = None,
) -> None:
    """Post a file to a running service, as readings or as healthy history."""
    options = files.options
    if not (files.asset or options.asset_column or options.tag_pattern or files.dry_run):
        raise BadInput("name the asset with --asset, or give --asset-column or --tag-pattern")
    learns = history or options.train_until is not None
    if files.exclude and not learns:
        raise BadInput("--exclude keeps spans out of a history: add --history or --train-until")
    with Client(url) as client:
        if not files.dry_run:
            client.get("/healthz")  # before a long read, not after it
        with files.open(file, Needs(label=not history)) as assets:
            sender = Sender(client, options)
            excluded = files.spans(files.exclude, assets)
            histories, readings = {}, {} if learns else assets
            for asset, table in assets.items() if learns else ():
                with sender.noting_problems(asset):
                    before, after = split_at_training_end(table.outline, options)
                    histories[asset] = files.healthy(asset, table[before], excluded)
                    if not history:
                        readings[asset] = table[after]
            rows = sum(map(len, [*histories.values(), *readings.values()]))
            with progress_bar("Sending", rows) as show:
                sender.send(histories, readings, show)
            say(sender.advice(histories), err=True)
        say(sender.report())
    if sender.problems:
        more = f" ({len(sender.problems) - 1:,} more above)" * (len(sender.problems) > 1)
        raise BadInput(": ".join(next(iter(sender.problems.items()))) + more)
