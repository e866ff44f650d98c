"""What makes a command start and end sooner."""

import atexit
import gc
import os
import sys
from importlib import import_module

_OBJECTS_BETWEEN_COLLECTIONS = 50_000


def tune_process() -> None:
    # Imports make most of a command's objects, and those last: collecting them only costs time.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    # Or its idle threads spin on the other cores.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")


def import_scipy_sparingly() -> None:
    """Fitting uses a few of its functions, which would otherwise bring in 300 unused modules."""
    sys.set_lazy_imports_filter(lambda importer, *_: importer.startswith("scipy."))
    sys.set_lazy_imports("all")
    try:
        import_module("scipy.special")
        import_module("scipy.optimize")
    finally:
        sys.set_lazy_imports("normal")
        sys.set_lazy_imports_filter(None)
