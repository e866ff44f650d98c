"""python -m benchmarks.trends [loss] [common] [failure] [plants] [speed]"""

import sys

from threadpoolctl import threadpool_limits

from benchmarks.trends import dates, speed, turbines

PARTS = {
    "loss": turbines.lost_power,
    "common": turbines.common_shift,
    "failure": dates.time_to_failure,
    "plants": dates.untouched_plants,
    "speed": speed.screens,
}

if __name__ == "__main__":
    with threadpool_limits(1):
        for part in sys.argv[1:] or PARTS:
            PARTS[part]()
