"""CPU time and peak memory of the history commands, each as a whole process."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from sample_history import FAULT_EVERY, FAULT_LENGTH, NAMES, START

HERE = Path(__file__).parent
HOSTSIGMA = [sys.executable, "-m", "agent"]
ROWS, COLUMNS = 47_000, 38  # The size of a server in the Server Machine Dataset.


def measure(title: str, command: list[object], repeats: int = 1) -> float:
    """Prints and gives the least CPU time of the repeats."""
    usages = []
    for _ in range(repeats):
        with tempfile.TemporaryFile() as log:
            process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=log)
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
            if process.returncode:
                log.seek(0)
                sys.exit(f"{title} failed: {log.read().decode()[-500:]}")
        usages.append((usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024))
    seconds, mebibytes = min(usages)
    print(f"{title:44}{seconds:8.2f} s{mebibytes:7.0f} MiB", flush=True)
    return seconds


def generated(folder: Path, rows: int, columns: int) -> Path:
    """In a process of its own, as a child's peak memory starts from its parent's."""
    path = folder / f"{rows}x{columns}.csv"
    call = f"write_history(Path({str(path)!r}), {rows}, 60, {columns - len(NAMES)})"
    subprocess.run([sys.executable, "-c", f"from sample_history import *; {call}"], cwd=HERE, check=True)
    return path


def replay(path: Path) -> list[object]:
    return [*HOSTSIGMA, "replay", path, "--output", os.devnull]


def against_river(folder: Path, arguments: argparse.Namespace) -> None:
    path = arguments.input or generated(folder, ROWS, COLUMNS)
    ours = measure(f"replay {path.name}", replay(path), 3)
    theirs = measure("river's HalfSpaceTrees", [arguments.river_python, HERE / "river_replay.py", path], 3)
    print(f"replay is {theirs / ours:.1f} times as fast")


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
    parts = {"river": against_river, "rows": by_rows, "columns": by_columns, "commands": other_commands}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--input", type=Path, help="the CSV for the race with river (default: a made-up one)")
    parser.add_argument("--river-python", default=sys.executable, help="a Python that has river")
    parser.add_argument("--rows", type=int, default=1_000_000, help="the larger input of the part 'rows'")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for name in [arguments.only] if arguments.only else parts:
            parts[name](Path(folder), arguments)


if __name__ == "__main__":
    main()
