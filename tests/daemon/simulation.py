"""Sampler, pipeline and metrics in this process, on a made-up host that works steadily by a made-up clock."""

import random
from types import SimpleNamespace

import numpy as np
import psutil

from agent.config.settings import Config
from agent.daemon.judging.monitor import Monitor
from agent.daemon.outputs.metrics import Health, families
from agent.daemon.storage.folder import StateFolder
from agent.daemon.storage.startup import starting_state
from agent.frame import Frame
from agent.sources.host.sampler import HostSampler
from agent.web.exposition import encode
from tests.host.fake import FakeHost

# Each counter's rise in a second.
CPU = {"user": 60, "system": 15, "iowait": 4, "idle": 121}
TRAFFIC = {"rx_bytes": 8e6, "tx_bytes": 3e7, "rx_packets": 9e3, "tx_packets": 2e4}
DISK = {"reads": 50, "read_sectors": 9e3, "read_ms": 40, "writes": 200, "write_sectors": 3e4, "busy_ms": 150}
KERNEL = {"ctxt": 2e4, "cpu_stall": 2e4, "io_stall": 1e4, "retransmits": 5}
MEMORY_USED, LOAD = 0.6, 0.8


def start_in(sample, folder, initial=None):
    return starting_state(Config(), folder, folder.load(), initial, sample)


class Simulation:
    """`configure` is given the settings that lead to the host, and gives the config."""

    def __init__(self, root, monkeypatch, configure):
        self.host, self.chance = FakeHost(root / "host"), random.Random(0)
        self.config = configure(procfs=self.host.procfs, sysfs=self.host.sysfs)
        self.step, self.folder = self.config.sampling.interval, StateFolder(root / "state")
        self.uptime, self.booted_at = 1e6, 1.7e9
        self.host.add_interface("eth0")
        self.host.add_disk("sda")
        clock = SimpleNamespace(monotonic=lambda: self.uptime, time=lambda: self.booted_at + self.uptime)
        monkeypatch.setattr("agent.daemon.judging.monitor.time", clock)
        monkeypatch.setattr(psutil, "PROCFS_PATH", psutil.PROCFS_PATH)  # A collector may move it.
        self.start_agent()

    def start_agent(self):
        saved = self.folder.load()
        self.sampler = HostSampler(self.config.sampling, lambda: self.uptime, saved.features if saved else ())
        first = self._sample(1)
        state = starting_state(self.config, self.folder, saved, None, first)
        self.monitor = Monitor(self.config, state, first)

    def run(self, seconds, block_rows=5):
        for _ in range(round(seconds / self.step / block_rows)):
            self.monitor.process(self._sample(block_rows), self.sampler.services)

    def work(self, seconds):
        """Only the host goes on. After a boot, memory fills and the load average climbs for minutes."""
        self.uptime += seconds
        host, host.uptime = self.host, self.uptime
        rises = [(host.cpu, CPU), (host.counters, KERNEL), (host.disks["sda"], DISK)]
        for counters, rates in [*rises, *((counters, TRAFFIC) for counters in host.interfaces.values())]:
            for name, rate in rates.items():
                counters[name] += round(rate * seconds * self.chance.uniform(0.9, 1.1))
        used = MEMORY_USED * min(1, 0.2 + self.uptime / 240) + self.chance.uniform(0, 0.005)
        host.memory |= {"MemTotal": 10**7, "MemAvailable": round(10**7 * (1 - used))}
        host.load = round(LOAD * (1 - np.exp(-self.uptime / 60)) * self.chance.uniform(0.9, 1.1), 2)

    def reboot(self, downtime):
        self.folder.save(self.monitor.state())
        self.booted_at, self.uptime = self.booted_at + self.uptime + downtime, 0
        host = self.host
        for counters in (host.cpu, host.counters, *host.disks.values(), *host.interfaces.values()):
            counters.clear()
        self.start_agent()

    def scrape(self):
        health = Health(0, 0, self.sampler.collector_success, True, True, True)
        return encode(list(families(self.monitor.snapshot(), health)), "").body.decode()

    def _sample(self, count):
        times, rows = [], []
        for _ in range(count):
            self.work(self.step)
            for path in self.host.procfs.rglob("*"):
                if path.is_file():
                    path.unlink()  # To replace a file, ext4 first writes the new one out, which is slow.
            self.host.write()
            names, values = self.sampler.sample()
            times.append(self.booted_at + self.uptime)
            rows.append(values)
        return Frame(np.array(times), np.array(rows), names)
