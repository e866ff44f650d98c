"""Many plant PCs and virtual machines have no AVX."""

import os
import platform
import sys

import pytest

from tests.deploy.programs import program, run

READ = """
from tailchain.ingest.files import FileOptions, read_table
print(read_table(b"time,a\\n2027-01-02,1.5\\n2027-01-03,2.5", FileOptions()).readings.values.sum())
"""


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it emulates an older x86-64")
def test_a_file_is_read_on_a_cpu_without_avx():
    # A BLAS kernel that was pinned for the host's CPU would not run on this one.
    env = {name: value for name, value in os.environ.items() if name != "OPENBLAS_CORETYPE"}
    emulated = (program("qemu-x86_64"), "-cpu", "Nehalem", sys.executable)
    assert run(*emulated, "-c", READ, env=env) == b"4.0\n"
