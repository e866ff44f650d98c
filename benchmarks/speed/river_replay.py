"""River's Half-Space Trees over a CSV file. It prints the seconds taken once its imports are done.

The trees expect values between 0 and 1, so the scaler comes first, as in River's own example.
"""

import csv
import sys
import time
from pathlib import Path

from river.anomaly import HalfSpaceTrees
from river.preprocessing import MinMaxScaler


def main(source, target):
    started, scaler, trees = time.perf_counter(), MinMaxScaler(), HalfSpaceTrees()
    with source.open() as readings, target.open("w") as scores:
        rows = csv.reader(readings)
        names = next(rows)[1:]
        for timestamp, *cells in rows:
            reading = dict(zip(names, map(float, cells), strict=True))
            scaler.learn_one(reading)
            reading = scaler.transform_one(reading)
            scores.write(f"{timestamp},{trees.score_one(reading)}\n")
            trees.learn_one(reading)
    print(time.perf_counter() - started)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
