"""The product as a user installs it: from a wheel, and run far from the checkout."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.service import running_service

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture(scope="package")
def installed(tmp_path_factory):
    """Where the wheel's files are. Its dependencies are those of the tests."""
    folder, uv = tmp_path_factory.mktemp("wheel"), Path(sys.executable).with_name("uv")
    if not uv.exists():
        pytest.skip("uv, which `make test` installs, is not beside this Python")
    subprocess.run([uv, "build", "-q", "--wheel", "-o", folder, ROOT], check=True)
    install = [uv, "pip", "install", "-q", "--no-deps", "-p", sys.executable]
    subprocess.run([*install, "--target", folder / "site", *folder.glob("*.whl")], check=True)
    return folder / "site"


@pytest.fixture(scope="package")
def service(tmp_path_factory, installed):
    env = {"PYTHONPATH": str(installed)}
    with running_service(tmp_path_factory.mktemp("service"), env=env) as service:
        yield service
