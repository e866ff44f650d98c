"""Follows Sparkplug B's edge nodes as a host that is not the primary one does.

It knows a node only from its birth, so after a restart or a lost message it asks for another.
"""

import math
from collections import defaultdict
from dataclasses import dataclass, field

from tailchain.errors import BadInput
from tailchain.ingest.assembly.mapping import Mapping
from tailchain.ingest.assembly.pieces import Decoded
from tailchain.ingest.formats.mqtt.message import Message
from tailchain.ingest.formats.mqtt.sparkplug_device import Device, Update, Values
from tailchain.ingest.formats.mqtt.sparkplug_payload import Payload, parse_payload, rebirth_request
from tailchain.ingest.formats.mqtt.topics import SPARKPLUG
from tailchain.monitor.readings import SECOND

_LEVELS = {"NBIRTH": 4, "NDATA": 4, "NDEATH": 4, "DBIRTH": 5, "DDATA": 5, "DDEATH": 5}
_SEQUENCE = 256
_REORDER_WAIT = 2 * SECOND  # a broker keeps order only within a topic
_REBIRTH_PAUSE = 30 * SECOND
_MAX_DEVICES = 50_000


@dataclass
class _Node:
    devices: dict[str, Device] = field(default_factory=dict)  # by path, the node's own included
    session: float | None = None  # the `bdSeq` that pairs a birth with its death
    sequence: int | None = None
    missing: dict[int, int] = field(default_factory=dict)  # when each is given up for lost
    needs_birth: bool = True
    asked: int = 0

    def is_news(self, sequence: int | None, arrived: int) -> bool:
        if sequence is None or self.missing.pop(sequence % _SEQUENCE, 0) > 0:
            return True
        if self.sequence is not None:
            step = (sequence - self.sequence) % _SEQUENCE
            if not step:
                return False
            skipped = ((self.sequence + each) % _SEQUENCE for each in range(1, step))
            self.missing |= dict.fromkeys(skipped, arrived + _REORDER_WAIT)
        self.sequence = sequence
        return True


class SparkplugHost:
    def __init__(self, mapping: Mapping, folders: int) -> None:
        self._together = round(mapping.together_seconds * SECOND)
        self._folders = folders
        self._nodes: dict[tuple[str, str], _Node] = {}
        self._device_count = 0

    def take(self, message: Message, decoded: Decoded) -> None:
        levels = message.topic.split("/")
        # Commands and hosts' states say nothing of a machine, and a retained message is stale.
        if len(levels) < 4 or _LEVELS.get(levels[2]) != len(levels) or message.retained:
            return
        _, group, kind, name, *device = levels
        path = "/".join([group, name, *device])
        try:
            payload = parse_payload(message.payload)
            node = self._node(group, name, path)
            self._follow(node, path, kind, payload, message.arrived, decoded)
        except BadInput as error:
            decoded.reject(path, f"{message.topic[:100]}: {error}")

    def reconnected(self) -> None:
        """Sparkplug's data has QoS 0, so any change or death in the meantime went unseen."""
        for node in self._nodes.values():
            node.needs_birth = any(device.alive for device in node.devices.values())
            for device in node.devices.values():
                device.alive = False

    def tick(self, now: int, decoded: Decoded) -> list[tuple[str, bytes]]:
        """Do what is due while connected. Gives the requests for a birth, to be published."""
        requests = []
        for (group, name), node in self._nodes.items():
            for path, device in node.devices.items():
                self._add(path, device.repeat(now), decoded)
            if node.missing and min(node.missing.values()) <= now:
                self._give_up_missing(node, f"{group}/{name}", decoded)
                node.needs_birth = True
            if node.needs_birth and now - node.asked >= _REBIRTH_PAUSE:
                node.needs_birth, node.asked = False, now
                requests.append((f"{SPARKPLUG}{group}/NCMD/{name}", rebirth_request(now)))
        return requests

    def _node(self, group: str, name: str, path: str) -> _Node:
        node = self._nodes.get((group, name)) or _Node()
        if path not in node.devices:
            if self._device_count >= _MAX_DEVICES:
                raise BadInput(f"a subscriber follows at most {_MAX_DEVICES:,} devices")
            self._device_count += 1
            node.devices[path] = Device(self._together)
        return self._nodes.setdefault((group, name), node)

    def _follow(
        self, node: _Node, path: str, kind: str, payload: Payload, arrived: int, decoded: Decoded
    ) -> None:
        session = next((each.sent for each in payload.metrics if each.name == "bdSeq"), None)
        if kind == "NDEATH":
            # The broker may notice an old connection's end only after the node is back.
            if session is None or node.session in (None, session):
                node.needs_birth, node.sequence = False, None
                for each, device in node.devices.items():
                    self._add(each, device.death(arrived), decoded)
            return
        if kind == "NBIRTH":
            self._give_up_missing(node, path, decoded)
            node.session, node.sequence, node.needs_birth = session, None, False
            for device in node.devices.values():
                device.alive = False  # until its own birth
        if not node.is_news(payload.sequence, arrived):
            return
        device, time = node.devices[path], payload.time or arrived
        if kind == "DDEATH":
            return self._add(path, device.death(arrived), decoded)
        node.needs_birth |= kind.endswith("DATA") and not device.alive
        take = device.birth if kind.endswith("BIRTH") else device.data
        self._add(path, take(payload.metrics, time, arrived), decoded)
        if device.unknown:
            node.needs_birth |= kind.endswith("DATA")
            reason = "values came without their name or type, and no birth has given them"
            decoded.reject(path, reason, device.unknown)

    def _give_up_missing(self, node: _Node, path: str, decoded: Decoded) -> None:
        if count := len(node.missing):
            reason = f"{count} or more messages of Sparkplug node {path[:100]!r} were lost"
            decoded.reject(None, reason, count)
            node.missing.clear()

    def _add(self, path: str, updates: list[Update], decoded: Decoded) -> None:
        for time, values, past in updates:
            by_asset: defaultdict[str, Values] = defaultdict(dict)
            for name, value in values.items():
                *folders, sensor = name.split("/", self._folders)
                by_asset["/".join([path, *folders])][sensor] = value
            for asset, own in by_asset.items():
                if not (past and all(map(math.isnan, own.values()))):
                    decoded.add(asset, tuple(own), [time], [[v] for v in own.values()], past=past)
