"""Knows a message that the broker sends again, which a payload with no time cannot show."""

import zlib
from collections import OrderedDict

from tailchain.ingest.formats.mqtt.message import Message
from tailchain.store.mqtt_session import Receipt
from tailchain_workers.mqtt.connection import UNACKNOWLEDGED, Incoming


class Redeliveries:
    """A repeat has the same packet number and content, and is marked as a further attempt."""

    def __init__(self, inherited: list[Receipt]) -> None:
        # An earlier process wrote these before it stored their messages, and may have died between.
        self._inherited = {receipt.packet_id: receipt for receipt in inherited}
        self._own = OrderedDict[int, Receipt]()
        self._new: list[Receipt] = []

    def screen(self, delivery: Incoming) -> Message | None:
        """None for a message that this process has already taken."""
        message, number = delivery.message, delivery.packet_id
        if not message.qos:
            return message
        checksum = zlib.crc32(message.payload, zlib.crc32(message.topic.encode()))
        own, inherited = self._own.get(number), self._inherited.pop(number, None)
        if delivery.again and own and own.checksum == checksum:
            return None
        if delivery.again and inherited and inherited.checksum == checksum:
            message = message._replace(arrived=inherited.arrived, resent=True)
        self._own.pop(number, None)
        self._own[number] = receipt = Receipt(number, checksum, message.arrived)
        self._new.append(receipt)
        if len(self._own) > UNACKNOWLEDGED:
            self._own.popitem(last=False)
        return message

    def take_new(self) -> list[Receipt]:
        new, self._new = self._new, []
        return new
