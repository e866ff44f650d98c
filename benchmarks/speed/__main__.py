"""Print the speed tables: all of them, or those named."""

import argparse
import importlib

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


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    option = parser.add_argument
    option("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    option("--usual", action="store_true", help="leave out a tenth and ten times the usual size")
    option("--assets", type=int, default=5000, help="in the fleet")
    option("--seconds", type=int, default=600, help="for which the fleet is held")
    option("--young", type=float, nargs="+", default=[0.02, 1], help="each fleet's hour-old share")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part named {min(unknown)}")
    options.scales = (1,) if options.usual else (0.1, 1, 10)
    for part in (*(options.parts or PARTS), "summary"):
        importlib.import_module(f"benchmarks.speed.{part}").main(options)


if __name__ == "__main__":
    main()
