"""A kernel that was compiled with a reading waiting would hold up the service for seconds."""

import subprocess
import sys

import numpy as np

from tailchain.ingest.formats.warm import compile_decoding
from tailchain.monitor.warm import compile_scoring
from tests.monitor.machines import Asset, noise, shifted


def compiled_after_warming():
    compile_scoring()
    compile_decoding()
    kernels = {
        each
        for name, module in list(sys.modules.items())
        if name.startswith("tailchain.")
        for each in vars(module).values()
        if hasattr(each, "py_func")
    }
    before = {each: len(each.signatures) for each in kernels}
    asset, faulty = Asset(noise(2000)), shifted(noise(200, seed=1), 0, 9)
    faulty[50:, 2] = np.nan
    assert asset.send(faulty)["alarm"][-1]
    return [each.__name__ for each in kernels if len(each.signatures) > before[each]]


def test_a_fault_beside_a_missing_sensor_needs_no_other_kernel():
    code = "from tests.monitor.test_warm import *; print(compiled_after_warming())"
    fresh = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True, text=True)
    assert fresh.stdout == "[]\n"
