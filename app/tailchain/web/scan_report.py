"""A scan's findings in words, and as one HTML file that needs no network."""

from dataclasses import dataclass

import numpy as np

from tailchain.detection.table.diagnostics import SWEEP_ROWS, sweep_scan
from tailchain.detection.table.scan import Scan
from tailchain.ingest.files import Table
from tailchain.monitor.results import MAX_CONTRIBUTORS, Contributor
from tailchain.web.diagnostics import count_by_k, fit_by_k, fit_charts, fit_rows
from tailchain.web.point_map import PointMap
from tailchain.words.sentences import numbers
lazy from tailchain.web.templating import render_report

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
        clauses = []
        for part in self.contributors[:3]:
            value, expected = numbers(part.value, part.expected)
            clauses.append(f"{part.sensor} is {value}, expected {expected} ({part.share:.0%})")
        return "; ".join(clauses) or "its values are ordinary, but too few rows are like it"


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
            measures = (
                int(self.table.lines[row]),
                float(scan.distances[at]),
                float(scan.p_values[at]),
            )
            flagged.append(Flagged(row, *measures, contributors))
        return flagged

    @property
    def method(self) -> str:
        options = self.scan.options
        return _METHOD_NAMES[options.method] + (" as published" if options.published else "")

    def summary(self) -> list[str]:
        scan, options = self.scan, self.scan.options
        count, rows = int(scan.outliers.sum()), len(scan.rows)
        if options.method == "distance":
            fit = scan.tail.chosen
            source = "the distances seen"
            if fit:
                source = f"the {fit.name.replace('_', ' ')} fit, with QQ R² {fit.r2:.3f}"
            rule = f"p < {options.p_threshold:g} under {source}"
        else:
            chains = len(scan.chains.sizes)
            rule = f"γ = {scan.gamma:.3g}, {chains:,} chain{'' if chains == 1 else 's'}"
        lines = [
            f"{self.asset + ': ' if self.asset else ''}{count:,} of {rows:,} rows "
            f"({count / rows:.1%}) are outliers by {self.method}.",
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
    sections = [_section(found) for found in findings]
    return render_report(
        "scan_report.html", title=f"Scan of {title}", notes=notes, sections=sections
    )


def _section(found: Findings) -> dict[str, object]:
    scan, readings = found.scan, found.table.readings
    chained, chosen, distances = (
        scan.options.method != "distance",
        scan.tail.chosen,
        scan.tail.sample,
    )
    values, lines = readings.values[scan.rows], found.table.lines[scan.rows]
    point_map = PointMap(scan.points, scan.metric, readings.sensors, values, lines)
    sweep, swept = sweep_scan(scan), min(len(scan.rows), SWEEP_ROWS)
    among = "Among a sample of" if swept < len(scan.rows) else "Among all"
    counts = {at.k: round(at.flagged_share * swept) for at in sweep}
    flagged_by_k = count_by_k(
        f"Outliers by {found.method}", f"{among} {swept:,} rows.", counts, scan.k
    )
    return {
        "summary": found.summary(),
        "method": found.method,
        "chained": chained,
        "flagged": found.flagged(_REPORTED_ROWS),
        "outliers": int(scan.outliers.sum()),
        "map": point_map.chains_chart(scan.chains)
        if chained
        else point_map.flagged_chart(scan.outliers),
        "map_sensors": point_map.named,
        "chains": point_map.chain_rows(scan.chains) if chained else [],
        "fits": fit_rows(scan.tail.fits, chosen.name) if chosen else [],
        "fit_charts": fit_charts(distances[distances > 0], chosen.name, chosen.isf)
        if chosen
        else [],
        "sweep_charts": [flagged_by_k, *([fit_by_k(sweep, scan.k)] if chosen else [])],
    }
