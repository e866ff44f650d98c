import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from line_protocol_parser import LineFormatError, parse_line

from tailchain.errors import BadInput, TooLarge
from tailchain.ingest.assembly.mapping import Mapping
from tailchain.ingest.assembly.pieces import measurement_names
from tailchain.ingest.formats.line_protocol import decode_lines
from tests.ingest.samples import assert_sound, flat

NOW = 1_800_000_000_000_000
T = 1_700_000_000_000_000


def decode(*lines, precision="s", **mapping):
    return decode_lines("\n".join(lines).encode(), precision, Mapping(**mapping), NOW)


@pytest.mark.parametrize(
    ("line", "mapping", "asset", "sensor"),
    [
        ("pump flow=1", {}, "pump", "flow"),
        (r"m,asset=pump\ 7,id=ns\=2 a\,b=1i", {}, "pump 7", "a,b"),
        ('flow,asset=p value=1u,Quality="OK"', {}, "p", "flow"),
        ("m,asset=p,sensor=flow value=t", {}, "p", "flow"),
        ("m,asset=p,sensor=motor rms=1", {}, "p", "motor.rms"),
        (
            "cpu,site=a,host=h idle=1",
            {"asset": ["site", "host"], "sensor": "_measurement"},
            "a/h",
            "cpu.idle",
        ),
    ],
)
def test_names(line, mapping, asset, sensor):
    assert flat(decode(f"{line} 1700000000", **mapping)) == [(asset, sensor, T, 1)]


