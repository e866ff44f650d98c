"""The subscriber against a real Mosquitto."""

import json
import os
import signal
import subprocess
import time

import psutil
import pytest
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from tailchain.store.redis import keys
from tailchain.store.write.parking import MOST_ASSETS
from tests import machine
from tests.ingest.brokers import Broker, Subscriber, certificates, relay
from tests.ingest.samples import program, recent
from tests.service import eventually


@pytest.fixture
def own_broker(tmp_path):
    with Broker(tmp_path) as broker:
        yield broker


def reasons(service, asset):
    return [each["reason"] for each in service.status(asset)["rejections"]]


def test_mqtt_outlives_its_broker(service, broker):
    broker.stop()
    broker.start()
    broker.wait_for_subscriber()
    broker.publish((f"tailchain/bare/{name}", value) for value in "123" for name in "ab")
    assert recent(service, "bare", 3)["values"] == {"a": [1, 2, 3], "b": [1, 2, 3]}
    assert "the broker kept no session" in service.http.get("/v1/rejections").text


def test_mqtt_messages_not_yet_stored_survive_the_subscriber(service, broker):
    [redis] = service.pids("Redis")
    children = psutil.Process(service.process.pid).children()
    [subscriber] = (child.pid for child in children if child.cmdline()[-1] == "mqtt")
    os.kill(redis, signal.SIGSTOP)
    try:
        broker.publish(("tailchain/survivor", json.dumps(row)) for row in machine.rows(50))
        time.sleep(1)  # long enough for a subscriber that acknowledged early to have done so
        os.kill(subscriber, signal.SIGKILL)
    finally:
        os.kill(redis, signal.SIGCONT)
    assert len(recent(service, "survivor", 50)["results"]) == 50


def test_a_message_that_cannot_even_be_parked_stays_with_the_broker(service, own_broker):
    service.http.post("/write", content="m,asset=crowded a=1 1800000000000000000")
    recent(service, "crowded", 1)
    record, others = keys.of("crowded").record, [f"other-{n}" for n in range(MOST_ASSETS)]
    with service.redis() as admin:
        stamp = admin.hget(record, "format")
        admin.hset(record, "format", "99:0")
        admin.zadd(keys.PARKED, dict.fromkeys(others, 2**40))
        with Subscriber(service, own_broker.url) as first:
            own_broker.wait_for_subscriber()
            own_broker.publish([("tailchain/crowded/a", '{"ts": 1800000001, "value": 2}')])
            eventually(lambda: "cannot store MQTT messages yet" in first.log())
            assert "asset 'crowded'" in first.check().stderr
            first.process.kill()
        admin.hset(record, "format", stamp)
        admin.zrem(keys.PARKED, *others)
    with Subscriber(service, own_broker.url):
        assert recent(service, "crowded", 2)["values"] == {"a": [1, 2]}


@pytest.mark.parametrize("version", ["5", "3.1.1"])
def test_a_password_and_a_long_message(service, tmp_path, version):
    users, asset = tmp_path / "users", f"guarded-{version}"
    subprocess.run([program("mosquitto_passwd"), "-c", "-b", users, "me", "sésame"], check=True)
    with Broker(tmp_path, f"password_file {users}\n") as broker:
        with Subscriber(service, broker.url, version=version, username="me", password="no") as bad:
            eventually(lambda: "refused the connection: Not authorized" in bad.log())
        with Subscriber(service, broker.url, version=version, username="me", password="sésame"):
            broker.wait_for_subscriber()
            rows = [{"ts": 1_800_000_000 + n, "a": n, "note": "x" * 9000} for n in range(100)]
            broker.publish([(f"tailchain/{asset}", json.dumps(rows))])
            assert recent(service, asset, 100)["values"] == {"a": list(range(100))}


def test_a_session_that_another_program_left_at_qos_2(service, own_broker):
    other = Client(CallbackAPIVersion.VERSION2, "tailchain", clean_session=False)
    other.on_connect = lambda *_: other.subscribe("tailchain/+/+", 2)
    other.on_subscribe = lambda *_: other.disconnect()
    other.connect("127.0.0.1", own_broker.port)
    other.loop_forever()
    own_broker.publish([("tailchain/twice/a", 1), ("tailchain/twice/a", 2)], qos=2)
    with Subscriber(service, own_broker.url):
        assert recent(service, "twice", 2)["values"] == {"a": [1, 2]}
        eventually(lambda: own_broker.log().count("Received PUBCOMP from tailchain") == 2)


