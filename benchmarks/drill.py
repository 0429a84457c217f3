"""The live drill: half an hour must bring no incident, and then each fault must open one within 30 s.

Needs root, iproute2 and an otherwise quiet machine. It runs in network namespaces of its own, joined by a
veth pair. Each fault meets a copy of what the agent had learned by the end of the quiet half hour.
"""

import argparse
import gzip
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import psutil
from loads import PEER_ADDRESS

from tests.agents import running_agent

CONFIG = {"sampling": {"network": {"include": ["drill0"]}}}
FAULTS = {
    "cpu": "cpu_busy_ratio",
    "memory": "memory_used_ratio",
    "disk": "disk_write_bytes_per_second",
    "network": "network_transmit_bytes_per_second",
}
DEADLINE, LEAD_IN, KEPT_ROWS = 30, 15, 600


@contextmanager
def namespaces() -> Iterator[str]:
    near, far = (f"hostsigma-drill-{end}" for end in ("near", "far"))
    script = f"""netns add {near}
        netns add {far}
        -n {near} link add drill0 type veth peer name drill1 netns {far}
        -n {near} address add 192.0.2.1/30 dev drill0
        -n {far} address add {PEER_ADDRESS}/30 dev drill1
        -n {near} link set lo up
        -n {near} link set drill0 up
        -n {far} link set drill1 up"""
    try:
        for line in script.splitlines():
            subprocess.run(["ip", *line.split()], check=True)
        yield near
    finally:
        for name in (near, far):
            subprocess.run(["ip", "netns", "delete", name], check=False)


@contextmanager
def load(name: str, seconds: float) -> Iterator[None]:
    with psutil.Popen([sys.executable, Path(__file__).with_name("loads.py"), name, str(seconds)]) as process:
        try:
            yield
        finally:
            with suppress(psutil.NoSuchProcess):
                for member in [process, *process.children()]:
                    member.kill()


def stay_quiet(folder: Path, minutes: float) -> bool:
    with running_agent(folder, CONFIG, "--record", folder / "samples.csv") as agent:
        time.sleep(minutes * 60)
        incidents = agent.status()["incidents"]
        agent.stop()
    print(f"{minutes:g} quiet minutes: {[i['explanation'] for i in incidents] or 'no incident'}", flush=True)
    return not incidents


def meet(fault: str, folder: Path, learned: Path) -> bool:
    shutil.copytree(learned / "state", folder / "state", ignore=shutil.ignore_patterns("*.sock"))
    with running_agent(folder, CONFIG, "--record", folder / "samples.csv") as agent:
        time.sleep(LEAD_IN)
        known, start = len(agent.status()["incidents"]), time.monotonic()
        with load(fault, DEADLINE + 5):
            while len(incidents := agent.status()["incidents"]) == known:
                if time.monotonic() - start > DEADLINE:
                    print(f"{fault}: no incident", flush=True)
                    return False
                time.sleep(0.5)
            delay, first = time.monotonic() - start, incidents[0]["leads"][0]["feature"]
            incident = incidents[0]
        agent.stop()
    print(f"{fault}: after {delay:.0f} s, {incident['explanation']}", flush=True)
    top = [process["name"] for process in incident["processes"][:1]]
    return first == FAULTS[fault] and (fault not in ("cpu", "memory") or top == [f"load-{fault}"])


def keep(samples: Path, path: Path) -> None:
    """The last ten minutes, to four digits."""
    header, *lines = samples.read_text().splitlines()
    rows = [line.split(",") for line in lines[-KEPT_ROWS:]]
    short = [",".join([f"{float(time):.0f}", *(v and f"{float(v):.4g}" for v in row)]) for time, *row in rows]
    path.write_bytes(gzip.compress("\n".join([header, *short, ""]).encode(), mtime=0))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=["idle", "web"])
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="save short recordings there")
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if not arguments.inside:
        with namespaces() as near:
            return subprocess.call(["ip", "netns", "exec", near, sys.executable, *sys.argv, "--inside"])

    workload = load("web", arguments.minutes * 60 + 300) if arguments.workload == "web" else nullcontext()
    with tempfile.TemporaryDirectory() as name, workload:
        passed = [stay_quiet(Path(name, "quiet"), arguments.minutes)]
        passed += [meet(fault, Path(name, fault), Path(name, "quiet")) for fault in FAULTS]
        for samples in Path(name).glob("*/samples.csv") if arguments.keep else ():
            keep(samples, arguments.keep / f"{arguments.workload}-{samples.parent.name}.csv.gz")
    print(f"{sum(passed)} of {len(passed)} hold")
    return int(not all(passed))


if __name__ == "__main__":
    sys.exit(main())
