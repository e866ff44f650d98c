"""Which machine differs from its siblings, and when they move together."""

import numpy as np
import pytest

from tailchain.monitor.settings import AssetSettings
from tailchain.monitor.trends.common import Member, common_causes
from tailchain.monitor.trends.siblings import Profile, compare_siblings
from tests.trends.fans import CONTEXT, SENSORS, fan, watched


def profile(seed, context=CONTEXT, **changes):
    hours = fan(0, 7, seed=seed, load=0.5 + 0.05 * (seed % 4), **changes).values
    return Profile.of(SENSORS, AssetSettings(context=context), hours)


@pytest.mark.parametrize("context", [CONTEXT, ()])
@pytest.mark.parametrize("size", [3, 4, 60])
def test_the_odd_one_comes_first_whatever_its_load(size, context):
    group = {f"fan-{seed}": profile(seed, context) for seed in range(size)}
    assert max(each.size for each in compare_siblings(group)) < 1
    first, *others = compare_siblings(group | {"fan-1": profile(1, context, vibration=0.8)})
    assert (first.asset, first.sensor) == ("fan-1", "vibration")
    assert first.deviation == pytest.approx(0.8, abs=0.06)
    assert max(each.size for each in others) < 1 < first.size


def test_sensors_are_matched_by_name_and_strangers_are_left_out():
    own = profile(2, vibration=0.8)
    group = {
        "a": profile(0),
        "b": profile(1),
        "c": Profile(SENSORS[::-1], CONTEXT, {}, own.values[:, ::-1]),
        "pump": Profile(("flow",), (), {}, np.ones((50, 1))),
        "new": Profile(),
    }
    found = compare_siblings(group)
    assert (found[0].asset, found[0].sensor, len(found)) == ("c", "vibration", 3)
    assert compare_siblings({name: group[name] for name in ("a", "pump")}) == []


def member(seed, shift=0, since=22):
    live = fan(20, 30, seed=seed, bearing=lambda days: shift * (days >= since))
    replay = watched(fan(0, 20, seed=seed), live)
    return Member.of(f"fan-{seed}", replay.episodes, replay.trends())


def test_a_shift_in_most_is_common_and_one_in_half_is_not():
    healthy, hot = ([member(seed, shift) for seed in range(4)] for shift in (0, 5))
    (cause,) = common_causes([*hot[:3], healthy[3]])
    assert (cause.sensor, cause.direction, cause.out_of) == ("bearing", "up", 4)
    assert cause.assets == tuple(cause.episodes) == ("fan-0", "fan-1", "fan-2")
    assert not common_causes([*hot[:2], *healthy[2:]])
    assert not common_causes([*hot[:2], member(2, -5), member(3, -5)])
    assert not common_causes(hot[:1])


def test_alarms_that_began_days_apart_each_page_for_themselves():
    (cause,) = common_causes([member(seed, 5, since=21 + 2 * seed) for seed in range(3)])
    assert (len(cause.assets), cause.episodes) == (3, {})
