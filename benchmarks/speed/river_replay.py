"""River's Half-Space Trees over a CSV file.

The trees expect values between 0 and 1, so the scaler comes first, as in River's own example.
"""

import csv
import sys
from pathlib import Path

from river.anomaly import HalfSpaceTrees
from river.preprocessing import MinMaxScaler


def scorer():
    scaler, trees = MinMaxScaler(), HalfSpaceTrees()

    def score_and_learn(reading):
        scaler.learn_one(reading)
        reading = scaler.transform_one(reading)
        score = trees.score_one(reading)
        trees.learn_one(reading)
        return score

    return score_and_learn


def main(source, target):
    score = scorer()
    with source.open() as readings, target.open("w") as scores:
        rows = csv.reader(readings)
        names = next(rows)[1:]
        for timestamp, *cells in rows:
            reading = dict(zip(names, map(float, cells), strict=True))
            scores.write(f"{timestamp},{score(reading)}\n")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
