"""A quick part of `make bench-detection`, held to its targets so that the figures cannot slip."""

from dataclasses import replace

import pytest

from benchmarks.detection import plants
from benchmarks.detection.data import SETS
from benchmarks.detection.outcomes import Pool, of_tailchain
from tailchain.ingest.files import FileOptions, read_table

pytestmark = pytest.mark.usefixtures("shared_data")


def pool(name):
    return Pool([of_tailchain(case) for case in SETS[name]()])


def test_a_pumps_faults():
    found = pool("SKAB")
    assert found.f1 >= 0.79
    assert found.false_alarms <= 0.13


def test_a_chemical_plants_faults():
    found = pool("TEP")
    assert found.alarm[found.faulty].mean() >= 0.8
    assert found.false_alarms <= 0.01


def test_a_water_network_whose_tests_have_fewer_decimals_than_its_history():
    assert pool("BATADAL").f1 >= 0.75


def test_a_substation_through_its_first_heating_season():
    stream = plants.load("district_heating/L8")
    rows = 9000
    stream = replace(stream, healthy=stream.healthy[: rows - stream.history_rows])
    alarm = plants.monitored(stream.readings[:rows], stream.history_rows).results.rows["alarm"]
    assert stream.pages_a_month(alarm) <= 2.5
    assert alarm[stream.healthy].mean() <= 0.15


def test_a_turbine_that_loses_power():
    found = plants.lost_power()
    assert found["days_to_page"] <= 3
    assert found["during"] >= 0.8
    assert found["before"] <= 0.15


def test_a_bearing_run_to_failure_stays_one_critical_episode():
    (episode,) = pool("IMS").outcomes[0].episodes
    assert (episode.severity, episode.sensors[0]) == ("critical", "bearing1")


def test_a_boilers_first_year_with_no_context(shared_data):
    table = read_table(shared_data.parent / "cases/season.csv.gz", FileOptions(label="anomaly"))
    alarm = plants.monitored(table.readings, 672).results.rows["alarm"]
    faulty = table.labels[672:] == 1
    assert alarm[faulty].mean() >= 0.8
    assert alarm[~faulty].mean() <= 0.05
