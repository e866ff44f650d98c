"""The product as a user installs it: from a wheel, and run far from the checkout."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.machine import Machine
from tests.service import clean_env, running_service

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """Where the wheel's files are. Its dependencies are those of the tests."""
    folder, uv = tmp_path_factory.mktemp("wheel"), Path(sys.executable).with_name("uv")
    if not uv.exists():
        pytest.skip("uv, which `make test` installs, is not beside this Python")
    subprocess.run([uv, "build", "-q", "--wheel", "-o", folder, ROOT], check=True)
    install = [uv, "pip", "install", "-q", "--no-deps", "-p", sys.executable]
    subprocess.run([*install, "--target", folder / "site", *folder.glob("*.whl")], check=True)
    # Kernels are cached by their source, so these spare a compilation. The image's test has one.
    for kernel in (ROOT / "app").rglob("*.nb[ci]"):
        target = folder / "site" / kernel.relative_to(ROOT / "app")
        target.parent.mkdir(parents=True, exist_ok=True)
        kernel.copy(target)
    return folder / "site"


@pytest.fixture(scope="module")
def service(tmp_path_factory, installed):
    env = {"PYTHONPATH": str(installed)}
    with running_service(tmp_path_factory.mktemp("service"), env=env) as service:
        yield service


def test_only_our_own_names_are_installed(installed):
    names = {path.name for path in installed.glob("[!.]*") if path.suffix != ".dist-info"}
    assert names == {"bin", "tailchain", "tailchain_workers"}
    assert [path.name for path in (installed / "bin").iterdir()] == ["tailchain"]
    assert (installed / "tailchain/py.typed").exists()


def test_the_service_learns_alarms_and_serves_its_page(service):
    pump = Machine(service, "pump").commission()
    assert pump.run(30, flow=30)[-1]["alarm"]
    assert service.http.get("/").is_success
    assert service.http.get("/static/base.css").is_success


def test_the_documented_example_prints_what_it_says_and_needs_no_pandas(installed, tmp_path):
    example = re.search(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S)[1]
    promised = re.findall(r"print\(.*\)  # (.*)", example)
    before = "import sys; sys.modules['pandas'] = sys.modules['pyarrow'] = None\n"
    after = "monitor.report(); print(sys.modules['tailchain'].__file__)"
    printed = subprocess.check_output(
        [sys.executable, "-c", before + example + after],
        cwd=tmp_path,
        env=clean_env(PYTHONPATH=str(installed)),
        text=True,
    )
    assert printed.splitlines() == [*promised, str(installed / "tailchain/__init__.py")]
