"""What makes a command start and end sooner."""

import atexit
import gc
import os

_OBJECTS_BETWEEN_COLLECTIONS = 50_000


def tune_process() -> None:
    # Imports make most of a command's objects, and those last: collecting them only costs time.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    # Or its idle threads spin on the other cores.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
