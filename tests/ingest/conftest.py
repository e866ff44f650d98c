"""One frozen service with a token, subscribed to a real Mosquitto."""

import subprocess

import pytest
from paho.mqtt import publish

from tests.ingest.samples import TOKEN, program
from tests.service import eventually, free_port, running_service


class Broker:
    def __init__(self, folder):
        self.port, self._folder = free_port(), folder
        (folder / "mosquitto.conf").write_text(
            f"listener {self.port} 127.0.0.1\nallow_anonymous true\nlog_type subscribe\n"
        )

    def start(self):
        with (self._folder / "log").open("w") as log:
            command = [program("mosquitto"), "-c", self._folder / "mosquitto.conf"]
            self._process = subprocess.Popen(command, stderr=log)

    def stop(self):
        self._process.terminate()
        self._process.wait()

    def wait_for_subscriber(self, topic="tailchain/+/+"):
        eventually(lambda: topic in (self._folder / "log").read_text())

    def publish(self, messages):
        packets = [(topic, payload, 1, False) for topic, payload in messages]
        publish.multiple(packets, "127.0.0.1", self.port)


@pytest.fixture(scope="package")
def broker(tmp_path_factory):
    broker = Broker(tmp_path_factory.mktemp("mosquitto"))
    broker.start()
    yield broker
    broker.stop()


@pytest.fixture(scope="package")
def service(tmp_path_factory, broker):
    toml = (
        f'frozen = true\nmapping.wait_seconds = 5\n[mqtt]\nurl = "mqtt://127.0.0.1:{broker.port}"\n'
    )
    folder = tmp_path_factory.mktemp("sources")
    with running_service(folder, env={"TAILCHAIN_TOKEN": TOKEN}, toml=toml) as service:
        broker.wait_for_subscriber()
        yield service
        assert "Traceback" not in service.log()
