"""Sparkplug B: stories told to the host alone, and Eclipse Tahu's edge node against the service."""

import json
import subprocess
import time
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tailchain.ingest.assembly.mapping import Mapping
from tailchain.ingest.assembly.pieces import Decoded
from tailchain.ingest.formats.mqtt.message import Message
from tailchain.ingest.formats.mqtt.sparkplug import SparkplugHost
from tailchain.ingest.formats.mqtt.sparkplug_payload import payload_class
from tailchain.monitor.readings import SECOND
from tests.ingest.assembling import EPOCH, Asset
from tests.ingest.brokers import Broker, Subscriber
from tests.ingest.samples import assert_sound, flat, program, recent
from tests.service import eventually

DOUBLE, PUMP = 10, "plant/edge/pump"
BIRTH = [
    {"name": b"a", "alias": 0, "datatype": DOUBLE, "double": 1, "timestamp": 1},
    {"name": b"b", "alias": 1, "datatype": DOUBLE, "double": 2},
]


def stamp(second):
    return EPOCH // 1000 + round(second * 1000)


def session(number):
    return {"name": b"bdSeq", "datatype": 8, "long": number}


class Plant:
    """A host and the pump's assembler. Each step gives the readings that it made."""

    def __init__(self, folders=0):
        self.host, self.pump = SparkplugHost(Mapping(), folders), Asset()
        self.sequence = 0

    def send(self, second, kind, *metrics):
        self.sequence = 0 if kind == "NBIRTH" else self.sequence + (kind != "NDEATH")
        payload = payload_class()(timestamp=stamp(second), seq=self.sequence % 256, metrics=metrics)
        topic = f"spBv1.0/plant/{kind}/edge{'/pump' * kind.startswith('D')}"
        self.decoded = Decoded()
        message = Message(topic, payload.SerializeToString(), stamp(second) * 1000)
        self.host.take(message, self.decoded)
        return self._assemble()

    def tick(self, second):
        self.decoded = Decoded()
        requests = self.host.tick(EPOCH + second * SECOND, self.decoded)
        self.asked = [topic for topic, _ in requests]
        return self._assemble()

    def born(self, second=0, number=7):
        return self.send(second, "NBIRTH", session(number)) + self.send(second, "DBIRTH", *BIRTH)

    def change(self, second, value, **more):
        return self.send(second, "DDATA", {"alias": 0, "double": value, **more})

    def _assemble(self):
        return self.pump.send(*self.decoded.by_asset.get(PUMP, [])) + self.pump.wait(12)


@pytest.fixture
def plant():
    plant = Plant()
    assert plant.born() == [(0, {"a": 1, "b": 2})]
    return plant


def test_a_metric_that_never_changes_stands_for_as_long_as_its_device_lives(plant):
    rows = [row for step in range(1, 600) for row in plant.change(step * 600, step)]
    assert rows == [(step * 600, {"a": step, "b": 2}) for step in range(1, 600)]
    plant.tick(600 * 600)
    assert (plant.asked, plant.decoded.rejected) == ([], {})  # though the sequence wrapped


def test_a_quiet_device_is_repeated_until_it_dies(plant):
    assert plant.tick(59) == []
    assert plant.tick(60) == [(60, {"a": 1, "b": 2})]
    [(time, values)] = plant.change(60.5, 5, timestamp=stamp(59))
    assert (time > 60, values) == (True, {"a": 5, "b": 2})
    plant.send(61, "NDEATH", session(6))  # of an earlier connection
    assert plant.tick(300) == [(300, {"a": 5, "b": 2})]
    assert plant.send(301, "NDEATH", session(7)) + plant.tick(1000) == []
    assert plant.change(1001, 6) == [(1001, {"a": 6})]


def test_a_device_that_reports_slowly_is_not_repeated_in_between(plant):
    plant.change(900, 2)
    assert plant.tick(1799) == []


def test_history_becomes_whole_readings_and_leaves_the_present_alone(plant):
    plant.send(10, "NDEATH", session(7))
    plant.born(1000, 8)
    old = [
        {"alias": i % 2, "double": i, "timestamp": stamp(i), "is_historical": True}
        for i in (20, 31)
    ]
    assert plant.send(1001, "DDATA", *old) == [(20, {"a": 20, "b": 2}), (31, {"a": 20, "b": 31})]
    assert plant.change(1002, 3) == [(1002, {"a": 3, "b": 2})]


