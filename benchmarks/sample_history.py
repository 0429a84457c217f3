"""Write a made-up server's history as history.csv, and the faults put into it as incidents.csv."""

import argparse
import gzip
from collections.abc import Iterator
from pathlib import Path

import numpy as np

START = 1_704_067_200  # A Monday, at midnight UTC.
QUIET = Path(__file__).parents[1] / "tests/harm/recordings/quiet.csv.gz"
SETTLED = 60  # Rows of that recording, until every feature has a value.
CHUNK_ROWS = 100_000
FAULT_EVERY, FAULT_LENGTH = 31 * 3600, 40 * 60
NAMES = (
    "cpu_busy_ratio",
    "memory_used_ratio",
    "network_receive_bytes_per_second",
    "network_transmit_bytes_per_second",
    "disk_latency_seconds",
)


def chunks(rows: int, step: int, extra_columns: int = 0) -> Iterator[np.ndarray]:
    """Traffic follows the day, and the CPU follows the traffic. Faults hit three features in turn."""
    rng = np.random.default_rng(0)
    for first in range(0, rows, CHUNK_ROWS):
        seconds = np.arange(first, min(first + CHUNK_ROWS, rows)) * step
        noise = rng.normal(size=(len(NAMES) + extra_columns, len(seconds)))
        traffic = 2e7 * (1 - 0.4 * np.cos(seconds / 86400 * 2 * np.pi)) * np.exp(0.08 * noise[0])
        number, since = np.divmod(seconds, FAULT_EVERY)
        busy, leak, slow = ((number > 0) & (since <= FAULT_LENGTH) & (number % 3 == n) for n in range(3))
        yield np.column_stack(
            [
                START + seconds,
                np.minimum(1, 0.05 + traffic / 1e8 + 0.015 * noise[1] + 0.5 * busy),
                0.4 + 0.01 * noise[2] + 0.3 * leak,
                traffic,
                3 * traffic * np.exp(0.05 * noise[3]),
                0.004 * np.exp(0.6 * noise[4] + 4 * slow),
                *(100 + traffic / 1e6 + noise[len(NAMES) :]),
            ]
        )


def write_history(path: Path, rows: int, step: int = 60, extra_columns: int = 0) -> None:
    names = [*NAMES, *(f"extra_{n}" for n in range(extra_columns))]
    with path.open("w") as file:
        file.write(",".join(["timestamp", *names]) + "\n")
        for chunk in chunks(rows, step, extra_columns):
            np.savetxt(file, chunk, ["%d"] + ["%.6g"] * len(names), delimiter=",")


def write_host_history(path: Path, rows: int, step: int) -> None:
    """The host's own features: moments of a quiet recording in random order, with traffic by the day."""
    rng, recorded = np.random.default_rng(0), np.genfromtxt(QUIET, delimiter=",", skip_header=1)[SETTLED:, 1:]
    with gzip.open(QUIET, "rt") as file:
        header = file.readline().strip()
    seconds = np.arange(rows) * step
    starts = rng.integers(len(recorded) - step, size=rows)
    values = sum(np.nan_to_num(recorded[starts + second]) for second in range(step)) / step
    is_work = np.char.endswith(header.split(",")[1:], "_per_second")
    values[:, is_work] *= 1 - 0.4 * np.cos(seconds[:, None] / 86400 * 2 * np.pi)
    formats = ["%d"] + ["%.6g"] * values.shape[1]
    np.savetxt(path, np.column_stack([START + seconds, values]), formats, ",", header=header, comments="")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--days", type=int, default=21)
    arguments = parser.parse_args()
    seconds, step = arguments.days * 86400, 300
    arguments.folder.mkdir(parents=True, exist_ok=True)
    write_history(arguments.folder / "history.csv", seconds // step, step)
    starts = range(START + FAULT_EVERY, START + seconds, FAULT_EVERY)
    spans = "".join(f"{start},{start + FAULT_LENGTH}\n" for start in starts)
    (arguments.folder / "incidents.csv").write_text("start,end\n" + spans)


if __name__ == "__main__":
    main()
