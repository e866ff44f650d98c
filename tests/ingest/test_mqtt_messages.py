import json
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from paho.mqtt.client import topic_matches_sub
from pydantic import ValidationError

from tailchain.ingest.assembly.mapping import Mapping
from tailchain.ingest.formats.mqtt.message import Message
from tailchain.ingest.formats.mqtt.payload import DecodedMessages, decode_messages
from tailchain.ingest.formats.mqtt.topics import names_in, subscriptions
from tailchain.settings.mqtt import MqttSettings
from tests.ingest.samples import assert_sound, flat

NOW = 1_800_000_000_000_000
T = 1_700_000_000_000_000
TOPICS = (*MqttSettings().topics, "plant/{asset}/+/{asset}/#", "telegraf/#")
METRIC = {"name": "m", "tags": {"asset": "p"}, "fields": {"a": 2}, "timestamp": 1_700_000_000}


def decode(topic, payload, retained=False, away_since=None, **mapping):
    data = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
    message, decoded = Message(topic, data, NOW, retained), DecodedMessages()
    decode_messages([message], TOPICS, Mapping(**mapping), away_since, decoded)
    return decoded


@pytest.mark.parametrize(
    ("topic", "payload", "expected"),
    [
        ("tailchain/p/a", b" +2.\n", ("p", "a", NOW, 2)),
        ("tailchain/p/a", b"OFF", ("p", "a", NOW, 0)),
        ("tailchain/p/a", {"value": 2, "ts": T // 1000, "quality": 192}, ("p", "a", T, 2)),
        ("tailchain/p/a", {"value": 0, "quality": "Bad"}, ("p", "a", NOW, None)),
        (
            "tailchain/p",
            {"timestamp": "2023-11-14T22:13:20Z", "values": {"a": 2}},
            ("p", "a", T, 2),
        ),
        ("tailchain/p", [{"Time": "1700000000", "id": 7, "a": "2", "b": "x"}], ("p", "a", T, 2)),
        ("tailchain/p", {"motor": {"heat": {"value": True}}}, ("p", "motor.heat", NOW, 1)),
        ("plant/north/line/p/x/y", {"a": None}, ("north/p", "a", NOW, None)),
        ("telegraf/host/m", METRIC, ("p", "a", T, 2)),
        ("telegraf", {"metrics": [METRIC]}, ("p", "a", T, 2)),
        ("telegraf/x", {"asset": 7, "sensor": "a", "value": 2}, ("7", "a", NOW, 2)),
    ],
)
def test_shapes(topic, payload, expected):
    assert flat(decode(topic, payload)) == [expected]


@pytest.mark.parametrize(
    ("topic", "payload", "reason"),
    [
        ("tailchain/p/a", b"Bad Input", "neither a number"),
        ("tailchain/p", b'{"a": 1', "not valid JSON"),
        ("tailchain/p", b"[" * 100_000, "not valid JSON"),
        ("tailchain/p", b"1" * (2**20 + 1), "larger than"),
        ("tailchain/p", [1, 2], "must hold objects"),
        ("tailchain/p", {"a": 1, "time": "noon"}, "timestamp"),
        ("telegraf/x", {"a": 1}, "names an asset"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_message_is_rejected_with_its_topic(topic, payload, reason):
    decoded = decode(topic, payload)
    assert flat(decoded) == []
    [[text]] = decoded.reasons.values()
    assert text.startswith(topic)
    assert reason in text


@pytest.mark.parametrize(
    ("payload", "mapping", "expected"),
    [
        ({"values": {"a": 2, "b": 3}, "quality": "Bad"}, {}, {"a": None, "b": None}),
        ({"values": {"a": 2, "b": 3}, "quality": {"b": 24}}, {}, {"a": 2, "b": None}),
        ({"values": {"a": 2}, "quality": 0}, {"quality": "opc-ua"}, {"a": 2}),
        ({"a": 2, "Quality": "Uncertain_LastUsable"}, {}, {"a": None}),
        (
            {"a": {"value": 2, "quality": False}, "b": {"value": 3, "quality": 192}},
            {},
            {"a": None, "b": 3},
        ),
        ({"a": 2, "quality": 97}, {}, {"a": 2, "quality": 97}),
        ({"a": 2, "quality": 97}, {"quality": "opc-da"}, {"a": None}),
        (METRIC | {"fields": {"a": 2, "Quality": "StatusBad (0x80000000)"}}, {}, {"a": None}),
        (METRIC | {"tags": {"quality": "bad"}}, {}, {"a": None}),
    ],
)
def test_a_value_of_bad_quality_is_missing(payload, mapping, expected):
    decoded = decode("tailchain/p", payload, **mapping)
    assert {sensor: value for _, sensor, _, value in flat(decoded)} == expected
    assert decoded.rejected == {}


def test_sensors_with_the_same_times_share_a_table_and_a_bad_name_spoils_no_other():
    sent = [("a", 1), ("b", 1), ("c", 1), ("\t", 1), ("b", 2), ("a", 2), ("\t", 2)]
    messages = [
        Message(f"tailchain/p/{name}", b'{"ts": %d, "value": %d}' % (T + n, ord(name) + n), NOW)
        for name, n in sent
    ]
    decode_messages(messages, TOPICS, Mapping(), None, decoded := DecodedMessages())
    assert [each.readings.sensors for each in decoded.by_asset["p"]] == [("a", "b"), ("c",)]
    assert flat(decoded) == sorted(("p", s, T + n, ord(s) + n) for s, n in sent if s != "\t")
    assert decoded.rejected == {"p": 2}


def test_quality_zero_is_bad_and_the_doubt_is_reported():
    decoded = decode("tailchain/p/a", {"value": 2, "quality": 0})
    assert flat(decoded) == [("p", "a", NOW, None)]
    assert "opc-ua" in decoded.reasons["p"][0]


def test_a_retained_message_counts_only_if_its_time_shows_that_it_was_missed():
    assert flat(decode("tailchain/p/a", 2, retained=True)) == []
    for away_since, count in ((None, 1), (T - 1, 1), (T, 0)):
        assert len(flat(decode("telegraf", METRIC, True, away_since))) == count
    assert decode("tailchain/p/a", b"junk", True, T).rejected == {}


@pytest.mark.parametrize(
    ("topics", "reason"),
    [
        *((topic, "each level") for topic in ["a/#/b", "pump-{asset}", "a/{machine}", ""]),
        ("spBv1.0/plant/DDATA/+/{asset}", "spBv1.0/GROUP/#"),
        ("$share/g/spBv1.0/#", "spBv1.0/GROUP/#"),
        (["$share/g/a/{asset}", "a/#"], "share both or neither"),
    ],
)
def test_a_topic_that_cannot_work_is_refused(topics, reason):
    with pytest.raises(ValidationError, match=reason):
        MqttSettings(topics=topics)


LEVELS = st.lists(st.sampled_from(["a", "b", "+"]), min_size=1, max_size=3)
FILTERS = st.builds(lambda levels, end: "/".join(levels) + end, LEVELS, st.sampled_from(["", "/#"]))


@settings(max_examples=200)
@given(st.lists(FILTERS, min_size=1, max_size=4))
def test_each_wanted_topic_fits_exactly_one_subscription(patterns):
    filters = subscriptions(patterns)
    for topic in (
        "/".join(each) for depth in (1, 2, 3, 4) for each in product("abc", repeat=depth)
    ):
        wanted = any(topic_matches_sub(pattern, topic) for pattern in patterns)
        assert (names_in(topic, tuple(patterns)) is not None) == wanted
        assert wanted <= sum(topic_matches_sub(each, topic) for each in filters) <= 1


KEYS = st.sampled_from(["value", "values", "fields", "tags", "name", "metrics", "ts", "asset", ""])
KEYS |= st.just("quality")
LEAVES = st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=4)
JSON = st.recursive(
    LEAVES | st.just(10**400),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS | st.text(max_size=2), inner),
    max_leaves=10,
)


@settings(max_examples=500)
@given(
    st.sampled_from(["tailchain/p", "tailchain/p/a", "tailchain//", "telegraf"]), JSON | st.binary()
)
def test_any_payload_decodes_soundly(topic, payload):
    assert_sound(decode(topic, payload))
