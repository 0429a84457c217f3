"""What the whole agent costs on a very large host, and what sampling alone costs on this one.

The large host is a fake /proc and /sys, so the kernel's own work in writing those files is not counted.
"""

import argparse
import random
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import psutil

from agent.sources.host.sampler import HostSampler
from agent.sources.host.settings import SamplingSettings
from tests.agents import running_agent
from tests.host.fake import DISK, INTERFACE, FakeHost

CPUS, DISKS, VETHS, MOUNTS = 256, 100, 2000, 500
SCRAPE_SECONDS, WARMUP_SECONDS = 15, 15
BUDGET_MS = 10  # A second: 1% of a core.


def large_host(root: Path) -> FakeHost:
    host = FakeHost(root, CPUS)
    for number in range(4):
        host.add_interface(f"eth{number}")
    for number in range(VETHS):
        host.add_interface(f"veth{number:08x}", hardware=False)
    for number in range(DISKS):
        host.add_disk(f"nvme{number}n1")
        host.add_disk(f"nvme{number}n1p1", "partition")
    for number in range(MOUNTS):
        (mount := root / "volumes" / str(number)).mkdir(parents=True)
        host.add_mount(mount, f"/dev/mapper/volume{number}")
    work(host)
    return host


def work(host: FakeHost) -> None:
    """A second of it, in which a container is replaced too."""
    busy = random.randrange(40 * CPUS, 45 * CPUS)
    host.cpu.update(user=busy, idle=100 * CPUS - busy)
    del host.interfaces[random.choice(list(host.interfaces)[4:])]
    host.add_interface(f"veth{random.getrandbits(32):08x}", hardware=False)
    traffic = {name: random.randrange(10**8, 2 * 10**8) for name in INTERFACE[:2] + INTERFACE[8:10]}
    operations = {name: random.randrange(200, 220) for name in DISK}
    for counters in host.interfaces.values():
        counters.update(traffic)
    for counters in host.disks.values():
        counters.update(operations)
    host.write()


def every_second(seconds: int, action: Callable[[int], object]) -> None:
    start = time.monotonic()
    for second in range(seconds):
        action(second)
        time.sleep(max(0, start + second + 1 - time.monotonic()))


def sampler_here(seconds: int) -> float:
    sampler = HostSampler(SamplingSettings())
    sampler.sample()
    time.sleep(1)
    start = time.process_time()
    every_second(seconds, lambda _: sampler.sample())
    return (time.process_time() - start) * 1000 / seconds


def agent_on_large_host(root: Path, seconds: int) -> tuple[float, float]:
    host = large_host(root / "host")
    sampling = {"procfs": str(host.procfs), "sysfs": str(host.sysfs)}
    with running_agent(root / "agent", {"sampling": sampling, "learning": {"warmup": "10s"}}) as agent:
        cpu_clock = ~agent.process.pid << 3 | 2  # What clock_getcpuclockid(3) returns.

        def second_passes(second: int) -> None:
            work(host)
            if second % SCRAPE_SECONDS == 0:
                agent.metrics()

        every_second(WARMUP_SECONDS, second_passes)
        start = time.clock_gettime(cpu_clock)
        every_second(seconds, second_passes)
        spent = time.clock_gettime(cpu_clock) - start
        health = [value for name, value in agent.metrics().items() if "collector_success" in name]
        if not (health and all(health)):
            raise SystemExit(f"a collector failed, so the figure would be too low:\n{agent.log}")
        return spent * 1000 / seconds, psutil.Process(agent.process.pid).memory_info().rss / 2**20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=60, help="for each measurement (default: 60)")
    seconds = parser.parse_args().seconds
    with tempfile.TemporaryDirectory() as folder:
        cost, memory = agent_on_large_host(Path(folder), seconds)
    print(f"the agent on the large host: {cost:.2f} ms of CPU a second, {memory:.0f} MiB", flush=True)
    print(f"sampling this host, with the wake-up: {sampler_here(seconds):.2f} ms of CPU a second")
    if cost > BUDGET_MS:
        raise SystemExit(f"over the budget of {BUDGET_MS} ms a second")


if __name__ == "__main__":
    main()