@pytest.mark.parametrize("version", ["5", "3.1.1"])
def test_overlapping_shared_and_removed_topics(service, own_broker, version):
    asset, broker = f"topics-{version}", own_broker
    topics = ["plant/{asset}/data", "plant/{asset}/+", "$share/g/shared/{asset}"]
    with Subscriber(service, broker.url, version=version, topics=[*topics, "old/{asset}"]):
        broker.wait_for_subscriber("old/+")
        broker.publish([(f"plant/{asset}/data", '{"a": 0}'), (f"shared/{asset}", '{"a": 1}')])
        recent(service, asset, 2)
    broker.publish([(f"old/{asset}", '{"a": 9}'), (f"plant/{asset}/data", '{"a": 2}')])
    with Subscriber(service, broker.url, version=version, topics=topics):
        eventually(lambda: "\told/+\n" in broker.log())  # as it logs an unsubscription
        assert recent(service, asset, 3)["values"] == {"a": [0, 1, 2]}
    assert reasons(service, asset) == []


def test_a_message_with_no_time_counts_once_when_its_acknowledgement_is_lost(service, own_broker):
    def publish(*values):
        own_broker.publish(("tailchain/again/a", value) for value in values)

    with relay(own_broker.port) as wire:
        with Subscriber(service, wire.url) as first:
            own_broker.wait_for_subscriber()
            wire.deaf = True
            publish(1, 1, 2)
            recent(service, "again", 3)
            wire.cut()  # The same process gets them again.
            own_broker.wait_for_subscriber(times=2)
            wire.deaf = True
            publish(2, 3)
            recent(service, "again", 5)
            first.process.kill()
        wire.deaf = False
        with Subscriber(service, wire.url):  # And now another does.
            publish(3, 4)
            eventually(
                lambda: 4 in service.http.get("/v1/assets/again/recent").json()["values"]["a"]
            )
    assert own_broker.log().count("Sending PUBLISH to tailchain (d1") >= 5
    assert recent(service, "again", 7)["values"] == {"a": [1, 1, 2, 2, 3, 3, 4]}
    assert reasons(service, "again") == []


def test_what_a_reconnection_replays_and_what_it_loses(service, own_broker):
    def timed(value):
        return json.dumps({"ts": time.time(), "a": value})

    broker = own_broker
    broker.publish([("tailchain/retired", timed(1)), ("tailchain/hasty", "{junk")], retain=True)
    with Subscriber(service, broker.url) as first:
        recent(service, "retired", 1)
        broker.publish([("tailchain/hasty", timed(1))], qos=0)
        recent(service, "hasty", 1)
        service.http.delete("/v1/assets/retired").raise_for_status()
    assert "Publish at QoS 1" in first.log()

    broker.publish([("tailchain/hasty", timed(2))], qos=0)
    broker.publish([("tailchain/kept", timed(1))], qos=0, retain=True)
    with Subscriber(service, broker.url):
        recent(service, "kept", 1)
        broker.publish([("tailchain/hasty", timed(3))], qos=0)
        assert recent(service, "hasty", 2)["values"] == {"a": [1, 3]}
        [reason] = eventually(lambda: reasons(service, "hasty"))
    assert "that the subscriber was away is lost: its messages have QoS 0" in reason
    assert service.http.get("/v1/assets/retired").status_code == 404


def test_tls_names_each_failure_and_takes_a_client_certificate(service, tmp_path):
    files = certificates(tmp_path)
    settings = "cafile {ca}\ncertfile {broker}\nkeyfile {broker_key}\nrequire_certificate true\n"
    trusting = {"ca_file": files["ca"]}
    with Broker(tmp_path, settings.format(**files)) as broker:
        url = f"mqtts://127.0.0.1:{broker.port}"
        for options, cause in (
            ({}, "certificate verify failed"),
            (trusting, "certificate required"),
        ):
            with Subscriber(service, url, **options) as refused:
                eventually(lambda: cause in refused.log())  # noqa: B023
        assert "in trouble" in refused.check().stderr

        known = trusting | {"cert_file": files["client"], "key_file": files["client_key"]}
        with Subscriber(service, url, **known) as subscriber:
            broker.wait_for_subscriber()
            tls = {
                "ca_certs": files["ca"],
                "certfile": files["client"],
                "keyfile": known["key_file"],
            }
            broker.publish((("tailchain/secure/a", value) for value in (1, 2)), tls=tls)
            assert recent(service, "secure", 2)["values"] == {"a": [1, 2]}
            assert subscriber.check().returncode == 0
    mismatched = Subscriber(service, url, **known | {"key_file": files["broker_key"]})
    assert "cannot use cert_file" in mismatched.run().stderr
