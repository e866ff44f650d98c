"""The `tailchain` command."""

import importlib
import pkgutil
import sys

import typer

from tailchain.cli import commands
from tailchain.cli.process import tune_process
from tailchain.errors import TailchainError

app = typer.Typer(
    help="Streaming condition monitoring with calibrated p-values and no fault labels.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for module in pkgutil.iter_modules(commands.__path__):
    importlib.import_module(f"{commands.__name__}.{module.name}").register(app)


@app.callback()
def group() -> None:
    pass


def cli() -> None:
    tune_process()
    try:
        app(prog_name="tailchain")
    except TailchainError as error:
        sys.exit(f"error: {error}")
