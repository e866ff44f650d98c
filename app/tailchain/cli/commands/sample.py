"""`tailchain sample`."""

from pathlib import Path
from typing import Annotated

import typer

from tailchain.cli.output import check_targets, say
from tailchain.errors import BadInput
lazy from tailchain.cli.sample_export import STORY, pump_export
lazy from tailchain.ingest.csv_output import write_csv


def register(app: typer.Typer) -> None:
    app.command()(sample)


def sample(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Where to write it.")] = Path(
        "pump.csv"
    ),
) -> None:
    """Write a made-up export of one pump, to try the other commands on."""
    check_targets([], [file])
    if file.exists():
        raise BadInput(f"{file} exists already: remove it, or give another name")
    export = pump_export()
    write_csv(export.to_dict(), file)
    say([f"Wrote {file}: {len(export):,} made-up readings of one pump.", STORY])
