"""Which alarms count as catching a known failure."""

from types import SimpleNamespace

import numpy as np
import pytest

from tailchain.cli.replaying.failures import judge_failures
from tailchain.ingest.files.spans import Span
from tailchain.monitor.results import CONTRIBUTION, RESULT, Results
from tailchain.monitor.run import measure


def warnings(failures, episodes):
    """In a run from 0 to 1000, a warning may lapse for 50."""
    spans = [Span(start, end, None) for start, end in failures]
    found = [SimpleNamespace(start=start, end=end, quiet_since=end) for start, end in episodes]
    judged = judge_failures(spans, found, 0, 1000)
    return [each.warning if each.episodes else None for each in judged]


@pytest.mark.parametrize(
    ("episode", "warning"),
    [
        ((100, None), 400),
        ((300, 450), 200),
        ((300, 449), None),
        ((520, 700), -20),
        ((601, 700), None),
    ],
)
def test_an_episode_counts_from_shortly_before_a_failure_to_its_end(episode, warning):
    assert warnings([(500, 600)], [episode]) == [warning]


def test_an_alarm_left_from_one_failure_does_not_warn_of_the_next():
    assert warnings([(800, 810), (200, 210)], [(150, None)]) == [50, None]


def test_a_failure_with_no_end_is_an_instant():
    assert warnings([(500, None)], [(700, 800)]) == [None]


def test_against_labels_an_early_alarm_counts_and_an_unknown_row_does_not():
    rows = np.zeros(10, RESULT)
    rows["alarm"] = [0, 1, 1, 1, 1, 1, 1, 0, 0, 0]
    labels = np.array([0, -1, -1, 1, 1, -1, 1, 0, 0, -1])
    figures = measure(Results(rows, np.empty(0, CONTRIBUTION), ()), labels)
    assert (figures.f1, figures.healthy_in_alarm) == (1, 0)
    assert (figures.events_caught, figures.events) == (1, 2)
