"""A real agent on a made-up host, whose memory and clock the test controls."""

import sys
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.agents import running_agent
from tests.host.fake import PAGE, FakeHost
from tests.programs import wait_until

MEMORY = "memory_used_ratio"
PROCESS = '<img src=x>"\x1b['
MOUNT = "<img src=x onerror=alert(1)>"
WARM = 400
HOG = 4242


class Stage:
    def __init__(self, folder):
        self.folder, self.host = folder, FakeHost(folder / "host")
        (folder / MOUNT).mkdir()
        self.host.add_mount(folder / MOUNT, "/dev/sda1")
        self.host.add_interface("eth0")
        self.has_hog = False
        self.use_memory(0.25)

    def config(self, sampling=(), features=(), **keys):
        places = {"procfs": str(self.host.procfs), "sysfs": str(self.host.sysfs)}
        real = {"*filesystem_*": {"mode": "export"}}  # The made-up mount lies on a real disk.
        return {"sampling": places | dict(sampling), "features": real | dict(features), **keys}

    @contextmanager
    def agent(self, *flags, launcher=(), set_clock_by=0, **keys):
        self.elapsed, self.offset = 0, set_clock_by
        self._order()
        launcher = [*launcher, sys.executable, Path(__file__).with_name("timewarp.py")]
        env = {"TIMEWARP": str(self.folder / "clock")}
        with running_agent(
            self.folder, self.config(**keys), *flags, env=env, launcher=launcher
        ) as self.running:
            yield self.running

    def advance(self, seconds, set_clock_by=0):
        """Gives the metrics after that much time."""
        self.let_pass(seconds, set_clock_by)
        return self.running.metrics()

    def let_pass(self, seconds, set_clock_by=0):
        self.elapsed, self.offset = self.elapsed + seconds, self.offset + set_clock_by
        orders, done = self._order(), self.folder / "clock.done"

        def has_arrived():
            assert self.running.process.poll() is None, self.running.log
            with suppress(FileNotFoundError):
                return done.read_text() == orders or done.unlink()

        wait_until(has_arrived, "the agent's clock", pause=0.01)

    def use_memory(self, share, swap=0.1):
        self.host.memory |= {"MemTotal": 10**6, "MemAvailable": round(10**6 * (1 - share))}
        self.host.memory |= {"SwapTotal": 1000, "SwapFree": round(1000 * (1 - swap))}
        if self.has_hog:
            self.host.put_process(HOG, PROCESS, pages=round(10**6 * 1024 * (share - 0.25) / PAGE))
        self.host.write()

    def open_incident(self, swap=0.1):
        self.advance(WARM)
        self.use_memory(0.9, swap)
        metrics = self.advance(90)
        assert metrics["hostsigma_anomaly"] == 1
        return metrics

    @contextmanager
    def hog(self):
        """The only process on this host, which takes whatever memory is used beyond the first quarter."""
        self.has_hog = True
        self.use_memory(0.25)
        yield HOG

    def _order(self):
        draft, orders = self.folder / "draft", f"{self.elapsed} {self.offset}"
        draft.write_text(orders)
        draft.replace(self.folder / "clock")
        return orders


def of(metric, feature=MEMORY):
    return f'hostsigma_{metric}{{feature="{feature}"}}'
