"""`tailchain scan`: outliers in a plain table."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from tailchain.cli.file_options import FileReader, quiet_option, with_file_options
from tailchain.cli.output import check_targets, say, write_page
from tailchain.errors import BadInput, TooLarge

if TYPE_CHECKING:
    from tailchain.web.scan_report import Findings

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
    from tailchain.detection.table.scan import ScanOptions, check_size, scan_table
    from tailchain.ingest.csv_output import write_csv
    from tailchain.web.scan_report import Findings, render_scan_report

    check_targets([file], [out, report])
    options = ScanOptions(method, k, metric, gamma, p_threshold, pca, published, seed)
    with files.open(file, need_times=False) as spooled:
        check_size(len(spooled), len(spooled.sensors))
        table = spooled.whole()
    if report and len(table.assets) > _REPORTED_ASSETS:
        raise TooLarge(f"--report takes {_REPORTED_ASSETS} assets, not {len(table.assets):,}")

    findings = []
    for asset, rows in table.by_asset():
        try:
            findings.append(Findings(asset, rows, scan_table(rows.readings.values, options)))
        except BadInput as error:
            raise (BadInput(f"asset {asset!r}: {error}") if asset else error) from None
        _print(findings[-1])
    if out:
        write_csv(_columns(findings, table.asset_codes), out)
    if report:
        write_page(report, render_scan_report(file.name, table.notes, findings))


def _print(found: "Findings") -> None:
    lines = found.summary()
    flagged = found.flagged(_PRINTED_ROWS)
    lines += [f"  line {row.line}: {row.reason}" for row in flagged]
    if more := found.scan.outliers.sum() - len(flagged):
        lines.append(f"  and {more:,} more; --out writes them all")
    say(lines)


def _columns(findings: list["Findings"], asset_codes: Any) -> dict[str, Any]:
    """One row for each of the file's, in its order."""
    import msgspec
    import numpy as np
    import polars as pl

    frames = []
    for found in findings:
        scan, table = found.scan, found.table
        results: dict[str, Any] = {"row": scan.rows, "outlier": scan.outliers}
        if scan.options.method == "distance":
            results |= {"distance": scan.distances, "p_value": scan.p_values}
        else:
            results["chain"] = pl.Series(scan.chains.labels + 1).replace(0, None)
        frame = pl.DataFrame({"row": np.arange(len(table)), "line": table.lines})
        if table.assets:
            frame = frame.with_columns(asset=pl.lit(found.asset))
        frame = frame.join(pl.DataFrame(results), on="row", how="left", maintain_order="left")
        reasons = {
            row.row: msgspec.json.encode(row.contributors).decode() for row in found.flagged()
        }
        contributors = pl.Series(map(reasons.get, range(len(table))), dtype=pl.String)
        frames.append(frame.drop("row").with_columns(contributors=contributors))
    return pl.concat(frames)[np.argsort(np.argsort(asset_codes, kind="stable"))].to_dict()
