"""`tailchain replay`: the live monitoring, offline."""

from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from tailchain.cli.file_options import FileReader, quiet_option, with_file_options
from tailchain.cli.output import check_targets, say
from tailchain.cli.process import import_scipy_sparingly
from tailchain.cli.setting_options import BudgetOption, ContextOption, RunningOption
from tailchain.errors import BadInput
lazy from tailchain.cli.parallel import EachAsset
lazy from tailchain.cli.replaying.budgets import other_budgets
lazy from tailchain.cli.replaying.findings import Findings, Targets
lazy from tailchain.cli.replaying.plan import Plan
lazy from tailchain.ingest.files import Needs
lazy from tailchain.settings.config import load_config


def register(app: typer.Typer) -> None:
    app.command()(replay)


@with_file_options
def replay(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The readings to monitor.")],
    files: FileReader,
    history: Annotated[Path | None, quiet_option("Healthy readings to start from.", "FILE")] = None,
    train_rows: Annotated[
        int | None, quiet_option("Take FILE's first rows as the history.", "N", min=1)
    ] = None,
    frozen: Annotated[
        bool, typer.Option("--frozen", help="Stop all learning after the first fit.")
    ] = False,
    context: ContextOption = None,
    running_when: RunningOption = None,
    false_alarms_per_month: BudgetOption = None,
    limit: Annotated[
        list[str] | None, quiet_option("Say when a trend will reach it. Repeatable.", "COL=N")
    ] = None,
    events: Annotated[
        Path | None, quiet_option("Known failures, in the form of --exclude.", "CSV")
    ] = None,
    budgets: Annotated[
        str | None,
        quiet_option(
            "Also try these false alarms a month, or 'none'. "
            "[default: with --events, a quarter and four times]",
            "N,N",
        ),
    ] = None,
    out: Annotated[Path | None, quiet_option("Write a result for every reading.", "CSV")] = None,
    episodes: Annotated[Path | None, quiet_option("Write every episode.", "CSV")] = None,
    trends: Annotated[
        Path | None, quiet_option("Write each sensor's days, actual and expected.", "CSV")
    ] = None,
    report: Annotated[Path | None, quiet_option("Write charts and episodes.", "HTML")] = None,
) -> None:
    """Monitor a file as the service would, and print its episodes."""
    if sum(map(bool, (history, train_rows, files.options.train_until))) > 1:
        raise BadInput("give only one of --history, --train-rows and --train-until")
    import_scipy_sparingly()
    targets = Targets(out, episodes, trends, report)
    check_targets([file, history, events, files.exclude], list(targets))
    config = load_config(
        frozen=frozen or None,
        context=context,
        limits=dict(each.rpartition("=")[::2] for each in limit) if limit else None,
        running_when=running_when,
        false_alarms_per_month=false_alarms_per_month,
    )
    others = other_budgets(budgets or ("" if events else "none"), config)
    findings, each_asset = Findings(targets), EachAsset("Not replayed", "were not replayed")
    with ExitStack() as stack:
        histories = stack.enter_context(files.open(history, companion=True)) if history else {}
        assets = stack.enter_context(files.open(file, Needs()))
        excluded = files.spans(files.exclude, assets)
        failures = files.spans(events, assets) if events else None
        plan = Plan(files, config, assets, histories, train_rows, excluded, failures)
        for asset, outcome in each_asset.outcomes(
            assets, lambda asset: partial(plan.trial(asset).carry_out, others, report=bool(report))
        ):
            say(outcome.lines)
            findings.add(asset, outcome)
    overall = findings.overall(with_failures=bool(events), several=len(assets) > 1)
    say(line for panel in (*overall, *findings.morning()) for line in panel.lines())
    findings.write(file.name, next(iter(assets.values())).outline.notes, overall)
    each_asset.raise_for_problems()
