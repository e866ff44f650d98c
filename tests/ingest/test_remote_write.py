import struct
from contextlib import suppress
from itertools import product

import cramjam
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tailchain.errors import BadInput, TooLarge
from tailchain.ingest.assembly.mapping import Mapping
from tailchain.ingest.formats.remote_write import VERSION_2, decode_remote_write
from tests.ingest.samples import assert_sound, flat, version_2, write_request

STALE = struct.unpack(">d", bytes.fromhex("7ff0000000000002"))[0]


def series(metric, value=1.0, **labels):
    labels = {"__name__": metric, **labels}
    pairs = [{"name": name.encode(), "value": text.encode()} for name, text in labels.items()]
    return {"labels": pairs, "samples": [{"value": value, "timestamp": 5}]}


def encode(*timeseries):
    return write_request()(timeseries=timeseries).SerializeToString()


def decode(message, **mapping):
    return decode_remote_write(bytes(cramjam.snappy.compress_raw(message)), Mapping(**mapping))


def test_labels_name_the_asset_and_keep_sensors_apart():
    message = encode(
        series("heat", asset="p", bearing="2", job="j", instance="i"),
        series("heat", STALE, asset="p", sensor="oil"),
        series("load", instance="host:9100"),
    )
    assert flat(decode(message)) == [
        ("host:9100", "load", 5000, 1),
        ("p", "heat{bearing=2}", 5000, 1),
        ("p", "oil.heat", 5000, None),
    ]
    assert flat(decode(encode(series("heat", unit="u")), asset="unit")) == [("u", "heat", 5000, 1)]


def test_histograms_and_the_monitoring_itself_are_not_sensors():
    metrics = ["up", "scrape_duration_seconds", "tailchain_p_value", "starts_total", "process_heat"]
    metrics.append("lag_sum")
    decoded = decode(encode(*(series(metric, asset="p") for metric in metrics)))
    assert flat(decoded) == [("p", "process_heat", 5000, 1), ("p", "starts_total", 5000, 1)]
    assert decoded.reasons == {
        "p": ["'lag_sum' is a counter that [mapping] counters refuses; send a rate or a mean"]
    }


@pytest.mark.kernel
def test_series_of_one_scrape_share_a_table_and_no_sample_is_lost():
    random, every, expected = np.random.default_rng(0), [], []
    for second in (-5, 1_700_000_000, 1_700_000_001):
        for asset, metric, job in product("pq", ("heat", "load", "up", "late"), "ab"):
            if job == "a" or (asset, metric) == ("q", "load"):  # which gives its sensor twice
                every.append(series(metric, value := random.normal(), asset=asset, job=job))
                every[-1]["samples"][0]["timestamp"] = time = 1000 * second + (metric == "late")
                expected += [(asset, metric, 1000 * time, value)] * (metric != "up")
    decoded = decode(encode(*every))
    assert (flat(decoded), decoded.rejected) == (sorted(expected), {})
    assert [each.readings.sensors for each in decoded.by_asset["p"]] == [
        ("heat", "load"),
        ("late",),
    ]


def test_a_body_is_measured_before_it_is_unpacked():
    with pytest.raises(TooLarge):
        decode_remote_write(b"\xff\xff\xff\xff\x0f", Mapping())
    with pytest.raises(TooLarge):
        decode(b"\x0a\x00" * 100_001)
    with pytest.raises(BadInput, match="snappy"):
        decode_remote_write(b"\x05plain text", Mapping())


def test_zstd_is_unpacked_only_as_far_as_the_limit():
    def unpacked(message, cut=None):
        body = bytes(cramjam.zstd.compress(message))[:cut]
        return decode_remote_write(body, Mapping(), encoding="zstd")

    message = encode(series("heat", asset="p"))
    assert flat(unpacked(message)) == [("p", "heat", 5000, 1)]
    with pytest.raises(TooLarge):
        unpacked(bytes(9 << 20))
    with pytest.raises(BadInput, match="zstd"):
        unpacked(message, -5)


def test_version_2_takes_its_labels_from_the_symbols():
    symbols = ["", "__name__", "heat", "asset", "p"]
    body = version_2(symbols, ([1, 2, 3, 4], 2.5, 5))
    assert flat(decode_remote_write(body, Mapping(), VERSION_2)) == [("p", "heat", 5000, 2.5)]
    for references in ([1, 2, 3], [1, 9]):
        with pytest.raises(BadInput, match="symbols"):
            decode_remote_write(version_2(symbols, (references, 2.5, 5)), Mapping(), VERSION_2)


@settings(max_examples=500)
@given(
    st.dictionaries(st.integers(0, 200), st.integers(0, 255), max_size=4),
    st.floats(),
    st.booleans(),
)
def test_damaged_bodies_decode_soundly_or_are_refused(damage, value, packed):
    message = encode(series("heat", value, asset="p"), series("load", instance="i"))
    data = bytearray(bytes(cramjam.snappy.compress_raw(message)) if packed else message)
    for position, byte in damage.items():
        data[position % len(data)] = byte
    with suppress(BadInput):
        assert_sound(decode_remote_write(bytes(data), Mapping()) if packed else decode(bytes(data)))
