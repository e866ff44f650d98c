"""Whatever else goes wrong, a gross fault pages, or the status names what prevents that."""

import copy
from contextlib import suppress
from functools import cache
from types import SimpleNamespace

import numpy as np
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule

from tailchain.api.status import concern_of, condition_of
from tailchain.errors import BadInput, NotFound
from tailchain.monitor import actions
from tailchain.monitor.readings import SECOND
from tailchain.monitor.stream.step import step
from tests.monitor.machines import Asset, noise, shifted

HOUR = 3600
FAULTY, SPEED = 0, 3
# Enough readings to notice a stuck sensor, or to doubt a stop.
counts = st.sampled_from([70, 150])
sensors = st.integers(0, SPEED)


@cache
def commissioned():
    return Asset(noise(1500), window_rows=512, running_when="s3 > -10", settling_seconds=5)


class Plant(RuleBasedStateMachine):
    """Each rule changes something, and then some readings arrive, ten at a time."""

    def __init__(self):
        super().__init__()
        self.asset = copy.copy(commissioned())
        self.asset.window, self.asset._episodes = list(self.asset.window), {}
        self.now, self.offset, self.seed = self.asset.time, 0, 0
        self.faulty, self.fits_fail, self.broken = False, False, {}

    def readings(self, count):
        self.seed += 1
        values = shifted(noise(count, seed=self.seed), FAULTY, 30 * self.faulty)
        for sensor, value in self.broken.items():
            values[:, sensor] = value
        times = self.now + self.offset + SECOND * np.arange(1, count + 1)
        self.now += count * SECOND
        return self.asset.stamp(values, times)

    def arrive(self, readings):
        asset = self.asset
        _, asset.state, rows = step(asset.model, asset.state, readings, asset.settings, self.now)
        asset.window += [] if rows is None else [rows]
        if not self.fits_fail:
            with suppress(BadInput):
                asset.refit_if_due()

    def run(self, count):
        for _ in range(count // 10):
            self.arrive(self.readings(10))
        if self.faulty:
            self.check()

    def check(self):
        asset = self.asset
        overview = SimpleNamespace(
            state=asset.state, summary=asset.summary, last_seen=self.now,
            configuration=SimpleNamespace(effective=asset.settings),
            fitting=SimpleNamespace(error=None),
        )  # fmt: skip
        condition = condition_of(overview, self.now)
        assert concern_of(overview, condition, self.now) != "normal"
        answered = any(each.acknowledged for each in asset.state.current.open_episodes)
        unseen = f"s{FAULTY}" in (*condition.missing_sensors, *condition.stuck_sensors)
        assert condition.paging or condition.muted or answered or condition.unwatched or unseen

    @rule(count=counts)
    def fault(self, count):
        self.faulty = True
        self.run(count)

    @rule(count=counts)
    def repair(self, count):
        self.faulty, self.broken = False, {}
        self.run(count)

    @rule(seconds=st.sampled_from([0, -45, -300, -5 * HOUR, 2 * HOUR, 9000 * HOUR]), count=counts)
    def set_the_clock(self, seconds, count):
        self.offset = seconds * SECOND
        self.run(count)

    @rule(seconds=st.sampled_from([2 * HOUR, 9000 * HOUR]), strays=st.integers(1, 40), count=counts)
    def stray_times(self, seconds, strays, count):
        readings = self.readings(strays)
        readings.times[:] += seconds * SECOND
        self.arrive(readings)
        self.run(count)

    @rule(seconds=st.sampled_from([45, HOUR]), count=counts)
    def gap(self, seconds, count):
        self.now += seconds * SECOND
        self.run(count)

    @rule(buffered=st.sampled_from([45, 900]), count=counts)
    def backlog(self, buffered, count):
        held = self.readings(buffered)
        self.arrive(self.readings(5))
        self.arrive(held)
        self.run(count)

    @rule(sensor=sensors, value=st.sampled_from([np.nan, 0.25]), count=counts)
    def dead_or_stuck_sensor(self, sensor, value, count):
        self.broken[sensor] = value
        self.run(count)

    @rule(count=counts)
    def dead_tachometer(self, count):
        self.broken[SPEED] = -50
        self.run(count + 70)

    @rule(count=counts)
    def stop(self, count):
        readings = self.readings(50)
        readings.values[:] = -50
        self.arrive(readings)
        self.run(count + 70)

    @rule(fail=st.booleans(), count=counts)
    def fits(self, fail, count):
        self.fits_fail = fail
        self.run(count)

    @rule(
        name=st.sampled_from(["acknowledge", "confirm", "mute", "freeze", "resume"]), count=counts
    )
    def act(self, name, count):
        number = max(self.asset.state.current.episodes_total, 1)
        details = {"mute": {"seconds": 100}, "freeze": {}, "resume": {}}
        action = getattr(actions, name.title())
        with suppress(NotFound):
            self.asset.apply(
                action(action=name, **details.get(name, {"episode": number})), self.now
            )
        self.run(count)


TestAGrossFaultIsNeverNormal = Plant.TestCase
TestAGrossFaultIsNeverNormal.settings = settings(max_examples=25, stateful_step_count=12)
