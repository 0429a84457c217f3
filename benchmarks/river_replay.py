"""The yardstick for replay's speed: read a CSV, and score and learn each row with river's HalfSpaceTrees."""

import csv
import gzip
import sys

from river import anomaly


def main(path: str) -> None:
    # At its defaults, and without the scaler that it needs for values beyond 0 to 1: the quickest fair use.
    model = anomaly.HalfSpaceTrees(seed=0)
    with (gzip.open if path.endswith(".gz") else open)(path, "rt") as file:
        rows = csv.reader(file)
        names = next(rows)[1:]
        for row in rows:
            sample = dict(zip(names, map(float, row[1:]), strict=True))
            model.score_one(sample)
            model.learn_one(sample)


if __name__ == "__main__":
    main(sys.argv[1])
