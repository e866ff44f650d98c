import numpy as np

from tests.monitor.machines import Asset, noise, shifted


def test_a_fault_held_for_five_window_lengths_stays_one_episode():
    asset = Asset(noise(2048), window_seconds=2048)
    asset.send(noise(500, seed=1))
    assert asset.send(shifted(noise(5 * 2048, seed=2), 1, 8))["alarm"][20:].all()
    assert [episode.sensors for episode in asset.episodes] == [("s1",)]
    assert not asset.send(noise(500, seed=3))["alarm"][60:].any()


def test_the_same_fault_alarms_again():
    asset = Asset(noise(1000), period=60)
    for seed in (1, 3, 5):
        assert not asset.send(noise(1500, seed=seed))["alarm"][60:].any()
        assert asset.send(shifted(noise(400, seed=seed + 1), 0, 6))["alarm"][20:].all()
    assert len(asset.episodes) == 3


def test_two_spikes_one_reading_apart_are_both_flagged():
    values = noise(200, seed=1)
    values[[100, 102], 2] = 15
    asset = Asset(noise(2000))
    rows = asset.send(values)
    assert (rows["p_value"][[100, 102]] < 1e-6).all()
    assert rows["alarm"][[100, 102]].all()
    assert (rows["p_value"][[101, 103, 104]] > 1e-3).all()
    assert len(asset.episodes) == 1


def test_a_fault_that_comes_and_goes_does_not_chatter():
    values = noise(3000, seed=1)
    values[::30, 0] = 15
    asset = Asset(noise(2000))
    asset.send(values)
    assert len(asset.episodes) <= 2


def test_a_small_lasting_shift_is_caught():
    rows = Asset(noise(2000, 8)).send(shifted(noise(600, 8, seed=1), 3, 2.5))
    assert rows["alarm"][100:].all()


def test_a_broken_correlation_is_caught_and_explained():
    def machine(rows, seed):
        load, wobble = noise(rows, 1, seed), 0.05 * noise(rows, 4, seed + 1)
        return load * [1, 2, -1, 3] + wobble + [10, 20, 30, 40]

    asset = Asset(machine(2000, 0))
    healthy = machine(50, 2)
    assert asset.send(shifted(healthy, 1, 1.0))["alarm"].all()
    for row, contributors in asset.last.results.contributors().items():
        assert contributors[0].sensor == "s1"
        assert contributors[0].value == healthy[row, 1] + 1
        assert abs(contributors[0].expected - healthy[row, 1]) < 0.3


def test_a_fault_is_seen_within_a_mode_though_modes_lie_far_apart():
    def machine(rows, seed):
        return noise(rows, 3, seed) + 100 * (np.arange(rows) // 250 % 3)[:, None] * [1, 2, -1]

    asset = Asset(machine(3000, 0))
    assert not asset.send(machine(3000, 1))["alarm"].any()
    assert asset.send(machine(100, 2) + np.array([6, 12, -6]))["alarm"][20:].all()


def test_an_episode_turns_critical_and_gains_a_second_sensor():
    asset = Asset(noise(2000, 6))
    asset.send(shifted(noise(200, 6, seed=1), 0, 3))
    assert asset.condition.state == "warning"
    asset.send(shifted(noise(200, 6, seed=2), 0, 60))
    assert (asset.condition.state, asset.condition.episode.sensors) == ("critical", ("s0",))
    asset.send(shifted(shifted(noise(200, 6, seed=3), 0, 60), 4, 8))
    assert [episode.sensors for episode in asset.episodes] == [("s0", "s4")]


def test_a_larger_budget_lowers_the_threshold():
    strict, lax = (Asset(noise(2000), false_alarms_per_month=n).summary for n in (0.1, 100))
    assert 1 < lax.alarm_distance < strict.alarm_distance


def test_context_chooses_neighbours_and_is_never_blamed():
    def machine(speed, seed):
        wobble = 0.02 * noise(len(speed), 2, seed)
        return np.column_stack([speed, speed**2 + wobble[:, 0], speed + wobble[:, 1]])

    random = np.random.default_rng(0)
    asset = Asset(machine(random.uniform(1, 2, 2000), 0), context=("s0",))
    rows = asset.send(machine(random.uniform(4, 5, 100), 1))
    assert rows["unfamiliar"].all()
    assert not rows["alarm"].any()
    assert asset.condition.state == "unfamiliar"
    rows = asset.send(shifted(machine(random.uniform(1.1, 1.4, 100), 2), 0, 0.5))
    assert rows["alarm"][20:].all()
    blamed = {c.sensor for row in asset.last.results.contributors().values() for c in row}
    assert "s0" not in blamed


def test_the_log_says_that_a_warning_on_the_first_day_is_learnt():
    asset = Asset()
    asset.send(noise(1000))
    asset.send(shifted(noise(30, seed=1), 0, 6))
    asset.send(noise(100, seed=2))
    (entry,) = asset.state.archive.log
    assert (entry.action, entry.episodes, asset.episodes[0].severity) == ("learn", (1,), "warning")
