"""A real Mosquitto, and subscribers run apart from the service."""

import json
import select
import socket
import socketserver
import subprocess
import sys
import tempfile
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

from paho.mqtt import publish

from tests.ingest.samples import program
from tests.service import clean_env, eventually, free_port, listens, tailchain


class Broker:
    def __init__(self, folder, settings="", logged="log_type all"):
        self.port, self._folder = free_port(), folder
        self.url = f"mqtt://127.0.0.1:{self.port}"
        # Started as root, it would become a user who cannot read the test's files.
        (folder / "mosquitto.conf").write_text(
            f"user root\n{logged}\nlistener {self.port} 127.0.0.1\nallow_anonymous true\n{settings}"
        )

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        with (self._folder / "log").open("w") as log:
            command = [program("mosquitto"), "-c", self._folder / "mosquitto.conf"]
            self._process = subprocess.Popen(command, stderr=log)
        eventually(lambda: listens(self.port))

    def stop(self):
        self._process.terminate()
        self._process.wait()

    def log(self):
        return (self._folder / "log").read_text()

    def wait_for_subscriber(self, topic="tailchain/+/+", times=1):
        eventually(lambda: self.log().count(f"\t{topic} (QoS 1)") >= times)

    def publish(self, messages, qos=1, retain=False, **options):
        packets = [(topic, payload, qos, retain) for topic, payload in messages]
        publish.multiple(packets, "127.0.0.1", self.port, **options)


class Subscriber:
    def __init__(self, service, url, wait_seconds=1, **settings):
        self._arguments = ["mqtt", "--redis-url", service.redis_url, "--broker", url]
        self._env = {
            "TAILCHAIN_MQTT": json.dumps(settings),
            "TAILCHAIN_MAPPING__WAIT_SECONDS": str(wait_seconds),
        }
        self._log = Path(tempfile.mkdtemp(dir=service.folder)) / "log"

    def __enter__(self):
        command = [sys.executable, "-m", "tailchain", *self._arguments]
        with self._log.open("w") as log:
            self.process = subprocess.Popen(command, env=clean_env(**self._env), stderr=log)
        return self

    def __exit__(self, *_):
        self.process.terminate()
        assert self.process.wait(30) in (0, -9), self.log()
        assert "Traceback" not in self.log()

    def log(self):
        return self._log.read_text()

    def run(self, *arguments):
        return tailchain(*self._arguments, *arguments, env=self._env)

    def check(self):
        return self.run("--check")


class _Wire(socketserver.BaseRequestHandler):
    def handle(self):
        client = self.server.client = self.request
        with suppress(OSError), socket.create_connection(self.server.broker) as broker:
            while data := (source := select.select([client, broker], [], [])[0][0]).recv(2**16):
                if source is broker:
                    client.sendall(data)
                elif not self.server.deaf:
                    broker.sendall(data)


class _Relay(socketserver.ThreadingTCPServer):
    deaf = False  # whether the broker stops hearing the subscriber

    def cut(self):
        self.client.shutdown(socket.SHUT_RDWR)
        self.deaf = False


@contextmanager
def relay(broker_port):
    with _Relay(("127.0.0.1", 0), _Wire) as server:
        server.broker = ("127.0.0.1", broker_port)
        server.url = f"mqtt://127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever).start()
        try:
            yield server
        finally:
            server.shutdown()


def certificates(folder):
    """The paths of an authority's, a broker's and a client's, and of each one's key."""
    files = {}
    for name in ("ca", "broker", "client"):
        files |= {name: f"{folder}/{name}.pem", f"{name}_key": f"{folder}/{name}.key"}
        command = [program("openssl"), "req", "-x509", "-noenc", "-subj", f"/CN={name}"]
        command += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
        command += ["-out", files[name], "-keyout", files[f"{name}_key"]]
        if name == "ca":
            command += ["-addext", "keyUsage=keyCertSign"]
        else:
            command += ["-CA", files["ca"], "-CAkey", files["ca_key"]]
            command += ["-addext", "subjectAltName=IP:127.0.0.1"]
            command += ["-addext", "basicConstraints=CA:FALSE"]
        subprocess.run(command, check=True, capture_output=True)
    return files
