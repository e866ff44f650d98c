"""A cached kernel must not outlive a change to what it was compiled from."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import tailchain

_KERNEL = """
from tailchain.detection.arrays import kernel
{statement}

FACTOR = {value}

@kernel
def factor():
    return FACTOR
"""


@pytest.mark.parametrize(
    ("statement", "value"),
    [
        ("from tailchain.detection import constants", "constants.VALUE"),
        ("lazy from tailchain.detection.between import (\n    VALUE,\n)", "VALUE"),
    ],
)
def test_a_kernel_follows_a_constant_in_another_file(tmp_path, statement, value):
    package = tmp_path / "tailchain"
    unwanted = shutil.ignore_patterns("__pycache__", "web")
    shutil.copytree(Path(tailchain.__file__).parent, package, ignore=unwanted)
    folder = package / "detection"
    (folder / "user.py").write_text(_KERNEL.format(statement=statement, value=value))
    (folder / "between.py").write_text(
        "from tailchain.detection.constants import VALUE\n"
        "lazy from tailchain.detection.user import factor\n"
    )
    command = [sys.executable, "-Bc", "from tailchain.detection.user import *; print(factor())"]
    for constant in (1, 2):
        (folder / "constants.py").write_text(f"VALUE = {constant}\n")
        assert int(subprocess.check_output(command, cwd=tmp_path)) == constant
