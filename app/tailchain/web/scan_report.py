"""A scan's findings in words, and as one HTML file that needs no network."""

import json
from dataclasses import dataclass

import numpy as np

from tailchain.detection.table.diagnostics import diagnose
from tailchain.detection.table.scan import Scan
from tailchain.ingest.files import Table
from tailchain.monitor.results import MAX_CONTRIBUTORS, Contributor

_LEAST_SHARE = 0.05
_REPORTED_ROWS = 200
_METHOD_NAMES = {"pcod": "PCOD", "ccod": "CCOD", "distance": "distance and p-value"}


@dataclass(frozen=True)
class Flagged:
    row: int
    line: int
    distance: float
    p_value: float
    contributors: list[Contributor]

    @property
    def reason(self) -> str:
        return "; ".join(
            f"{part.sensor} is {part.value:.6g}, expected {part.expected:.6g} ({part.share:.0%})"
            for part in self.contributors[:3]
        )


@dataclass(frozen=True)
class Findings:
    asset: str
    table: Table
    scan: Scan

    def flagged(self, most: int | None = None) -> list[Flagged]:
        """The outliers, furthest first."""
        scan, readings = self.scan, self.table.readings
        positions, flagged = np.flatnonzero(scan.outliers), []
        for outlier in scan.furthest_first()[:most]:
            at, shares = positions[outlier], scan.shares[outlier]
            row = int(scan.rows[at])
            contributors = [
                Contributor(
                    readings.sensors[column],
                    round(float(shares[column]), 4),
                    float(readings.values[row, column]),
                    float(scan.expected[outlier, column]),
                )
                for column in np.argsort(-shares, kind="stable")[:MAX_CONTRIBUTORS]
                if shares[column] > 0 and shares[column] >= min(_LEAST_SHARE, shares.max() / 2)
            ]
            numbers = (
                int(self.table.lines[row]),
                float(scan.distances[at]),
                float(scan.p_values[at]),
            )
            flagged.append(Flagged(row, *numbers, contributors))
        return flagged

    def summary(self) -> list[str]:
        scan, options = self.scan, self.scan.options
        count, rows = int(scan.outliers.sum()), len(scan.rows)
        method = _METHOD_NAMES[options.method] + (" as published" if options.published else "")
        if options.method == "distance":
            fit = scan.tail.chosen
            source = f"a {fit.name} fit with QQ R² {fit.r2:.3f}" if fit else "the distances seen"
            rule = f"p < {options.p_threshold:g} under {source}"
        else:
            chains = len(scan.chains.sizes)
            rule = f"γ = {scan.gamma:.3g}, {chains:,} chain{'' if chains == 1 else 's'}"
        lines = [
            f"{self.asset + ': ' if self.asset else ''}{count:,} of {rows:,} rows "
            f"({count / rows:.1%}) are outliers by {method}.",
            f"k = {scan.k}, {scan.metric} distance, {rule}.",
        ]
        if options.method == "distance":
            lines.append(f"About {options.p_threshold * rows:.3g} would be flagged by chance.")
        elif count > rows / 2:
            lines.append("Most rows are in no chain: try a smaller --k or a larger --gamma.")
        if options.pca:
            lines.append(f"Principal components kept: {scan.points.shape[1]}.")
        if empty := len(self.table) - rows:
            lines.append(f"Rows with no values, and so no result: {empty:,}.")
        if gapped := int(np.isnan(self.table.readings.values).any(axis=1).sum()) - empty:
            lines.append(f"Rows with gaps, judged on the cells they have: {gapped:,}.")
        if (labels := self.table.labels) is not None:
            hits = int(labels[scan.rows][scan.outliers].sum())
            lines.append(f"{hits:,} of the {int(labels.sum()):,} labelled rows are among them.")
        return lines


def render_scan_report(title: str, notes: tuple[str, ...], findings: list[Findings]) -> str:
    from plotly.offline import get_plotlyjs

    from tailchain.web.diagnostics import figures, fit_rows
    from tailchain.web.templating import report_templates

    sections = []
    for found in findings:
        scan = found.scan
        diagnostics = diagnose(
            scan.points,
            scan.metric,
            distances=scan.tail.sample,
            family=scan.tail.chosen.name if scan.tail.chosen else None,
            chains=scan.chains,
            gamma=scan.gamma,
        )
        charts = figures(diagnostics, found.table.lines[scan.rows])
        sections.append(
            {
                "summary": found.summary(),
                "flagged": found.flagged(_REPORTED_ROWS),
                "outliers": int(scan.outliers.sum()),
                "fits": fit_rows(diagnostics),
                "sweep_rows": diagnostics.sweep_rows,
                "charts": {name: json.loads(chart.to_json()) for name, chart in charts.items()},
            }
        )
    templates = report_templates()
    return templates.get_template("scan_report.html").render(
        title=title, notes=notes, sections=sections, plotly=get_plotlyjs()
    )
