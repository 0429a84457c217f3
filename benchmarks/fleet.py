"""What `hostsigma fleet` costs for each size of fleet, with and without each host's own verdict.

    python benchmarks/fleet.py [--hosts 100 1000] [--minutes 6]

The real command polls a real Prometheus with node_exporter's series, in real time, and is scraped every 15 s.
Its hosts are simulated, and start from a week of learning. All sizes run at once.
"""

import argparse
import sys
import tempfile
import time
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path

import numpy as np
import psutil

sys.path.insert(0, str(Path(__file__).parents[1]))

from agent.fleet.hosts.states import HostStates
from agent.fleet.hosts.watched import SAVE_EVERY
from agent.fleet.queries import FleetQueries
from agent.fleet.settings import FleetConfig, FleetSettings
from agent.frame import Frame
from agent.pipeline import Pipeline, State
from agent.schema import MINUTE
from agent.sources.prometheus.client import PrometheusSettings
from tests.fleet.exporters import web_tier
from tests.fleet.running import fleet_config, running_fleet
from tests.programs import backfill, fetch, prometheus, wait_until

WEEK_ROWS, AHEAD_ROWS, START = 10_080, 50, 1_700_000_040
# Each host lives another stretch of one long history, so that they neither learn nor suffer all at once.
STRETCHES = WEEK_ROWS + 37 * np.arange(60)


def learned_states(folder: Path, series: list, now: float) -> list[State]:
    folder.mkdir()
    backfill(folder, series)
    with prometheus(folder) as server:
        queries = FleetQueries(
            config := FleetConfig(FleetSettings(PrometheusSettings(server.url), judge_hosts=True))
        )
        [rows] = queries.take_history(START + MINUTE * np.arange(STRETCHES[-1]), None).values()
    pipelines = [Pipeline(config.as_for_one_host(), MINUTE) for _ in STRETCHES]
    for pipeline, length in zip(pipelines, STRETCHES, strict=True):
        pipeline.process(Frame(now + MINUTE * np.arange(-length, 0), rows[:length], queries.names))
        pipeline.forget_ended_incidents()
    return [pipeline.state() for pipeline in pipelines]


def live_series(series: list, sizes: list[int], now: float):
    times = now + MINUTE * np.arange(-30, AHEAD_ROWS)
    for size_before, size in pairwise([0, *sizes]):
        for host in range(size_before, size):
            end, own = STRETCHES[host % len(STRETCHES)], {"instance": f"host{host}", "size": str(size)}
            for name, labels, _, values in series:
                yield name, labels | own, times, values[end - 30 : end + AHEAD_ROWS]


def seconds_to_save(folder: Path, states: list[State], hosts: int) -> float:
    """For each host."""
    store, started = HostStates(folder), time.process_time()
    for host in range(hosts):
        store.save(("job=node", f"host{host}"), states[host % len(states)])
    store.close()
    return (time.process_time() - started) / hosts


def cpu(process) -> float:
    return sum(psutil.Process(process.pid).cpu_times()[:2])


def main(scratch: Path, sizes: list[int], minutes: int) -> None:
    series, now = list(web_tier(1, STRETCHES[-1] + AHEAD_ROWS, START)), time.time() // 1
    states = learned_states(scratch / "past", series, now)
    backfill(scratch, live_series(series, sizes, now))
    runs = [(size, is_judged) for is_judged in (True, False) for size in sizes]
    saving = {size: seconds_to_save(scratch / f"{size}-True/state", states, size) for size in sizes}
    with prometheus(scratch) as server, ExitStack() as stack:
        fleets = []
        for size, is_judged in runs:
            folder = scratch / f"{size}-{is_judged}"
            selector = f'size=~"{"|".join(str(each) for each in sizes if each <= size)}"'
            keys = {"preset": "node_exporter", "selector": selector, "sustain": 0, "hold": 0}
            config = fleet_config(server.url, judge_hosts=is_judged, **keys)
            fleets.append(stack.enter_context(running_fleet(folder, config)))

        def is_settled(fleet) -> bool:
            status = fleet.status()
            counts = status["verdicts"]["counts"] if status["verdicts"] else {}
            return status["last_success_time"] and not {"learning", "unknown"} & set(counts)

        wait_until(lambda: all(map(is_settled, fleets)), "every host's verdict", 1200, pause=5)
        time.sleep(MINUTE)
        before, started = [cpu(fleet.process) for fleet in fleets], time.monotonic()
        for scrape in range(1, 4 * minutes + 1):
            for fleet in fleets:
                fetch(f"{fleet.url}/metrics")
            time.sleep(max(0, started + 15 * scrape - time.monotonic()))
        print(" hosts  own verdicts  of a core  of that, saving  peak MiB  seconds a poll")
        for (size, is_judged), fleet, spent in zip(runs, fleets, before, strict=True):
            share = (cpu(fleet.process) - spent) / (time.monotonic() - started)
            saves = is_judged * size * saving[size] / (0.75 * SAVE_EVERY)  # None falls within these minutes.
            peak = int(Path(f"/proc/{fleet.process.pid}/status").read_text().split("VmHWM:")[1].split()[0])
            status = fleet.status()
            assert (status["groups"][0]["hosts"], status["health"]["failures"]) == (size, 0)
            poll = status["health"]["poll_seconds"]
            print(f"{size:6} {is_judged!s:>13} {share + saves:10.2%} {saves:16.2%}", end="")
            print(f" {peak / 1024:9.0f} {poll:15.1f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hosts", type=int, nargs="*", default=[100, 1000, 3000])
    parser.add_argument("--minutes", type=int, default=6)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as place:
        main(Path(place), sorted(arguments.hosts), arguments.minutes)
