import numpy as np
import pytest

from tailchain.errors import BadInput
from tailchain.monitor import actions
from tests.monitor.machines import shifted
from tests.monitor.test_months import DAY, commissioned, plant


def wearing(days, seed, start, end):
    return shifted(plant(days, seed), 3, np.linspace(start, end, days * DAY))


# With a budget this small, slow wear gives no episode, and so only the baseline tells.
@pytest.mark.parametrize(("start", "budget"), [(0, 0.001), (6, 1)])
def test_accepted_drift_ends_and_is_measured_from_there_until_undone(start, budget):
    asset = commissioned(false_alarms_per_month=budget)
    asset.send(plant(3, 9))
    with pytest.raises(BadInput, match="no drift to accept"):
        asset.apply(actions.AcceptDrift())
    asset.send(wearing(10 if start else 100, 1, start, 6))
    assert asset.send(wearing(10, 2, 6, 6))["drift"].all()
    asset.apply(actions.AcceptDrift())
    accepted = asset.state.archive.log[-1]
    assert accepted.summary == "Accepted the drift in s3 as normal"
    with pytest.raises(BadInput, match="already accepted"):
        asset.apply(actions.AcceptDrift())
    rows = asset.send(wearing(25, 3, 6, 6))
    assert not (rows["drift"] | rows["alarm"]).any()
    assert asset.summary.overhaul_changes[0].sensor == "s3"

    asset.apply(actions.Undo(entry=accepted.id))
    assert asset.send(wearing(10, 4, 6, 6))["drift"][-1]
    asset.apply(actions.AcceptDrift())
    assert not asset.send(wearing(5, 5, 6, 6))["drift"].any()
    last = asset.send(wearing(30, 6, 6, 14))[-1]
    assert last["drift"] or last["alarm"]
