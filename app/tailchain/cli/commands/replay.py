"""`tailchain replay`: the live monitoring, offline."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tailchain.cli.file_options import FileReader, quiet_option, with_file_options
from tailchain.cli.output import check_targets, say, write_page
from tailchain.cli.setting_options import BudgetOption, ContextOption, RunningOption
from tailchain.errors import BadInput

if TYPE_CHECKING:
    from tailchain.ingest.files import SpooledTable, Table
    from tailchain.monitor.settings import AssetSettings

_USUAL_FACTORS = (0.25, 4)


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
    import polars as pl

    from tailchain.cli.parallel import in_order
    from tailchain.cli.replay_output import budgets_panel, describe_run, failures_panel
    from tailchain.cli.replay_trends import FleetTrends
    from tailchain.cli.replaying import Outcome, Tally, Trial
    from tailchain.ingest.csv_output import write_csv
    from tailchain.ingest.files import Needs
    from tailchain.ingest.files.spans import spans_for
    from tailchain.monitor.episode_view import EpisodeView, episode_columns
    from tailchain.monitor.run import measure
    from tailchain.monitor.trends.report import trend_columns
    from tailchain.python.frames import result_frame
    from tailchain.settings.config import load_config
    from tailchain.settings.layers import resolve

    if sum(map(bool, (history, train_rows, files.options.train_until))) > 1:
        raise BadInput("give only one of --history, --train-rows and --train-until")
    check_targets([file, history, events, files.exclude], [out, episodes, trends, report])
    config = load_config(
        frozen=frozen or None,
        context=context,
        limits=dict(each.rpartition("=")[::2] for each in limit) if limit else None,
        running_when=running_when,
        false_alarms_per_month=false_alarms_per_month,
    )
    others = _other_budgets(budgets or ("" if events else "none"), config)
    runs, frames, views, problems = [], [], [], []
    tallies: defaultdict[float | None, Tally] = defaultdict(Tally)
    trended = FleetTrends(keep_rows=trends is not None)
    with ExitStack() as stack:
        healthy = stack.enter_context(files.open(history, companion=True)) if history else {}
        assets = stack.enter_context(files.open(file, Needs()))
        excluded, failures = (files.spans(log, assets) for log in (files.exclude, events))

        def resolved(asset: str) -> "tuple[str | None, AssetSettings]":
            own = config.assets.get(asset, {})
            return resolve(asset, config.asset_defaults(), config.groups, own)

        def plan(asset: str) -> Callable[[], Outcome]:
            settings = resolved(asset)[1]
            past, rest = _split(asset, assets[asset], healthy, train_rows, files)
            learnt = [files.healthy(name, part, excluded) for name, part in past.items()]
            trial = Trial(
                [part.whole().readings for part in learnt],
                rest.readings,
                rest.marks if files.options.label else None,
                *(spans_for(asset, spans) for spans in (excluded, failures)),
            )
            return partial(trial.carry_out, asset, settings, others, advise=report is not None)

        for asset, awaited in in_order(assets, plan):
            say([f"Asset {asset}"] if asset else [])
            try:
                outcome = awaited()
            except BadInput as error:
                if len(assets) == 1:
                    raise
                say([f"Not replayed: {error}"])
                problems.append(f"{asset!r}: {error}")
                continue
            trial, run, marks = outcome.trial, outcome.run, outcome.trial.marks
            say(describe_run(run, None if marks is None else measure(run.results, marks)))
            known = [failures_panel(trial.failures(run), trial.span)] if events else []
            say(line for panel in known for line in panel.lines())
            say(
                line
                for panel in trended.add(asset, resolved(asset)[0], run)
                for line in panel.lines()
            )
            for budget, tally in outcome.tallies.items():
                tallies[budget] += tally
            views += [EpisodeView.of(asset, each) for each in run.episodes]
            if report:
                times = [part.times for part in trial.history]
                runs.append((asset, run, marks, times, known, outcome.advice))
            if out:
                frame = result_frame(run.results)
                frames.append(frame.with_columns(asset=pl.lit(asset)) if asset else frame)
    overall = []
    if tallies and (others or (events and len(assets) > 1)):
        overall = [budgets_panel(tallies, with_failures=events is not None)]
    overall += trended.comparisons()
    say(line for panel in (*overall, *trended.morning()) for line in panel.lines())
    if frames and out:
        write_csv(pl.concat(frames).to_dict(), out)
    if tallies and episodes:
        write_csv(episode_columns(views), episodes)
    if tallies and trends:
        write_csv(trend_columns(trended.rows), trends)
    if runs and report:
        from tailchain.web.replay_report import Replayed, render_replay_report

        replays = [Replayed(*each) for each in runs]
        notes = next(iter(assets.values())).outline.notes
        write_page(report, render_replay_report(file.name, notes, replays, overall))
    if problems:
        raise BadInput(f"{len(problems):,} asset(s) were not replayed. The first is {problems[0]}")


def _other_budgets(given: str, settings: "AssetSettings") -> list[float]:
    from tailchain.monitor.settings import AssetSettings

    if given == "none":
        return []
    usual = [settings.false_alarms_per_month * factor for factor in _USUAL_FACTORS]
    budgets = []
    for budget in given.split(",") if given else usual:
        try:
            budgets.append(AssetSettings(false_alarms_per_month=budget).false_alarms_per_month)
        except ValueError:
            if given:
                raise BadInput(
                    f"--budgets: {budget!r} is not a valid number of false alarms a month. "
                    "Write a list such as 0.25,4"
                ) from None
    return sorted(set(budgets))


def _split(
    asset: str,
    table: "SpooledTable",
    healthy: dict[str, "SpooledTable"],
    train_rows: int | None,
    files: FileReader,
) -> tuple[dict[str, "SpooledTable"], "Table"]:
    """The asset's history, by the asset it comes from, and the readings to monitor."""
    from tailchain.ingest.files.history import split_at_training_end

    if train_rows:
        past, rest, option = table[:train_rows], table[train_rows:], "lower --train-rows"
    elif files.options.train_until:
        before, after = split_at_training_end(table.outline, files.options)
        past, rest, option = table[before], table[after], "give an earlier --train-until"
    else:  # An asset with no history of its own starts from all of it, as from its siblings.
        return {asset: healthy[asset]} if asset in healthy else healthy, table.whole()
    if not len(rest):
        raise BadInput(f"no reading is left after the history: {option}")
    return {asset: past}, rest.whole()
