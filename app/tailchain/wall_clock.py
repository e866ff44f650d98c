"""The present time, in microseconds since 1970. The core never reads it, but is told."""

import time


def clock() -> int:
    return time.time_ns() // 1000
