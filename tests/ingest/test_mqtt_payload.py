import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from tailchain.ingest.assembly.mapping import Mapping, MqttSettings
from tailchain.ingest.formats.mqtt_payload import Message, decode_messages
from tests.ingest.samples import assert_sound, flat

NOW = 1_800_000_000_000_000
T = 1_700_000_000_000_000
TOPICS = (*MqttSettings().topics, "plant/{asset}/+/{asset}/#", "telegraf/#")
METRIC = {"name": "m", "tags": {"asset": "p"}, "fields": {"a": 2}, "timestamp": 1_700_000_000}


def decode(topic, payload, retained=False):
    data = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
    return decode_messages([Message(topic, data, retained, NOW)], TOPICS, Mapping())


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


def test_a_retained_message_counts_only_if_it_has_a_time():
    assert flat(decode("tailchain/p/a", 2, retained=True)) == []
    assert flat(decode("telegraf", METRIC, retained=True)) == [("p", "a", T, 2)]


@pytest.mark.parametrize("topic", ["a/#/b", "pump-{asset}", "a/{machine}", ""])
def test_a_malformed_topic_is_refused(topic):
    with pytest.raises(ValidationError, match="each level"):
        MqttSettings(topics=topic)


KEYS = st.sampled_from(["value", "values", "fields", "tags", "name", "metrics", "ts", "asset", ""])
LEAVES = st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=4)
JSON = st.recursive(
    LEAVES | st.just(10**400),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS | st.text(max_size=2), inner),
    max_leaves=10,
)


@settings(max_examples=500)
@given(st.sampled_from(["tailchain/p", "tailchain/p/a", "tailchain//", "x"]), JSON | st.binary())
def test_any_payload_decodes_soundly(topic, payload):
    assert_sound(decode(topic, payload))
