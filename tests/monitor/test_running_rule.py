import numpy as np
import pytest

from tailchain.monitor.readings import Readings
from tailchain.monitor.running_rule import RUNNING, STOPPED, UNKNOWN, parse_rule

VALUES = np.array([[0, 0], [0, 9], [9, 0], [9, 9], [np.nan, 0], [np.nan, 9]])
VERDICTS = {"-": STOPPED, "?": UNKNOWN, "+": RUNNING}


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("a>5", "--++??"),
        ("a > 5 and oil or gas >= 9", "---+-?"),
        ("a > 5 OR oil or gas != 0", "-+++?+"),
        ("oil or gas == 0 or a < .5e1 and a > 5", "+-+-+?"),
        ("absent < 1 or a <= 0", "++????"),
    ],
)
def test_a_rule_is_unknown_only_where_it_turns_on_a_missing_value(rule, expected):
    readings = Readings(("a", "oil or gas"), np.arange(len(VALUES)), VALUES)
    assert parse_rule(rule).judge(readings).tolist() == [VERDICTS[each] for each in expected]


@pytest.mark.parametrize("rule", ["", "fast", "a > 1 and", "a > 1 or b", "a > 1.2.3"])
def test_what_is_no_rule_is_refused(rule):
    with pytest.raises(ValueError, match="a comparison and a number"):
        parse_rule(rule)
