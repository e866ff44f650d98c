import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tailchain.errors import BadInput, TooLarge
from tailchain.ingest.formats.rest_json import decode_batch
from tailchain.monitor.readings import MAX_MAGNITUDE

NOW = 123
GOOD = {"values": {"a": 1}}


def decode(content, most_rows=100):
    body = content if isinstance(content, bytes) else json.dumps(content).encode()
    return decode_batch(body, NOW, most_rows)


@pytest.mark.parametrize(
    "stamp",
    [
        *("2027-01-02T08:00:00.5Z", "2027-01-02 08:00:00.500", "2027-01-02T03:00:00.5-05:00"),
        *(1798876800.5, 1798876800500, 1798876800500000, 1798876800500000000),
    ],
)
def test_spellings_of_one_time(stamp):
    assert decode(GOOD | {"timestamp": stamp}).readings.times.tolist() == [1798876800500000]


def test_rows_may_name_different_sensors():
    readings = decode([{"values": {"a": 1, "b": None}}, {"values": {"c": True, "a": 2}}]).readings
    assert readings.sensors == ("a", "b", "c")
    np.testing.assert_array_equal(readings.values, [[1, np.nan, np.nan], [2, np.nan, 1]])
    assert readings.times.tolist() == [NOW, NOW]


@pytest.mark.parametrize(
    ("row", "words"),
    [
        *(
            ({"values": {"a": bad}}, "values.a: ")
            for bad in ("1", [1], 1e308, 10**400, np.inf, np.nan)
        ),
        ({"values": {}}, "values: "),
        ({"values": {"a\n": 1}}, "sensor name"),
        ({"values": dict.fromkeys(map(str, range(1025)), 1)}, "1024 sensors"),
        ({"a": 1}, "values: "),
        (7, "values: "),
        *(
            (GOOD | {"timestamp": bad}, "timestamp: ")
            for bad in ("noon", 1e300, np.nan, 10**400, True)
        ),
        (GOOD | {"timestamp": "0001-01-01T00:00:00+10:00"}, "timestamp: "),
        (GOOD | {"time": 5}, "unknown field `time`"),
        (GOOD | {"id": ""}, "id: "),
    ],
)
def test_a_bad_row_is_named_and_the_rest_are_kept(row, words):
    batch = decode([GOOD, row, GOOD])
    assert len(batch.readings) == 2
    assert words in batch.errors[1]


@pytest.mark.parametrize("body", [b"", b'{"values": {"a": 1}', b"[" * 100_000, b'"\xff"'])
def test_a_body_that_is_not_json(body):
    with pytest.raises(BadInput, match="not valid JSON"):
        decode(body)


def test_too_many_rows_or_values():
    with pytest.raises(TooLarge, match="100 readings"):
        decode([GOOD] * 101)
    with pytest.raises(TooLarge, match="values"):
        decode(b"[" + b"{}," * 3_000_000 + b"{}]")
    with pytest.raises(TooLarge, match="absent ones"):
        decode([{"values": {str(row % 1000): 1}} for row in range(2001)], 10_000)


anything = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
)
values = st.dictionaries(st.text(max_size=2), st.floats() | anything, max_size=3)
rows = st.fixed_dictionaries({"values": values}, optional={"timestamp": anything, "id": anything})


@given(st.lists(rows | anything, max_size=4))
def test_every_row_is_either_sound_or_rejected(content):
    batch = decode(content)
    assert len(batch.readings) + len(batch.errors) == len(content)
    assert not (np.abs(batch.readings.values) > MAX_MAGNITUDE).any()
