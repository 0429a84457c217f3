import threading

import psutil
import pytest

from agent.sources.host.sampler import HostSampler
from agent.sources.host.settings import SamplingSettings
from tests.host.fake import FakeHost


class Rig:
    """A sampler over a fake host, on a clock that moves only when told to."""

    def __init__(self, root):
        self.host, self.now = FakeHost(root), 1000.0
        self.stuck_threads = set()

    def start(self, known=(), **settings):
        roots = {"procfs": self.host.procfs, "sysfs": self.host.sysfs}
        self.sampler = HostSampler(SamplingSettings(**roots, **settings), lambda: self.now, known)
        return self.tick(0)

    def tick(self, seconds=1.0, write=True):
        if write:
            self.host.write()
        self.now += seconds
        self.names, values = self.sampler.sample()
        for thread in threading.enumerate():
            while thread.name == "statvfs" and thread.is_alive() and thread not in self.stuck_threads:
                thread.join(0.001)
        return dict(zip(self.names, values, strict=True))

    def run(self, ticks):
        return [self.tick(write=not number) for number in range(ticks)][-1]


@pytest.fixture(autouse=True)
def _restore_procfs(monkeypatch):
    monkeypatch.setattr(psutil, "PROCFS_PATH", "/proc")


@pytest.fixture
def rig(tmp_path):
    return Rig(tmp_path)
