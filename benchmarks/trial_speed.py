"""A trial from a real Prometheus with node_exporter's series, against river on the same rows from files.

    python benchmarks/trial_speed.py [--hosts 100] [--keep FOLDER]

The hosts are simulated: a week at 1 min, 4 CPUs and 94 series each. Prometheus shares the trial's cores.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

sys.path.insert(0, str(Path(__file__).parents[1]))

from agent.offline.inputs.loading import Reading, read_server
from agent.offline.terminal import collected_notes
from agent.sources.prometheus.client import Prometheus, PrometheusSettings
from agent.sources.prometheus.queries import Queries
from tests.agents import HOSTSIGMA
from tests.fleet.exporters import web_tier
from tests.offline.conftest import whole
from tests.programs import backfill, prometheus

ROWS, START = 10_080, 1_700_000_040
END = START + 60 * (ROWS - 1)
RIVER = "import sys, river_replay; [river_replay.main(path) for path in sys.argv[1:]]"


def timed(name: str, *command: object) -> tuple[float, bytes]:
    started = time.monotonic()
    with subprocess.Popen(
        list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, cwd=Path(__file__).parent
    ) as process:
        output, (_, status, usage) = process.stdout.read(), os.wait4(process.pid, 0)
    assert status == 0, name
    wall, cpu = time.monotonic() - started, usage.ru_utime + usage.ru_stime
    print(f"{name:42} {wall:6.1f} s {cpu:6.1f} s of CPU", flush=True)
    return wall, output


def peak_memory(*command: object) -> float:
    """Of the process and its workers together, in MiB."""
    peak = 0
    with psutil.Popen(
        list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(each.memory_full_info().pss for each in (process, *process.children())))
            time.sleep(0.1)
    return peak / 2**20


def write_files(url: str, hosts: int, folder: Path) -> None:
    folder.mkdir()
    server, reading = Prometheus(PrometheusSettings(url)), Reading(step=60, start=START, end=END)
    for host in range(hosts):
        with collected_notes():
            names, times, values = whole(
                read_server(server, Queries("node_exporter"), reading, {"instance": f"host{host}:9100"})
            )
        table = np.column_stack([times, np.nan_to_num(values)])  # river takes no gaps.
        np.savetxt(
            folder / f"host{host}.csv",
            table,
            ["%d", *["%.6g"] * len(names)],
            ",",
            header=",".join(["timestamp", *names]),
            comments="",
        )


def main(folder: Path, hosts: int) -> None:
    if not (folder / "tsdb").exists():
        backfill(folder, web_tier(hosts, ROWS, START))
    with prometheus(folder) as server:
        if not (files := folder / "files").exists():
            write_files(server.url, hosts, files)
        river, _ = timed("river, from files", sys.executable, "-c", RIVER, *files.iterdir())
        from_files, _ = timed("trial, from those files", *HOSTSIGMA, "trial", files)
        trial = (
            *HOSTSIGMA,
            "trial",
            server.url,
            "--start",
            START,
            "--end",
            END,
            "--report",
            folder / "trial.html",
        )
        before = sum(psutil.Process(server.process.pid).cpu_times()[:2])
        fetched, output = timed("trial, from Prometheus", *trial, "--json")
        assert [host["rows"] for host in json.loads(output)["hosts"]] == [ROWS] * hosts
        print(f"Prometheus: {sum(psutil.Process(server.process.pid).cpu_times()[:2]) - before:.1f} s of CPU")
        print(f"river's time over the trial's: {river / fetched:.2f}; from files, {river / from_files:.2f}")
        few, all_ = peak_memory(*trial, "--selector", 'instance=~"host.:.*"'), peak_memory(*trial)
        print(f"Peak memory of all processes: {few:.0f} MiB for 10 hosts, {all_:.0f} MiB for {hosts}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hosts", type=int, default=100)
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep the data there for the next run")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as place:
        (folder := (arguments.keep or Path(place)).absolute()).mkdir(exist_ok=True)
        main(folder, arguments.hosts)
