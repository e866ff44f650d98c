import json
from unittest import mock

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tailchain.errors import BadInput
from tailchain.ingest.formats import rest_json
from tailchain.ingest.formats.uniform import read_uniform

FLOATS = msgspec.json.Decoder(list[float]).decode
ROWS = [
    {"a": 1.5 * row, "b:": -(10.0**-row), "c d": None if row % 2 else True} for row in range(12)
]
BODIES = [
    json.dumps([{"timestamp": 1_700_000_000 + at, "values": row} for at, row in enumerate(ROWS)]),
    json.dumps([{"values": row, "timestamp": "2027-01-02T08:00:00Z"} for row in ROWS], indent=1),
]
TOKENS = [b"", *(bytes([byte]) for byte in b'01-.e,:"{}[] \\\n\x0c\xff'), b"null", b"NaN", b"1e99"]
TOKENS += [b'"id":1,', b'"a":2,', b"9" * 20]


def outcome(body):
    try:
        batch = rest_json.decode_batch(body, 7, 100)
    except BadInput as error:
        return str(error)
    arrays = batch.readings.times, batch.readings.values, batch.identities
    return batch.readings.sensors, batch.errors, batch.single, [each.tobytes() for each in arrays]


@pytest.mark.parametrize("body", BODIES)
def test_usual_json_takes_the_fast_way(body):
    assert len(rest_json._decode_uniform(body.encode())) == len(ROWS)


@settings(max_examples=1500)
@given(
    st.sampled_from(BODIES),
    st.integers(-120, 250),
    st.integers(0, 3),
    st.sampled_from(TOKENS),
    st.booleans(),
)
def test_the_fast_way_agrees_with_the_json_parser(body, position, cut, token, everywhere):
    body = body.encode()
    position %= len(body)
    if everywhere:
        body = body.replace(body[position : position + cut + 1], token)
    else:
        body = body[:position] + token + body[position + cut :]
    fast = outcome(body)
    with mock.patch.object(rest_json, "_decode_uniform", return_value=None):
        assert fast == outcome(body)


@pytest.mark.kernel
def test_numbers_are_read_to_the_last_bit():
    random = np.random.default_rng(0)
    numbers = random.normal(size=20_000) * 10.0 ** random.integers(-8, 17, 20_000)
    cells = [f"{x:.{places}f}" for x, places in zip(numbers, np.arange(20_000) % 19, strict=True)]
    cells = [cell for cell in cells if cell != "-0"]
    body = "".join(f"x={cell} 1\n" for cell in cells).encode()
    _, values = read_uniform(body, [b"x=", b" ", b"\n"], 1, FLOATS, FLOATS)
    assert values.tobytes() == np.array([float(cell) for cell in cells]).tobytes()
