"""How a replay would have gone on other budgets of false alarms."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass

import numpy as np

from tailchain.cli.replaying.failures import Failure
from tailchain.errors import BadInput
from tailchain.monitor.run import Run
from tailchain.monitor.settings import AssetSettings
from tailchain.words.panels import Panel

_USUAL_FACTORS = (0.25, 4)


@dataclass(frozen=True)
class Tally:
    """Counts that add up over assets."""

    readings: int = 0
    in_alarm: int = 0
    episodes: int = 0
    unexplained: int = 0  # episodes that go with no known failure
    failures: int = 0
    caught: int = 0

    @staticmethod
    def of(run: Run, failures: Sequence[Failure]) -> Tally:
        explained = {episode.id for failure in failures for episode in failure.episodes}
        return Tally(
            readings=len(run.results),
            in_alarm=int(run.results.rows["alarm"].sum()),
            episodes=len(run.episodes),
            unexplained=len(run.episodes) - len(explained),
            failures=sum(failure.watched for failure in failures),
            caught=sum(bool(failure.episodes) for failure in failures),
        )

    def __add__(self, other: Tally) -> Tally:
        return Tally(*np.add(astuple(self), astuple(other)).tolist())


def other_budgets(given: str, settings: AssetSettings) -> list[float]:
    """From `--budgets`. If it is empty, the usual multiples of the one that is set."""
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


def budgets_panel(tallies: Mapping[float | None, Tally], *, with_failures: bool) -> Panel:
    """The budget None is the one in the settings."""
    table = [("False alarms a month", "Episodes", "In alarm", "Failures caught", "Other episodes")]
    table += [
        (
            "as set" if budget is None else f"{budget:g}",
            f"{tally.episodes:,}",
            f"{tally.in_alarm / tally.readings:.1%}",
            f"{tally.caught} of {tally.failures}",
            f"{tally.unexplained:,}",
        )
        for budget, tally in tallies.items()
    ]
    return Panel("By budget", table=table if with_failures else [row[:3] for row in table])
