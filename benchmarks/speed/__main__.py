"""Print the speed tables as Markdown: all of them or those named, and then the targets."""

import argparse
import importlib
import os
import random
import sys
import time

from benchmarks.speed import summary

PARTS = (
    "gateways",
    "http_rates",
    "mqtt",
    "replay",
    "offline",
    "knn",
    "refit",
    "listing",
    "startup",
    "fleet",
)


def parse_options():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    option = parser.add_argument
    option("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    option("--without", nargs="+", default=[], metavar="PART", help="parts to leave out")
    option("--usual", action="store_true", help="leave out a tenth and ten times the usual size")
    option("--seed", type=int, default=random.randrange(1, 10**6), help="a new one by default")
    option("--assets", type=int, default=5000, help="in the fleet")
    option("--seconds", type=int, default=600, help="for which the fleet is held")
    option("--young", type=float, nargs="+", default=[0.02, 1], help="each fleet's hour-old share")
    options = parser.parse_args()
    if unknown := {*options.parts, *options.without} - set(PARTS):
        parser.error(f"there is no part named {min(unknown)}")
    options.parts = [part for part in options.parts or PARTS if part not in options.without]
    options.scales = (1,) if options.usual else (0.1, 1, 10)
    return options


def main():
    options = parse_options()
    os.environ["BENCH_SEED"] = str(options.seed)  # for `plant`, in the baselines' processes too
    print(f"Made-up machines are drawn from seed {options.seed}.")
    try:
        for part in options.parts:
            started = time.monotonic()
            importlib.import_module(f"benchmarks.speed.{part}").main(options)
            print(f"({part} took {time.monotonic() - started:.0f} s)", file=sys.stderr)
    finally:
        summary.main(options)


if __name__ == "__main__":
    main()
