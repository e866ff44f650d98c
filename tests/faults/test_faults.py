"""The short fault run. `python -m benchmarks.faults` is the long one."""

import pytest

from tests.faults.harness import run_faults

FAULTS = (
    *("kill_worker", "lose_replies", "kill_redis", "fill_redis", "pause_worker", "kill_api"),
    *("lose_replies", "kill_redis", "kill_api", "fill_redis", "lose_replies", "kill_redis"),
)


@pytest.mark.timeout(600)
def test_nothing_acknowledged_is_lost_or_doubled(tmp_path):
    figures, wrong = run_faults(tmp_path, FAULTS, seed=1)
    assert wrong == dict.fromkeys(wrong, 0)
    assert figures["resent readings that were already stored"] > 0
