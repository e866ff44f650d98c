"""Whether following the advice on each plant's history makes its figures worse.

python -m benchmarks.advice [STREAM_PREFIX]...
"""

import sys

import polars as pl

from benchmarks.detection.plants import KINDS, load, stream_names
from tailchain import Monitor


def figures(stream, settings):
    def alarms(readings):
        monitor = Monitor(**settings)
        monitor.fit_readings(readings[: stream.history_rows])
        return monitor.run_readings(readings[stream.history_rows :]).results.rows["alarm"]

    alarm = alarms(stream.readings)
    return {
        "pages_a_month": round(float(stream.pages_a_month(alarm)), 2),
        "in_alarm_%": round(100 * float(alarm[stream.healthy].mean()), 1),
        "faults": len(stream.faults),
        "caught": sum(stream.caught(kind, alarms(stream.seeded(kind))) for kind in KINDS),
        "by_chance": sum(stream.caught(kind, alarm) for kind in KINDS),
    }


def main(prefixes):
    rows = []
    for name in stream_names():
        if name.startswith(prefixes):
            stream = load(name)
            advised = Monitor().advise_readings(stream.readings[: stream.history_rows]).settings
            print(name, advised or "is advised to change nothing", flush=True)
            for settings in ({}, advised) if advised else ():
                rows.append({"advised": bool(settings), **figures(stream, settings)})
                print("  ", rows[-1], flush=True)
    if rows:
        means, sums = (
            pl.mean("pages_a_month", "in_alarm_%"),
            pl.sum("faults", "caught", "by_chance"),
        )
        print(pl.DataFrame(rows).group_by("advised", maintain_order=True).agg(means, sums))


if __name__ == "__main__":
    main(tuple(sys.argv[1:]) or ("",))
