"""Answers as Docker's DNS would for one container on this machine."""

import socket
import struct
import threading
from contextlib import contextmanager
from socketserver import BaseRequestHandler, UDPServer

_HEADER_BYTES = 12


@contextmanager
def name_server(name):
    """Gives its address. It knows `name` alone."""
    question = bytes([len(name)]) + name.encode() + struct.pack("!BHH", 0, 1, 1)  # type A, class IN
    record = struct.pack("!HHHIH", 0xC000 | _HEADER_BYTES, 1, 1, 600, 4)

    class Handler(BaseRequestHandler):
        def handle(self):
            asked, channel = self.request
            if asked.startswith(question, _HEADER_BYTES):
                header = asked[:2] + struct.pack("!5H", 0x8180, 1, 1, 0, 0)
                reply = header + question + record + socket.inet_aton("127.0.0.1")
                channel.sendto(reply, self.client_address)

    with UDPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()
