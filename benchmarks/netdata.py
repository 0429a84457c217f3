"""The agent's CPU and memory beside Netdata's, both sampling every second. Needs Debian's netdata-core.

Both run in a network namespace that has only loopback, since Netdata would otherwise call home.
"""

import argparse
import configparser
import os
import shutil
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import psutil

from tests.agents import running_agent

SCRAPE_SECONDS = 15
OPTIONAL_PLUGINS = "apps", "cgroups", "idlejitter", "nfacct", "perf", "slabinfo", "statsd", "tc"


def start_netdata(folder: Path) -> psutil.Popen:
    """At its leanest: the host's own metrics, without machine learning, alerts or optional plugins."""
    config = configparser.ConfigParser()
    config["global"] = {"run as user": "root", "update every": "1"}
    config["directories"] = dict.fromkeys(("cache", "lib", "log"), str(folder))
    config["plugins"] = dict.fromkeys(("enable running new plugins", *OPTIONAL_PLUGINS), "no")
    config.read_dict({section: {"enabled": "no"} for section in ("health", "ml", "statsd")})
    with (path := folder / "netdata.conf").open("w") as file:
        config.write(file)
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    return psutil.Popen(["netdata", "-D", "-c", path], env=os.environ | {"DO_NOT_TRACK": "1"}, **quiet)


def totals(process: psutil.Process) -> tuple[float, float]:
    """CPU seconds and resident MiB, with its children's."""
    members = [process, *process.children(recursive=True)]
    seconds = sum(time.clock_gettime(~member.pid << 3 | 2) for member in members)  # clock_getcpuclockid(3)
    return seconds, sum(member.memory_info().rss for member in members) / 2**20


def scrape(url: str, seconds: int) -> None:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for _ in range(seconds // SCRAPE_SECONDS):
        time.sleep(SCRAPE_SECONDS)
        opener.open(urllib.request.Request(f"{url}/metrics", headers={"Accept-Encoding": "gzip"})).read()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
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

    with tempfile.TemporaryDirectory() as name, running_agent(Path(name, "agent"), {}) as agent:
        processes = {"hostsigma": psutil.Process(agent.process.pid), "Netdata": start_netdata(Path(name))}
        try:
            scrape(agent.url, arguments.warmup)
            start, before = time.monotonic(), [totals(process)[0] for process in processes.values()]
            scrape(agent.url, arguments.seconds)
            elapsed, after = time.monotonic() - start, [totals(process) for process in processes.values()]
        finally:
            processes["Netdata"].terminate()
            processes["Netdata"].wait(60)
    costs = [1000 * (end - begin) / elapsed for begin, (end, _) in zip(before, after, strict=True)]
    for title, cost, (_, mebibytes) in zip(processes, costs, after, strict=True):
        print(f"{title:10}{cost:6.2f} ms of CPU a second{mebibytes:5.0f} MiB")
    print(f"{costs[0] / costs[1]:.2f} of Netdata's CPU")


if __name__ == "__main__":
    main()
