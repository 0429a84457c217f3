"""What endpoints and quick commands cost, with few features and with 500: `python benchmarks/serving.py`.

The agent samples every 50 ms, so that the page's history fills in 90 s. Last comes the time that a scrape
takes behind a crowd of wrong passwords.
"""

import base64
import http.client
import resource
import statistics
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

import bcrypt

sys.path.insert(0, str(Path(__file__).parents[1]))

from agent.daemon.blocks import BLOCK_ROWS
from agent.daemon.records.recent import KEPT_POINTS
from tests.agents import QUICK, Agent, hostsigma, running_agent

REPEATS = 9
GUESSES, BCRYPT_COST = 300, 10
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


def succeed(*command: object) -> None:
    assert not (done := hostsigma(*command)).stderr, done.stderr


def measure(agent: Agent) -> None:
    while agent.metrics()["hostsigma_samples_total"] < KEPT_POINTS * BLOCK_ROWS:
        time.sleep(5)
    print(f"{len(agent.status()['features'])} features, {len(agent.metrics())} series")
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for path in ("/metrics", "/api/status", "/api/history", "/api/incidents", "/", "/-/healthy"):
        request = urllib.request.Request(agent.url + path, headers={"Accept-Encoding": "gzip"})
        cost = median_ms(partial(serving_seconds, agent), lambda r=request: opener.open(r).read())
        print(f"  {path:16}{cost:7.1f} ms of the agent's CPU")
    commands = [["--help"], ["example", "config"], ["check-config", agent.folder / "config.yaml"]]
    for command in ["status"], ["reload"], ["relearn", "swap_used_ratio"], ["maintenance", "1m"]:
        commands.append([*command, "--state-dir", agent.state_dir])
    for command in commands:
        print(f"  {command[0]:16}{median_ms(children_seconds, partial(succeed, *command)):7.1f} ms of CPU")


def scrape_behind_guesses(agent: Agent, password: str) -> float:
    """In seconds, from the guessers' own address."""

    def send(password: str) -> http.client.HTTPConnection:
        connection = held.enter_context(closing(http.client.HTTPConnection(agent.address, timeout=60)))
        credentials = base64.b64encode(f"prometheus:{password}".encode()).decode()
        connection.request("GET", "/metrics", headers={"Authorization": f"Basic {credentials}"})
        return connection

    with ExitStack() as held:
        for number in range(GUESSES):
            send(f"guess {number} at {time.time()}")
        started = time.monotonic()
        assert send(password).getresponse().status == http.HTTPStatus.OK
        return time.monotonic() - started


def measure_guessing(folder: Path) -> None:
    (folder / "token").write_text("token")
    users = {"prometheus": bcrypt.hashpw(b"right", bcrypt.gensalt(BCRYPT_COST)).decode()}
    print(f"A scrape behind {GUESSES} wrong passwords")
    with running_agent(folder, {"web": {"basic_auth_users": users, "bearer_token_file": "token"}}) as agent:
        for kind, password in {"new password": "right", "known one": "right", "token": "token"}.items():
            print(f"  {kind:14}{1000 * scrape_behind_guesses(agent, password):7.1f} ms")


if __name__ == "__main__":
    for derived in ({}, MANY):
        with (
            tempfile.TemporaryDirectory() as name,
            running_agent(Path(name), QUICK | {"derived": derived}) as agent,
        ):
            measure(agent)
    with tempfile.TemporaryDirectory() as name:
        measure_guessing(Path(name))
