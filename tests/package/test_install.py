import re
import subprocess
import sys
from pathlib import Path

from tests.machine import Machine
from tests.service import clean_env

DOC = Path(__file__).resolve().parents[2] / "docs/python.md"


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
    example = re.search(r"```python\n(.*?)```", DOC.read_text(), re.S)[1]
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
