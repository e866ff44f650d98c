"""A plain paho subscriber with the baseline's scoring: one synced write for each whole reading.

paho acknowledges each message as its callback returns, so a half-assembled reading can be lost.
"""

import json
import sys
from collections import defaultdict

import faiss
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from redis import Redis

from benchmarks.speed.baseline_service import WINDOW_ROWS, Detector, detectors, score
from benchmarks.speed.plant import SENSORS, by_name, healthy


def main(redis_url, port, *assets):
    faiss.omp_set_num_threads(1)
    original = Detector(by_name(healthy(WINDOW_ROWS, 1)))
    detectors.update((asset, original.copy()) for asset in assets)
    redis, pending = Redis.from_url(redis_url), defaultdict(dict)

    def take(client, _, message):
        _, asset, sensor = message.topic.split("/")
        payload = json.loads(message.payload)
        values = pending[asset, payload["timestamp"]]
        values[sensor] = payload["value"]
        if len(values) == SENSORS:
            score(redis, asset, [pending.pop((asset, payload["timestamp"]))])

    client = Client(CallbackAPIVersion.VERSION2, protocol=MQTTProtocolVersion.MQTTv5)
    client.on_message, properties = take, Properties(PacketTypes.CONNECT)
    properties.ReceiveMaximum = 10_000
    client.connect("127.0.0.1", int(port), properties=properties)
    client.subscribe("tailchain/+/+", qos=1)
    client.loop_forever()


if __name__ == "__main__":
    main(*sys.argv[1:])
