"""Fixtures for every test, and the rule that nothing skips in CI."""

import os
from functools import wraps
from pathlib import Path

import numba.typed.typedlist  # before `njit` is replaced below
import numpy as np
import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public evaluation data is not in ../shared/data")
    return folder


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("TESTS_MUST_NOT_SKIP"):
        report.outcome = "failed"
    return report


class _FieldsFirst(np.record):
    """In a kernel, `tracker.mean` is the field and not NumPy's method."""

    def __getattribute__(self, name):
        if name != "dtype" and name in self.dtype.names:
            return self[name]
        return super().__getattribute__(name)


def _as_plain_python(**_):
    """With the JIT off, a kernel must still see a record's fields as attributes."""

    def with_fields(each):
        if isinstance(each, tuple):
            parts = map(with_fields, each)
            return type(each)(*parts) if hasattr(each, "_fields") else tuple(parts)
        named = isinstance(each, np.ndarray) and each.dtype.names
        return each.view((_FieldsFirst, each.dtype)) if named else each

    return lambda function: wraps(function)(lambda *given: function(*map(with_fields, given)))


if numba.config.DISABLE_JIT:
    numba.njit = _as_plain_python
