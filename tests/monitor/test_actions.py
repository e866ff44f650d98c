import numpy as np
import pytest

from tailchain.errors import BadInput, NotFound
from tailchain.monitor import actions
from tailchain.monitor.readings import to_datetime
from tailchain.monitor.results import Status
from tests.monitor.machines import Asset, noise, shifted


def harmless(rows, seed):
    return noise(rows, seed=seed) + np.array([12, -12, 0, 0])


@pytest.mark.parametrize("length", [3, 300])
def test_accepting_an_episode_teaches_it_until_undone(length):
    asset = Asset(noise(2000))
    asset.send(harmless(length, 1))
    asset.apply(actions.Accept(episode=1, note="new product"))
    assert not asset.send(noise(300, seed=2))["alarm"].any()
    assert not asset.send(harmless(length, 1))["alarm"].any()
    asset.send(noise(600, seed=3))
    assert asset.send(shifted(noise(30, seed=4), 2, 12))["alarm"].all()
    asset.send(noise(300, seed=5))
    asset.apply(actions.Undo())
    assert asset.send(harmless(length, 1))["alarm"].all()
    assert [entry.action for entry in asset.state.archive.log] == ["accept", "undo"]


def test_a_lasting_change_is_offered_as_a_mode():
    asset = Asset(noise(2000))
    assert asset.send(harmless(2000, 1))["alarm"].all()
    (mode,) = asset.summary.suggested_modes
    assert {difference.sensor for difference in mode.differences} == {"s0", "s1"}
    asset.apply(actions.AcceptMode(mode=mode.id))
    rows = asset.send(harmless(4000, 2))
    assert not rows["alarm"].any()
    assert not rows["drift"].any()
    assert not asset.send(noise(500, seed=3))["alarm"].any()


@pytest.mark.parametrize(
    ("warmer", "least", "offered"), [(1.5, {}, False), (8, {}, True), (1.5, {"s0": 1}, True)]
)
def test_a_mode_is_offered_only_if_it_differs_by_more_than_a_sensors_everyday_swing(
    warmer, least, offered
):
    def temperatures(rows, seed):
        return 11 + 3 * noise(rows, 1, seed + 50) + 0.1 * noise(rows, seed=seed)

    asset = Asset(temperatures(2000, 0), least_deviations=least)
    assert asset.send(shifted(temperatures(2000, 1), 0, warmer))["alarm"].all()
    assert bool(asset.summary.suggested_modes) == offered


def test_an_acknowledged_episode_pages_again_when_it_worsens():
    asset = Asset(noise(2000))
    asset.send(shifted(noise(100, seed=1), 0, 3))
    asset.apply(actions.Acknowledge(episode=1))
    asset.send(shifted(noise(20, seed=2), 0, 3))
    assert (asset.condition.alarm, asset.condition.paging) == (True, False)
    asset.send(shifted(noise(20, seed=3), 0, 90))
    assert asset.condition.paging


def test_excluding_a_span_takes_it_out_of_the_reference():
    asset = Asset(noise(1000))
    start = asset.time
    asset.load_history(asset.stamp(harmless(500, 1)))
    end = asset.time
    assert not asset.send(harmless(20, 2))["alarm"].any()
    asset.apply(actions.Exclude(start=to_datetime(start), end=to_datetime(end)))
    assert asset.send(harmless(20, 3))["alarm"].all()
    asset.apply(actions.Undo())
    assert not asset.send(harmless(200, 4))["alarm"][60:].any()


def test_a_freeze_stops_every_part_of_learning():
    asset = Asset(noise(500))
    asset.apply(actions.Freeze())
    asset.send(np.vstack([noise(3000, seed=1), harmless(10, 2)]))
    assert (asset.summary.version, len(asset.window)) == (1, 1)
    with pytest.raises(BadInput, match="frozen"):
        asset.apply(actions.Accept(episode=1))
    asset.apply(actions.Resume())
    asset.send(noise(1000, seed=3))
    assert asset.summary.version > 1


def test_an_overhaul_relearns_and_says_what_changed():
    asset = Asset(noise(2000), period=60)
    asset.send(shifted(noise(200, seed=1), 0, 20))
    asset.apply(actions.Overhaul(run_in_seconds=3600))
    run_in = asset.send(noise(59, seed=2) * 50)
    assert (run_in["status"] == Status.warming_up).all()
    rows = asset.send(shifted(noise(2500, seed=3), 3, 5))
    assert not rows["alarm"].any()
    assert not rows["drift"].any()
    change = asset.summary.overhaul_changes[0]
    assert change.sensor == "s3"
    assert change.value - change.expected == pytest.approx(5, abs=1)
    asset.apply(actions.Undo())
    assert not asset.send(noise(300, seed=4))["alarm"][60:].any()
    assert asset.send(shifted(noise(100, seed=5), 3, 5))["alarm"][30:].all()


def test_impossible_actions_name_the_cause():
    asset = Asset(noise(500))
    with pytest.raises(NotFound, match="no episode 7"):
        asset.apply(actions.Confirm(episode=7))
    with pytest.raises(BadInput, match="left to undo"):
        asset.apply(actions.Undo())


def loaded(rows, seed, change, sensors=(0, 1)):
    """Five sensors that follow one load, some of them moved by `change` times their noise."""
    values = 5 * noise(rows, 1, seed + 1000) + noise(rows, 5, seed)
    values[:, sensors] += np.reshape(change, (-1, 1))
    return values


@pytest.mark.parametrize(("size", "ramp", "accepted_at"), [(12, 1, 40), (60, 30, 50), (60, 30, 14)])
def test_an_accepted_change_and_its_ways_are_quiet_but_hide_no_larger_one(size, ramp, accepted_at):
    asset = Asset(loaded(2000, 0, 0), period=600)
    rise = size * np.minimum(np.arange(1, 151) / ramp, 1)
    assert asset.send(loaded(accepted_at, 1, rise[:accepted_at]))["alarm"][-1]
    asset.apply(actions.Accept(episode=1))
    changes = np.concatenate([rise[accepted_at:], size - rise, rise, size - rise])
    assert not asset.send(loaded(len(changes), 2, changes))["alarm"].any()
    assert asset.send(loaded(40, 3, 3 * size))["alarm"].mean() > 0.9
    asset.send(loaded(100, 4, 0))
    assert asset.send(loaded(40, 5, 10, sensors=(3,)))["alarm"].mean() > 0.9