def test_times_are_exact_or_else_the_receivers():
    decoded = decode("m a=1 1700000000000001999\r", "# note", "", "m a=2", precision="ns")
    assert flat(decoded) == [("m", "a", T + 1, 1), ("m", "a", NOW + 4, 2)]
    assert decoded.rejected == {}


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("m a=", "line 2: Failed to parse"),
        ("m b=nan", "line 2: Failed to parse"),
        ('m b="text"', "no field is a number"),
        ("m a=1 1700000000000000000", "check its precision"),
        ("m,asset=.. a=1", "asset name"),
        ("m" + ",tag=1" * 300 + " a=1", "256 tags"),
        ("m b=" + "1" * 300_000, "longer than"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_line_loses_no_other(line, reason):
    decoded = decode("m a=1 1700000000", line, "m a=2 1700000001")
    assert [value for *_, value in flat(decoded)] == [1, 2]
    assert sum(decoded.rejected.values()) == 1
    assert reason in next(iter(decoded.reasons.values()))[0]


def test_huge_values_and_status_words_are_missing():
    decoded = decode("m a=1e308,b=2 1700000000", 'm a=1,b="Bad Input" 1700000001')
    assert [value for *_, value in flat(decoded)] == [None, 1, 2, None]


GOOD = "The operation succeeded. StatusGood (0x0)"
BAD = (
    "Communication with the data source is defined, but lost. StatusBadNoCommunication (0x80310000)"
)


@pytest.mark.parametrize(
    ("line", "mapping", "value"),
    [
        (f'm a=1,Quality="{GOOD}"', {}, 1),
        ('m a=1,Quality="OK (0x0)"', {}, 1),
        (f'm a=1,Quality="{BAD}"', {}, None),
        ('m a=1,Quality="0x40930400"', {}, None),
        (f'm a=1,Quality="{BAD}"', {"quality": "none"}, 1),
        ('m a=1,quality="premium"', {}, 1),
        ("m,quality=uncertain a=1", {}, None),
        ("a,asset=m value=1,quality=192", {}, 1),
        ("a,asset=m value=1,quality=24", {}, None),
        ("m a=1,quality=0", {"quality": "opc-ua"}, 1),
        ("m a=1,quality=0", {"quality": "opc-da"}, None),
    ],
)
def test_a_value_of_bad_quality_is_missing(line, mapping, value):
    decoded = decode(*(f"{line} {1_700_000_000 + i}" for i in range(10)), **mapping)
    assert flat(decoded) == [("m", "a", T + i * 10**6, value) for i in range(10)]
    assert decoded.rejected == {}


def test_a_number_called_quality_among_sensors_is_one_of_them():
    assert [sensor for _, sensor, *_ in flat(decode("m a=1,quality=97"))] == ["a", "quality"]


def test_a_string_may_hold_newlines_and_what_looks_like_a_line():
    lines = ['m a=1,note="one \\" \nm a=9 1700000009\n\\\\",b=2 1700000000', 'm a=7,note="open']
    decoded = decode(*lines, 'm a=3,note="shut" 1700000001')
    assert [value for *_, value in flat(decoded)] == [1, 3, 2]
    assert [reason[:6] for reason in decoded.reasons["m"]] == ["line 4"]


def test_seconds_sent_as_nanoseconds_are_refused():
    decoded = decode("m a=1 1700000000", precision="ns")
    assert flat(decoded) == []
    assert "precision=s" in decoded.reasons["m"][0]


def test_two_series_are_never_mixed_into_one_sensor():
    lines = ["cpu,host=a idle=1 1700000000", "cpu,host=b idle=2 1700000000"]
    assert flat(decode(*lines)) == []
    assert "[mapping]" in decode(*lines).reasons["cpu"][0]
    assert len(flat(decode(*lines, asset="host"))) == 2


def test_limits():
    with pytest.raises(TooLarge):
        decode("m a=1\n" * 100_001)
    with pytest.raises(BadInput, match="precision"):
        decode("m a=1", precision="days")


TOKENS = [b"m", b"a=1", b",", b" ", b"=", b"\\", b'"', b"\n", b"asset", b"value", b"1e308", b"i"]
TOKENS += [b"-1", b"1700000000", b"9" * 19, b"\xff", b"\0", b"#", b"m,asset=p a=1", b"\xc3\xa9"]
TOKENS += [b',s="', b",quality=0", b"Quality"]


@settings(max_examples=500)
@given(st.lists(st.sampled_from(TOKENS) | st.binary(max_size=3)), st.sampled_from(["ns", "s", "h"]))
def test_any_bytes_decode_soundly(tokens, precision):
    assert_sound(decode_lines(b"".join(tokens), precision, Mapping(), NOW))


def by_the_reference_parser(line):
    try:
        point = parse_line(line)
    except LineFormatError, ValueError:
        return []
    if point is None or not 0 < (point["time"] or 1) < 7e9:
        return []
    numbers = {name: v for name, v in point["fields"].items() if not isinstance(v, str)}
    asset, sensors = measurement_names(point["measurement"], point["tags"], [*numbers], Mapping())
    time = NOW + 1 if point["time"] is None else point["time"] * 10**6
    return sorted(
        (asset, s, time, float(v)) for s, v in zip(sensors, numbers.values(), strict=True)
    )


EDITS = [
    b"",
    *(bytes([byte]) for byte in b'0-+.eiutF, ="'),
    b"\\ ",
    b"\\,",
    b"1e5",
    b"true",
    b"x=1",
]


@settings(max_examples=1000)
@given(
    st.lists(st.tuples(st.integers(0, 70), st.integers(0, 2), st.sampled_from(EDITS)), max_size=2)
)
def test_a_line_is_read_as_another_parser_reads_it(edits):
    line = b'm,asset=p,id=7 a=12.5,b=-1e3,c=4i,s="x y",d=t,g=0.25 1700000000'
    for position, cut, token in edits:
        line = line[:position] + token + line[position + cut :]
    decoded = decode_lines(line, "s", Mapping(), NOW)
    if not re.search(
        "beyond|years|sensor name|asset name", str(decoded.reasons)
    ):  # past the grammar
        assert flat(decoded) == by_the_reference_parser(line)


def test_text_in_another_encoding_costs_only_a_line_that_is_named_in_it():
    body = b'm a=1,unit="\xb0C" 1700000000\nm,site=K\xf6ln a=2 1700000001'
    decoded = decode_lines(body, "s", Mapping(), NOW)
    assert flat(decoded) == [("m", "a", T, 1)]
    assert decoded.reasons == {None: ["line 2: A name is not UTF-8."]}


@pytest.mark.kernel
def test_numbers_are_read_to_the_last_bit():
    random = np.random.default_rng(0)
    numbers = random.normal(size=3000) * 10.0 ** random.integers(-8, 17, 3000)
    cells = [f"{x:.{places}f}" for x, places in zip(numbers, np.arange(3000) % 19, strict=True)]
    for odd in ([], ["007", "-.5e1", "00000000000000001.5"]):
        [pieces] = decode(*(f"m x={cell} 1700000000" for cell in cells + odd)).by_asset["m"]
        assert pieces.readings.values.tobytes() == np.array([*map(float, cells + odd)]).tobytes()


def test_the_lines_of_many_assets_are_sorted_out():
    lines = [f"m,asset={n % 7} a={n},b={-n}i {1_700_000_000 + n}" for n in range(1, 70)]
    decoded = decode(*lines)
    assert {len(pieces) for pieces in decoded.by_asset.values()} == {1}
    assert flat(decoded) == sorted(value for line in lines for value in flat(decode(line)))
