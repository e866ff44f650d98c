"""One frozen service with a token, subscribed to a real Mosquitto."""

from urllib.parse import quote

import pytest

from tests.ingest.brokers import Broker
from tests.ingest.samples import TOKEN
from tests.service import running_service


@pytest.fixture(scope="package")
def broker(tmp_path_factory):
    with Broker(tmp_path_factory.mktemp("mosquitto")) as broker:
        yield broker


@pytest.fixture(scope="package")
def shared_service(tmp_path_factory, broker):
    toml = (
        f'frozen = true\nmapping.wait_seconds = 5\n[mqtt]\nurl = "mqtt://127.0.0.1:{broker.port}"\n'
    )
    folder = tmp_path_factory.mktemp("sources")
    with running_service(folder, env={"TAILCHAIN_TOKEN": TOKEN}, toml=toml) as service:
        broker.wait_for_subscriber()
        yield service


@pytest.fixture(scope="module")
def service(shared_service):
    """Emptied after each file, so that it matters not which files ran before."""
    yield shared_service
    assert "Traceback" not in shared_service.log()
    for status in shared_service.http.get("/v1/assets").json():
        name = quote(status["asset"], safe="")
        shared_service.http.delete(f"/v1/assets/{name}").raise_for_status()
