"""What `hostsigma fleet` costs for each size of fleet, and how well it tells odd hosts from healthy ones.

    python benchmarks/fleet.py [--hosts 100 1000] [--fleets 5] [--days 1]

The hosts are simulated, with 15 features. The cost, and the slow `--days`, go through a real Prometheus.
"""

import argparse
import sys
import tempfile
import time
from itertools import product
from pathlib import Path

import numpy as np
import psutil

sys.path.insert(0, str(Path(__file__).parents[1]))

from agent.fleet.poller import Poller
from agent.fleet.settings import FleetConfig, FleetSettings
from agent.sources.prometheus.client import PrometheusSettings
from tests.fleet.running import as_series, fleet_config, running_fleet
from tests.fleet.simulation import flags_raised, simulate
from tests.programs import backfill, fetch, prometheus, wait_until

POLLS = 10
SCRAPES_A_POLL = 4


def cost(folder: Path, hosts: int) -> str:
    """The real command, sped up: it does a minute's work, one poll and four scrapes, every few seconds."""
    backfill(folder, as_series(simulate(hosts, 20), time.time() - 5 * 60, "web"))
    with prometheus(folder) as server:
        config = fleet_config(server.url, interval=f"{max(1, hosts // 500)}s", sustain=0, hold=0)
        with running_fleet(folder, config) as fleet:
            processes = [psutil.Process(one.process.pid) for one in (fleet, server)]

            def next_poll() -> None:
                # The status names the last poll at a small cost, which is counted against the command.
                last = fleet.status()["last_success_time"]
                wait_until(lambda: fleet.status()["last_success_time"] != last, "a poll", 600, pause=0.25)

            next_poll()
            before = [sum(process.cpu_times()[:2]) for process in processes]
            for _ in range(POLLS):
                next_poll()
                for _ in range(SCRAPES_A_POLL):
                    fetch(f"{fleet.url}/metrics")
            own, theirs = (
                (sum(p.cpu_times()[:2]) - b) / POLLS for p, b in zip(processes, before, strict=True)
            )
            peak = int(Path(f"/proc/{fleet.process.pid}/status").read_text().split("VmHWM:")[1].split()[0])
            assert fleet.status()["groups"][0]["hosts"] == hosts
    return f"{hosts:6} {own * 1000:12.0f} {own / 60:10.2%} {peak / 1024:9.0f} {theirs * 1000:16.0f}"


def quality(hosts: int, load_spread: float, fleets: int) -> str:
    healthy = sum(len(flags_raised(simulate(hosts, 1440, seed, load_spread))[0]) for seed in range(fleets))
    fault, trials = 0.55 * (np.arange(hosts) == 0), range(10 * fleets)
    faulty = [flags_raised(simulate(hosts, 30, seed, load_spread, extra_cpu=fault))[0] for seed in trials]
    found = sum(any(peer.host == "host0" for peer in raised) for raised in faulty)
    surges = sum(len(flags_raised(simulate(hosts, 30, seed, load_spread, surge=3))[0]) for seed in trials)
    a_day, a_surge = healthy / fleets, surges / len(trials)
    return f"{hosts:6} {load_spread:12} {a_day:12.1f} {a_surge:14.2f} {found / len(trials):17.0%}"


def flags_in_a_healthy_day(folder: Path, seed: int) -> int:
    start, minutes = time.time() - 86400, 1440
    backfill(folder, as_series(simulate(200, minutes, seed), start, "web"))
    with prometheus(folder) as server:
        poller = Poller(FleetConfig(FleetSettings(PrometheusSettings(server.url), "hostsigma")))
        views = (poller.poll(start + 60 * minute + 1) for minute in range(minutes))
        return len({(p.host, p.flagged_since) for view in views for p in view.peers if p.flagged})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hosts", type=int, nargs="*", default=[100, 300, 1000, 3000])
    parser.add_argument("--fleets", type=int, default=5, help="healthy days for each kind of group")
    parser.add_argument("--days", type=int, default=0, help="healthy days of 200 hosts, each a new fleet")
    arguments = parser.parse_args()
    print(" hosts  CPU ms/poll  of a core  peak MiB  Prometheus's ms")
    for count in arguments.hosts:
        with tempfile.TemporaryDirectory() as scratch:
            print(cost(Path(scratch), count), flush=True)
    print(" hosts  load spread  flags a day  flags a surge  CPU faults found")
    for count, spread in product((10, 30, 200), (0.3, 0.6)) if arguments.fleets else ():
        print(quality(count, spread, arguments.fleets), flush=True)
    for day in range(arguments.days):
        with tempfile.TemporaryDirectory() as scratch:
            print(f"healthy day {day + 1}: {flags_in_a_healthy_day(Path(scratch), day)} flags", flush=True)
