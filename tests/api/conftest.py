"""One service for these tests, on its own Redis and again on a three-node Redis Cluster."""

import os
from contextlib import ExitStack

import pytest

from tests.machine import Machine
from tests.service import running_cluster, running_service

SETTINGS = """
false_alarms_per_month = 2

[groups.fans]
assets = ["fan-*"]
shadow = true
labels = { type = "fan" }

[assets.fan-9]
k = 7
"""


@pytest.fixture(scope="package", params=["embedded", "cluster"])
def service(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    with ExitStack() as stack:
        arguments = []
        if request.param == "cluster":
            nodes = stack.enter_context(running_cluster(folder / "nodes"))
            arguments = ["--redis-url", nodes[0].url]
        service = stack.enter_context(running_service(folder, *arguments, toml=SETTINGS))
        yield service
        assert "Traceback" not in service.log()


@pytest.fixture
def new_machine(service):
    return Machine(service, f"machine-{os.urandom(4).hex()}")


@pytest.fixture
def machine(new_machine):
    return new_machine.commission()
