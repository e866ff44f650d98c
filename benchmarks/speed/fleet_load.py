"""An open-loop sender: each asset posts a reading a second on a connection of its own.

A reading is sent when it is due, whether or not the last was answered, and its wait counts from
then. Plain sockets keep it cheap, since it shares the cores with the service.
"""

import selectors
import socket
import time
from collections import deque

import numpy as np

_PATIENCE_SECONDS = 30
_HEAD = "POST /v1/assets/{}/readings HTTP/1.1\r\nHost: localhost\r\nContent-Length: "


class Sender:
    def __init__(self, port, asset, second, pool, position):
        self.socket = socket.create_connection(("127.0.0.1", port))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._head, self._second = _HEAD.format(asset).encode(), second
        self._pool, self._position = pool, position
        self._unanswered, self._received = deque(), b""

    def send(self, number):
        values = self._pool[(self._position + self._second) % len(self._pool)]
        body = b'{"timestamp":%d,"values":%b}' % (self._second, values)
        self.socket.sendall(b"%b%d\r\n\r\n%b" % (self._head, len(body), body))
        self._second += 1
        self._unanswered.append(number)

    def receive(self):
        """For each whole reply that has come, its reading's number and whether it was scored."""
        data = self.socket.recv(65536)
        assert data, "the service closed a connection"
        self._received += data
        while True:
            head, whole, rest = self._received.partition(b"\r\n\r\n")
            length = whole and int(head.partition(b"content-length:")[2].split(None, 1)[0])
            if not whole or len(rest) < length:
                return
            self._received = rest[length:]
            yield self._unanswered.popleft(), b'"scored"' in rest[:length]


def hold(senders, seconds):
    """When each reading was due on the monotonic clock, and its wait: infinite if not scored."""
    count, gap, start = len(senders) * seconds, 1 / len(senders), time.monotonic()
    answered_at, sent, answered = np.full(count, np.inf), 0, 0
    with selectors.DefaultSelector() as selector:
        for sender in senders:
            selector.register(sender.socket, selectors.EVENT_READ, sender)
        while answered < count and (now := time.monotonic() - start) < seconds + _PATIENCE_SECONDS:
            while sent < count and sent * gap <= now:
                senders[sent % len(senders)].send(sent)
                sent += 1
            for key, _ in selector.select(sent * gap - now if sent < count else 1):
                for number, scored in key.data.receive():
                    answered += 1
                    answered_at[number] = time.monotonic() if scored else np.inf
    due = start + gap * np.arange(count)
    return due, answered_at - due
