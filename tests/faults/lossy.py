"""A TCP relay in front of Redis that can lose the reply to a commit, after Redis has applied it."""

import select
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress


class _Relay(socketserver.BaseRequestHandler):
    def handle(self):
        client, relay, doomed = self.request, self.server, False
        with suppress(OSError), socket.create_connection(("127.0.0.1", relay.target)) as redis:
            for end in (client, redis):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while True:
                source = select.select([client, redis], [], [])[0][0]
                data = source.recv(2**20)
                if not data or (doomed and source is redis):
                    relay.lost += doomed
                    return
                if source is client and b"\r\nRPUSH\r\n" in data:
                    doomed = doomed or relay.to_lose.acquire(blocking=False)
                if source is redis:
                    data = relay.edit_reply(data)
                (redis if source is client else client).sendall(data)


@contextmanager
def lossy_relay(target_port):
    """Call `relay.to_lose.release(n)` to lose n replies; `relay.lost` counts them.

    New connections go to the port `relay.target`, and replies pass through `relay.edit_reply`.
    """
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Relay) as relay:
        relay.target, relay.lost, relay.to_lose = target_port, 0, threading.Semaphore(0)
        relay.edit_reply = bytes
        relay.url = f"redis://127.0.0.1:{relay.server_address[1]}"
        threading.Thread(target=relay.serve_forever).start()
        try:
            yield relay
        finally:
            relay.shutdown()
