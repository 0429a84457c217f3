"""The agent's CPU and memory beside Netdata's, both sampling every second. Needs Debian's netdata-core.

Both run in a network namespace that has only loopback, since Netdata would otherwise call home.
"""

import argparse
import configparser
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import psutil
from many_services import start_service, work

from tests.agents import running_agent
from tests.host.cgroups import FakeCgroups

SCRAPE_SECONDS, SERVICES = 15, 40
OPTIONAL_PLUGINS = "apps", "cgroups", "idlejitter", "nfacct", "perf", "slabinfo", "statsd", "tc"
OURS, ON_A_TREE = "hostsigma", f"hostsigma, on a fake tree of {SERVICES} cgroups"
LEANEST, NAMING = "Netdata", "Netdata with apps and cgroups"


@contextmanager
def netdata(folder: Path, port: int, *plugins: str) -> Iterator[psutil.Process]:
    """The host's own metrics and these plugins, without machine learning or alerts."""
    folder.mkdir()
    config = configparser.ConfigParser()
    config["global"] = {"run as user": "root", "update every": "1"}
    config["directories"] = dict.fromkeys(("cache", "lib", "log"), str(folder))
    config["web"] = {"bind to": f"127.0.0.1:{port}"}
    config["plugins"] = dict.fromkeys(("enable running new plugins", *OPTIONAL_PLUGINS), "no")
    config["plugins"].update(dict.fromkeys(plugins, "yes"))
    config.read_dict({section: {"enabled": "no"} for section in ("health", "ml", "statsd")})
    with (path := folder / "netdata.conf").open("w") as file:
        config.write(file)
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = psutil.Popen(["netdata", "-D", "-c", path], env=os.environ | {"DO_NOT_TRACK": "1"}, **quiet)
    try:
        yield process
    finally:
        process.terminate()
        process.wait(60)


def fake_tree(sysfs: Path) -> FakeCgroups:
    """Its devices are the real ones."""
    sysfs.mkdir()
    for name in ("block", "class"):
        (sysfs / name).symlink_to(f"/sys/{name}")
    return FakeCgroups(sysfs)


def totals(process: psutil.Process) -> tuple[float, float]:
    """CPU seconds and resident MiB, with its children's."""
    members = [process, *process.children(recursive=True)]
    seconds = sum(time.clock_gettime(~member.pid << 3 | 2) for member in members)  # clock_getcpuclockid(3)
    return seconds, sum(member.memory_info().rss for member in members) / 2**20


def one_run(folder: Path, warmup: int, seconds: int) -> dict[str, tuple[float, float]]:
    """Each one's ms of CPU a second, and its MiB."""
    chance, opener = random.Random(0), urllib.request.build_opener(urllib.request.ProxyHandler({}))
    tree = fake_tree(folder / "sys")
    services = [start_service(tree, chance) for _ in range(SERVICES)]
    tree.write()
    with ExitStack() as stack:
        agents = {
            OURS: stack.enter_context(running_agent(folder / "agent", {})),
            ON_A_TREE: stack.enter_context(
                running_agent(folder / "other", {"sampling": {"sysfs": str(folder / "sys")}})
            ),
        }
        processes = {title: psutil.Process(agent.process.pid) for title, agent in agents.items()}
        processes[LEANEST] = stack.enter_context(netdata(folder / "leanest", 19999))
        processes[NAMING] = stack.enter_context(netdata(folder / "naming", 19998, "apps", "cgroups"))

        def scrape_for(seconds: int) -> None:
            for _ in range(seconds // SCRAPE_SECONDS):
                for agent in agents.values():  # Apart, or one would warm the caches for the other.
                    time.sleep(SCRAPE_SECONDS / len(agents))
                    headers = {"Accept-Encoding": "gzip"}
                    opener.open(urllib.request.Request(f"{agent.url}/metrics", headers=headers)).read()
                work(tree, services, chance)

        scrape_for(warmup)
        start, before = time.monotonic(), {title: totals(each)[0] for title, each in processes.items()}
        scrape_for(seconds)
        elapsed, after = time.monotonic() - start, {title: totals(each) for title, each in processes.items()}
    return {title: (1000 * (spent - before[title]) / elapsed, size) for title, (spent, size) in after.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--warmup", type=int, default=330)
    parser.add_argument("--seconds", type=int, default=300)
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if not shutil.which("netdata"):
        print("skipped: netdata is not installed")
        return
    if not arguments.inside:
        os.execvp("unshare", ["unshare", "--net", "--map-root-user", sys.executable, *sys.argv, "--inside"])
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)

    has_tree = Path("/sys/fs/cgroup/cgroup.controllers").exists()
    print(f"This host's services are known by {'cgroup v2' if has_tree else 'the account of processes'}.")
    runs = []
    for _ in range(arguments.runs):
        with tempfile.TemporaryDirectory() as folder:
            runs.append(costs := one_run(Path(folder), arguments.warmup, arguments.seconds))
        for title, (cpu, size) in costs.items():
            print(f"{title:42}{cpu:6.2f} ms of CPU a second{size:6.1f} MiB", flush=True)
    for ours in (OURS, ON_A_TREE):
        for theirs in (LEANEST, NAMING):
            ratios = [costs[ours][0] / costs[theirs][0] for costs in runs]
            each = ", ".join(f"{ratio:.2f}" for ratio in ratios)
            print(f"{ours}: {statistics.median(ratios):.2f} of {theirs} ({each})")


if __name__ == "__main__":
    main()
