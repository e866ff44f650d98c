"""Exports of the kinds that defeat such tools, through `replay` with no settings."""

import re

import pytest
from typer.testing import CliRunner

from tailchain.cli.main import app


@pytest.fixture
def replay(shared_data):
    def printed(name, *options):
        arguments = ["replay", shared_data.parent / "cases" / name, *options]
        return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout

    return printed


@pytest.mark.parametrize(
    ("name", "history"),
    [
        ("code_in_history", 2880),
        ("incident_in_history", 4320),
        ("live_code", 2880),
        ("slow_sensor", 4320),
        ("angle", 2016),
        ("counter", 2016),
    ],
)
def test_the_fault_is_in_alarm_and_little_else(replay, name, history):
    printed = replay(f"{name}.csv.gz", "--train-rows", history, "--label", "anomaly")
    faulty, healthy = map(float, re.findall(r"readings in alarm +([\d.]+)%", printed))
    assert faulty >= 80
    assert healthy <= 5
    assert re.search(r"Episodes: [12]\n", printed)


def test_a_fault_in_a_tag_sent_on_change_is_one_episode(replay):
    printed = replay("deadband.csv.gz", "--train-rows", 3553)
    assert re.search(r"Episodes: 1\n +1 +2026-03-09 14:00.* level\n", printed)


@pytest.mark.parametrize(
    ("name", "reading"),
    [
        ("home_assistant.csv", "3 sensor(s): 'sensor.pump_flow'"),
        ("zone_in_header.csv", "in GMT-04:00, as the header says"),
        ("hour_only.csv", "400 rows; time from 'DATETIME'"),
        ("stray_tab.csv", "2 sensor(s): 'flow', 'temp'"),
        ("two_sheets.xlsx", "2 sensor(s): 'flow', 'temp'"),
    ],
)
def test_an_awkward_file_is_read(replay, name, reading):
    assert reading in replay(name, "--dry-run")