def test_a_lost_message_is_counted_and_a_birth_asked_for_but_a_slow_one_is_not(plant):
    for sequence in (2, 1):
        plant.sequence = sequence
        plant.change(1, sequence)
    plant.tick(5)
    assert (plant.asked, plant.decoded.rejected) == ([], {})
    plant.sequence = 6
    plant.change(6, 1)
    plant.tick(9)
    assert (plant.asked, plant.decoded.rejected) == (["spBv1.0/plant/NCMD/edge"], {None: 3})
    plant.tick(50)
    assert plant.asked == []


def test_nothing_is_repeated_after_an_outage_until_the_node_is_heard_again(plant):
    plant.host.reconnected()
    assert plant.tick(100) == []
    assert plant.asked


def test_folders_and_templates_can_name_assets():
    plant, flow = Plant(folders=1), {"name": b"flow", "datatype": DOUBLE, "double": 1}
    definition = {"name": b"Fan", "template": {"is_definition": True, "metrics": [flow]}}
    plant.send(
        0, "NBIRTH", definition, {"name": b"fan", "alias": 5, "template": {"metrics": [flow]}}
    )
    assert flat(plant.decoded) == [("plant/edge/fan", "flow", EPOCH, 1)]
    plant.send(1, "NDATA", {"alias": 5, "template": {"metrics": [{"name": b"flow", "double": 2}]}})
    assert flat(plant.decoded) == [("plant/edge/fan", "flow", EPOCH + SECOND, 2)]


@settings(max_examples=300)
@given(
    st.dictionaries(st.integers(0, 200), st.integers(0, 255), max_size=4),
    st.sampled_from(["NBIRTH/n", "NDATA/n", "NDEATH/n", "DDATA/n/..", "DDATA/n", "STATE"]),
)
def test_damaged_payloads_decode_soundly_or_are_rejected(damage, topic):
    metrics = [*BIRTH, BIRTH[1] | {"is_historical": True}]
    data = bytearray(payload_class()(timestamp=stamp(0), metrics=metrics).SerializeToString())
    for position, byte in damage.items():
        data[position % len(data)] = byte
    host, decoded = SparkplugHost(Mapping(), 0), Decoded()
    host.take(Message(f"spBv1.0/g/{topic}", bytes(data), EPOCH), decoded)
    host.tick(EPOCH + 100 * SECOND, decoded)
    assert_sound(decoded)


def test_an_edge_node_that_was_born_before_the_subscriber(service, tmp_path):
    if subprocess.run(
        [program("node"), "-e", "require('sparkplug-client')"], check=False
    ).returncode:
        pytest.skip("npm's sparkplug-client is not on NODE_PATH")
    kinds = {"flow": "Float", "trim": "Int8", "hours": "Int64", "size": "UInt32", "on": "Boolean"}
    first = {"flow": 1.5, "trim": -3, "hours": -5, "size": 2**32 - 1, "on": True}

    def metric(name, value, **more):
        return {"alias": list(kinds).index(name), "type": kinds[name], "value": value, **more}

    def report(*metrics, **options):
        edge.stdin.write(json.dumps([metrics, options]) + "\n")
        edge.stdin.flush()

    births = [metric(name, value) | {"name": name} for name, value in first.items()]
    births += [{"name": "model", "type": "String", "value": "P7"}]
    member = {"name": "heat", "type": "Double", "value": 60}
    births += [{"name": "motor", "type": "Template", "value": {"metrics": [member]}}]
    asset = PUMP.replace("/", "%2F")
    with Broker(tmp_path) as broker:
        command = ["node", Path(__file__).with_name("edge_node.js"), broker.url, json.dumps(births)]
        with subprocess.Popen(command, stdin=subprocess.PIPE, text=True) as edge:
            try:
                eventually(lambda: "DBIRTH" in broker.log())
                with Subscriber(service, broker.url, topics="spBv1.0/#"):
                    broker.wait_for_subscriber("spBv1.0/#")
                    report(metric("flow", 9))  # an alias that it cannot know
                    recent(service, asset, 1)
                    stale = {"Quality": {"type": "Int32", "value": 500}}
                    ended = [metric("flow", 0, properties=stale), metric("on", None)]
                    report(*ended, metric("trim", -4), compress=True)
                    before = int(time.time() - 3600) * 1000
                    report(metric("flow", 7, isHistorical=True, timestamp=before))
                    found = recent(service, asset, 3)
            finally:
                edge.kill()
    born = first | {"motor/heat": 60}
    rows = [
        {name: values[row] for name, values in found["values"].items() if values[row] is not None}
        for row in range(3)
    ]
    unchanged = {name: value for name, value in born.items() if name not in ("flow", "on")}
    assert sorted(rows, key=len) == [{"flow": 7}, unchanged | {"trim": -4}, born]
