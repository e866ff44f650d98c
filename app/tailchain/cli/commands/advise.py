"""`tailchain advise`."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from tailchain.cli.file_options import FileReader, with_file_options
from tailchain.cli.output import say
from tailchain.cli.process import import_scipy_sparingly
from tailchain.cli.setting_options import BudgetOption, ContextOption, RunningOption
lazy from tailchain.advice.advice import Advice
lazy from tailchain.cli.parallel import EachAsset
lazy from tailchain.ingest.files import Needs
lazy from tailchain.ingest.files.history import split_at_training_end
lazy from tailchain.python.monitor import Monitor
lazy from tailchain.settings.config import load_config


def register(app: typer.Typer) -> None:
    app.command()(advise)


@with_file_options
def advise(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Readings meant as a history.")],
    files: FileReader,
    context: ContextOption = None,
    running_when: RunningOption = None,
    false_alarms_per_month: BudgetOption = None,
) -> None:
    """Say how fit a file is as history, and which settings suit it."""
    import_scipy_sparingly()
    config = load_config(
        context=context, running_when=running_when, false_alarms_per_month=false_alarms_per_month
    )
    pastes, each_asset = [], EachAsset("No advice", "got no advice")
    with files.open(file, Needs()) as assets:
        excluded = files.spans(files.exclude, assets)

        def plan(asset: str) -> Callable[[], Advice]:
            table, settings = assets[asset], config.group_and_settings(asset)[1]
            past = table[split_at_training_end(table.outline, files.options)[0]]
            history = files.healthy(asset, past, excluded).whole().readings
            return partial(Monitor(settings, asset=asset).advise_readings, history)

        for _, advice in each_asset.outcomes(assets, plan):
            say(advice.lines())
            pastes += advice.toml.splitlines()
    if len(assets) > 1 and pastes:
        say(["", "# The settings of all the assets", *pastes])
    each_asset.raise_for_problems()
