"""The trends of all the assets in a replay: their rows, comparisons and morning's list."""

from collections import defaultdict

from tailchain.monitor.morning import Need
from tailchain.monitor.run import Run
from tailchain.monitor.trends.common import Member, common_causes
from tailchain.monitor.trends.report import TrendRow
from tailchain.monitor.trends.siblings import Profile, compare_siblings
from tailchain.words.morning import morning_panel
from tailchain.words.panels import Panel
from tailchain.words.trends import comparison_panel, trend_panels


class FleetTrends:
    def __init__(self, *, keep_rows: bool) -> None:
        self.rows: list[TrendRow] = []
        self._keep_rows = keep_rows
        self._needs: list[Need | None] = []
        self._groups: defaultdict[str | None, list[tuple[Member, Profile]]] = defaultdict(list)

    def add(self, asset: str, group: str | None, run: Run) -> list[Panel]:
        """Gives what there is to say of this asset alone."""
        trends = run.trends()
        if self._keep_rows:
            self.rows += trends.rows(asset)
        if run.model:
            self._needs.append(run.need(asset))
            self._groups[group].append((Member.of(asset, run.episodes, trends), trends.profile))
        return trend_panels(trends.outlook)

    def morning(self) -> list[Panel]:
        """None if no asset could be judged."""
        return [morning_panel(self._needs)] if self._needs else []

    def comparisons(self) -> list[Panel]:
        """The assets that are in no group are taken as one."""
        panels = []
        for group, own in self._groups.items():
            if differences := compare_siblings({member.asset: each for member, each in own}):
                causes = common_causes([member for member, _ in own])
                panels.append(comparison_panel(group, differences, causes))
        return panels
