"""`tailchain scan`: outliers in a plain table."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
lazy import msgspec
lazy import numpy as np
lazy import polars as pl

from tailchain.cli.file_options import FileReader, quiet_option, with_file_options
from tailchain.cli.output import check_targets, say, write_page
from tailchain.errors import BadInput, TooLarge
lazy from tailchain.detection.table.scan import MAX_COLUMNS, ScanOptions, check_size, scan_table
lazy from tailchain.ingest.csv_output import write_csv
lazy from tailchain.ingest.files import Needs
lazy from tailchain.ingest.files.history import split_at_training_end
lazy from tailchain.ingest.files.spans import covered, spans_for
lazy from tailchain.web.scan_report import Findings, render_scan_report

_PRINTED_ROWS = 10
_REPORTED_ASSETS = 20


def register(app: typer.Typer) -> None:
    app.command()(scan)


@with_file_options
def scan(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A table. It needs no times.")],
    files: FileReader,
    method: Annotated[
        Literal["pcod", "ccod", "distance"],
        typer.Option(help="Parallel chains, cascaded chains, or distance and p-value."),
    ] = "pcod",
    k: Annotated[
        int | None, quiet_option("Neighbours, not counting the row itself.", min=1)
    ] = None,
    metric: Annotated[
        Literal["manhattan", "euclidean"] | None,
        quiet_option("[default: manhattan for distance, euclidean for chains]"),
    ] = None,
    gamma: Annotated[
        float | None, quiet_option("The longest link, in mean links. [default: from the data]")
    ] = None,
    p_threshold: Annotated[
        float, typer.Option(help="With --method distance, flag smaller p-values.")
    ] = 0.01,
    pca: Annotated[
        float | None,
        quiet_option("Reduce by PCA, keeping this share of the variance.", metavar="SHARE"),
    ] = None,
    published: Annotated[
        bool, typer.Option("--published", help="Chain as the paper does, with no repairs.")
    ] = False,
    seed: Annotated[int, typer.Option(min=0, help="For the starts of CCOD and --published.")] = 0,
    out: Annotated[
        Path | None, quiet_option("Write a result for every row.", metavar="CSV")
    ] = None,
    report: Annotated[Path | None, quiet_option("Write charts and fits.", metavar="HTML")] = None,
) -> None:
    """Find the outliers in a table, and say why each is one."""
    check_targets([file, files.exclude], [out, report])
    options = ScanOptions(method, k, metric, gamma, p_threshold, pca, published, seed)
    given = files.options
    timed = any((given.from_, given.until, given.train_until, files.exclude))
    findings = []
    with files.open(file, Needs(times=timed, most_sensors=MAX_COLUMNS)) as assets:
        if report and len(assets) > _REPORTED_ASSETS:
            raise TooLarge(f"--report takes {_REPORTED_ASSETS} assets, not {len(assets):,}")
        excluded = files.spans(files.exclude, assets)
        check_size(sum(map(len, assets.values())), max(len(t.sensors) for t in assets.values()))
        for asset, table in assets.items():
            try:
                table = table[split_at_training_end(table.outline, given)[0]]
                rows = table.whole()[
                    (~covered(table.times, spans_for(asset, excluded))).nonzero()[0]
                ]
                if given.label is None:
                    rows = replace(rows, marks=None)
                findings.append(Findings(asset, rows, scan_table(rows.readings.values, options)))
            except BadInput as error:
                raise (BadInput(f"asset {asset!r}: {error}") if asset else error) from None
            _print(findings[-1])
    if out:
        write_csv(_columns(findings), out)
    if report:
        write_page(report, render_scan_report(file.name, rows.notes, findings))


def _print(found: Findings) -> None:
    lines = found.summary()
    flagged = found.flagged(_PRINTED_ROWS)
    lines += [f"  line {row.line}: {row.reason}" for row in flagged]
    if more := found.scan.outliers.sum() - len(flagged):
        lines.append(f"  and {more:,} more; --out writes them all")
    say(lines)


def _columns(findings: list[Findings]) -> dict[str, Any]:
    """One row for each of the file's, in its order."""
    frames = []
    for found in findings:
        scan, table = found.scan, found.table
        results: dict[str, Any] = {"row": scan.rows, "outlier": scan.outliers}
        if scan.options.method == "distance":
            results |= {"distance": scan.distances, "p_value": scan.p_values}
        else:
            results["chain"] = pl.Series(scan.chains.labels + 1).replace(0, None)
        frame = pl.DataFrame({"row": np.arange(len(table)), "line": table.lines})
        if found.asset:
            frame = frame.with_columns(asset=pl.lit(found.asset))
        frame = frame.join(pl.DataFrame(results), on="row", how="left", maintain_order="left")
        reasons = {
            row.row: msgspec.json.encode(row.contributors).decode() for row in found.flagged()
        }
        contributors = pl.Series(map(reasons.get, range(len(table))), dtype=pl.String)
        frames.append(frame.drop("row").with_columns(contributors=contributors))
    return pl.concat(frames).sort("line", maintain_order=True).to_dict()
