"""`tailchain replay`: the live monitoring, offline."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tailchain.cli.file_options import FileReader, progress_bar, quiet_option, with_file_options
from tailchain.cli.output import check_targets, say, write_page
from tailchain.errors import BadInput

if TYPE_CHECKING:
    from tailchain.ingest.files import Table
    from tailchain.monitor.run import Run
    from tailchain.monitor.settings import AssetSettings

_BAR_FROM_ROWS = 5000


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
    context: Annotated[
        list[str] | None, quiet_option("A sensor that gives the conditions. Repeatable.", "COL")
    ] = None,
    running_when: Annotated[str | None, quiet_option("Such as 'speed > 100'.", "RULE")] = None,
    false_alarms_per_month: Annotated[float | None, quiet_option("[default: 1]", "N")] = None,
    out: Annotated[Path | None, quiet_option("Write a result for every reading.", "CSV")] = None,
    report: Annotated[Path | None, quiet_option("Write charts and episodes.", "HTML")] = None,
) -> None:
    """Monitor a file as the service would, and print its episodes."""
    import polars as pl

    from tailchain.cli.replay_output import describe_run
    from tailchain.ingest.csv_output import write_csv
    from tailchain.monitor.run import measure
    from tailchain.python.frames import result_frame
    from tailchain.settings.config import load_config
    from tailchain.settings.layers import resolve

    if history and train_rows:
        raise BadInput("give --history or --train-rows, not both")
    check_targets([file, history], [out, report])
    config = load_config(
        frozen=frozen or None,
        context=context,
        running_when=running_when,
        false_alarms_per_month=false_alarms_per_month,
    )
    healthy = dict(files.read(history, companion=True).by_asset()) if history else {}
    whole = files.read(file)

    runs, frames = [], []
    for asset, table in whole.by_asset():
        own = config.assets.get(asset, {})
        settings = resolve(asset, config.asset_defaults(), config.groups, own)[1]
        # An asset with no history of its own starts from all of it, as from its siblings.
        past = [healthy[asset]] if asset in healthy else list(healthy.values())
        if train_rows:
            past, table = [table[:train_rows]], table[train_rows:]
        say([f"Asset {asset}"] if asset else [])
        run = _run(past, table, settings)
        figures = None if table.labels is None else measure(run.results, table.labels)
        say(describe_run(run, figures))
        runs.append((asset, run, table.labels))
        if out:
            frame = result_frame(run.results)
            frames.append(frame.with_columns(asset=pl.lit(asset)) if whole.assets else frame)
    if out:
        write_csv(pl.concat(frames).to_dict(), out)
    if report:
        from tailchain.web.replay_report import render_replay_report

        write_page(report, render_replay_report(file.name, whole.notes, runs))


def _run(history: list["Table"], table: "Table", settings: "AssetSettings") -> "Run":
    from tailchain.python.monitor import Monitor

    if not len(table):
        raise BadInput("no reading is left after the history: lower --train-rows")
    monitor = Monitor(settings)
    if history:
        monitor.fit_readings(*(part.readings for part in history))
    with progress_bar("Replaying", len(table), visible=len(table) >= _BAR_FROM_ROWS) as show:
        return monitor.run_readings(table.readings, show)
