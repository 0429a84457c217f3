"""Wall time, CPU time and peak memory of the history commands, each as a whole process."""

import argparse
import compileall
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from sample_history import FAULT_EVERY, FAULT_LENGTH, NAMES, START

HERE = Path(__file__).parent
HOSTSIGMA = [sys.executable, "-m", "agent"]
ROWS, COLUMNS = 47_000, 38  # The size of a server in the Server Machine Dataset.
TURNS = 5


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float  # Of all its processes.
    mebibytes: float  # Of the largest.

    def __str__(self) -> str:
        return f"{self.seconds:7.2f} s{self.cpu_seconds:7.2f} s of CPU{self.mebibytes:5.0f} MiB"


def cost_of(command: list[object]) -> Cost:
    with tempfile.TemporaryFile() as log:
        start = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - start, os.waitstatus_to_exitcode(status)
        if process.returncode:
            log.seek(0)
            sys.exit(f"{command} failed: {log.read().decode()[-500:]}")
    return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def measure(title: str, command: list[object]) -> None:
    print(f"{title:44}{cost_of(command)}", flush=True)


def written(path: Path, writer: str, *arguments: int) -> Path:
    """In a process of its own, as a child's peak memory starts from its parent's."""
    call = f"from sample_history import *; {writer}(Path({str(path)!r}), *{arguments})"
    subprocess.run([sys.executable, "-c", call], cwd=HERE, check=True)
    return path


def generated(folder: Path, rows: int, columns: int) -> Path:
    return written(folder / f"{rows}x{columns}.csv", "write_history", rows, 60, columns - len(NAMES))


def replay(path: Path) -> list[object]:
    return [*HOSTSIGMA, "replay", path, "--output", os.devnull]


def race(title: str, path: Path, turns: int = TURNS) -> float:
    """They take turns, and the quickest run of each counts."""
    river = [sys.executable, HERE / "river_replay.py", path]
    ours, theirs = map(
        min, zip(*[(cost_of(replay(path)), cost_of(river)) for _ in range(turns)], strict=True)
    )
    ratio = theirs.seconds / ours.seconds
    print(f"{title:28}{ours}, river {theirs.seconds:5.2f} s: {ratio:.2f} times as fast", flush=True)
    return ratio


def against_river(folder: Path, _: argparse.Namespace) -> None:
    race("a day of a host at 1 s", written(folder / "day.csv", "write_host_history", 86_400, 1))
    race("a month of a host at 1 min", written(folder / "month.csv", "write_host_history", 43_200, 60))
    race("200,000 rows of 5", generated(folder, 200_000, 5))
    race("10,000 rows of 240", generated(folder, 10_000, 240))


def real_servers(_: Path, arguments: argparse.Namespace) -> None:
    paths = sorted(arguments.data.glob("smd/*.csv.gz")) if arguments.data else []
    if ratios := [race(path.name, path, turns=3) for path in paths]:
        print(f"{statistics.median(ratios):.2f} times as fast on the median server")


def by_rows(folder: Path, arguments: argparse.Namespace) -> None:
    for rows in (arguments.rows // 10, arguments.rows):
        measure(f"replay {rows:,} rows of 5", replay(generated(folder, rows, len(NAMES))))


def by_columns(folder: Path, _: argparse.Namespace) -> None:
    for columns in (125, 250, 500):
        measure(f"replay 10,000 rows of {columns}", replay(generated(folder, 10_000, columns)))


def other_commands(folder: Path, _: argparse.Namespace) -> None:
    labels = folder / "incidents.csv"
    starts = range(START + FAULT_EVERY, START + ROWS * 60, FAULT_EVERY)
    labels.write_text("start,end\n" + "".join(f"{start},{start + FAULT_LENGTH}\n" for start in starts))
    for rows in (ROWS // 10, ROWS):
        path = generated(folder, rows, COLUMNS)
        for title, options in {
            "replay --report": ["--report", folder / "report.html"],
            "evaluate": ["--labels", labels],
            "tune": ["--labels", labels],
            "tune --rule": ["--rule", "gaussian", "--labels", labels],
            "inspect": [],
        }.items():
            measure(f"{title}, {rows:,} rows of {COLUMNS}", [*HOSTSIGMA, title.split()[0], path, *options])


def main() -> None:
    parts = {
        "river": against_river,
        "servers": real_servers,
        "rows": by_rows,
        "columns": by_columns,
        "commands": other_commands,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--data", type=Path, help="for the part 'servers', as servers.py describes it")
    parser.add_argument("--rows", type=int, default=1_000_000, help="the larger input of the part 'rows'")
    arguments = parser.parse_args()
    compileall.compile_dir(HERE.parent / "agent", quiet=1)  # As an installation does.
    with tempfile.TemporaryDirectory() as folder:
        for name in [arguments.only] if arguments.only else parts:
            parts[name](Path(folder), arguments)


if __name__ == "__main__":
    main()
