"""What the assets' replays come to together, and the files that it is written to."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import polars as pl

from tailchain.cli.output import write_page
from tailchain.cli.replaying.budgets import Tally, budgets_panel
from tailchain.cli.replaying.trial import Outcome
from tailchain.ingest.csv_output import write_csv
from tailchain.monitor.episode_view import EpisodeView, episode_columns
from tailchain.monitor.morning import Need
from tailchain.monitor.trends.common import GroupComparison, Member
from tailchain.monitor.trends.report import TrendRow, trend_columns
from tailchain.monitor.trends.siblings import Profile
from tailchain.python.frames import result_frame
from tailchain.words.morning import morning_panel
from tailchain.words.panels import Panel
from tailchain.words.trends import comparison_panel
lazy from tailchain.web.replay_report import Replayed, render_replay_report


class Targets(NamedTuple):
    results: Path | None
    episodes: Path | None
    trends: Path | None
    report: Path | None


class Findings:
    """Of each outcome, it keeps only what the targets need."""

    def __init__(self, targets: Targets) -> None:
        self._targets = targets
        self._tallies: defaultdict[float | None, Tally] = defaultdict(Tally)
        self._groups: defaultdict[str | None, list[tuple[Member, Profile]]] = defaultdict(list)
        self._needs: list[Need | None] = []
        self._results: list[pl.DataFrame] = []
        self._episodes: list[EpisodeView] = []
        self._days: list[TrendRow] = []
        self._replays: list[Replayed] = []

    def add(self, asset: str, outcome: Outcome) -> None:
        for budget, tally in outcome.tallies.items():
            self._tallies[budget] += tally
        self._episodes += [EpisodeView.of(asset, each) for each in outcome.episodes]
        if trends := outcome.trends:
            self._needs.append(outcome.need)
            member = Member.of(asset, outcome.episodes, trends)
            self._groups[outcome.group].append((member, trends.profile))
            if self._targets.trends:
                self._days += trends.rows(asset)
        if self._targets.results:
            frame = result_frame(outcome.results)
            self._results.append(frame.with_columns(asset=pl.lit(asset)) if asset else frame)
        if outcome.for_report:
            self._replays.append(outcome.for_report)

    def overall(self, *, with_failures: bool, several: bool) -> list[Panel]:
        """The totals, then each group's comparison. The assets in no group are taken as one."""
        panels = []
        if len(self._tallies) > 1 or (self._tallies and with_failures and several):
            panels.append(budgets_panel(self._tallies, with_failures=with_failures))
        for group, own in self._groups.items():
            profiles = {member.asset: profile for member, profile in own}
            found = GroupComparison.of(profiles, [member for member, _ in own])
            if found.differences:
                panels.append(comparison_panel(group, found.differences, found.common_causes))
        return panels

    def morning(self) -> list[Panel]:
        """None if no asset could be judged."""
        return [morning_panel(self._needs)] if self._needs else []

    def write(self, file_name: str, notes: Sequence[str], overall: Sequence[Panel]) -> None:
        if not self._tallies:  # No asset was replayed.
            return
        results, episodes, trends, report = self._targets
        if results:
            write_csv(pl.concat(self._results).to_dict(), results)
        if episodes:
            write_csv(episode_columns(self._episodes), episodes)
        if trends:
            write_csv(trend_columns(self._days), trends)
        if report:
            write_page(report, render_replay_report(file_name, notes, self._replays, overall))
