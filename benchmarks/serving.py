"""What endpoints and quick commands cost, with 33 features and with 500: `python benchmarks/serving.py`.

The agent samples every 50 ms, so that the page's history fills in 90 s.
"""

import resource
import statistics
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from agent.daemon.agent import BLOCK_ROWS
from agent.daemon.judging.curves import KEPT_POINTS
from tests.agents import QUICK, Agent, hostsigma, running_agent

REPEATS = 9
MANY = {f"extra_{number}": f"cpu_busy_ratio * {number + 1}" for number in range(467)}


def median_ms(clock: Callable[[], float], action: Callable[[], object]) -> float:
    costs = []
    for _ in range(REPEATS):
        before = clock()
        action()
        time.sleep(0.3)  # Lets the work finish, and the caches cool.
        costs.append(1000 * (clock() - before))
    return statistics.median(costs)


def serving_seconds(agent: Agent) -> float:
    """The CPU time of all but the sampling thread. The two clocks agree only while that one sleeps."""
    pid = agent.process.pid
    sampling = Path(f"/proc/{pid}/task/{pid}/schedstat")
    while True:
        before, total = sampling.read_text(), time.clock_gettime(~pid << 3 | 2)
        if before == sampling.read_text():
            return total - int(before.split()[0]) / 1e9


def children_seconds() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def measure(agent: Agent) -> None:
    while agent.metrics()["hostsigma_samples_total"] < KEPT_POINTS * BLOCK_ROWS:
        time.sleep(5)
    print(f"{len(agent.status()['features'])} features, {len(agent.metrics())} series")
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for path in ("/metrics", "/api/status", "/api/history"):
        request = urllib.request.Request(agent.url + path, headers={"Accept-Encoding": "gzip"})
        cost = median_ms(partial(serving_seconds, agent), lambda r=request: opener.open(r).read())
        print(f"  {path:14}{cost:7.1f} ms of the agent's CPU")
    config = agent.folder / "config.yaml"
    for command in (["--help"], ["status", "--state-dir", agent.state_dir], ["check-config", config]):
        print(f"  {command[0]:14}{median_ms(children_seconds, partial(hostsigma, *command)):7.1f} ms of CPU")


if __name__ == "__main__":
    for derived in ({}, MANY):
        with (
            tempfile.TemporaryDirectory() as name,
            running_agent(Path(name), QUICK | {"derived": derived}) as agent,
        ):
            measure(agent)
