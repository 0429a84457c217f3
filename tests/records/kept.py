"""A town whose agent keeps records in a folder, and can be stopped, killed or rebooted."""

from types import SimpleNamespace

from agent.daemon.judging.monitor import Monitor
from agent.daemon.records.desk import Desk
from agent.daemon.records.library import Library
from agent.frame import Frame, joined
from tests.accounting.town import MB, START, Town, ramp

MEMORY = "memory_used_ratio"


class KeptTown(Town):
    def __init__(self, folder, monkeypatch, interval=1):
        super().__init__(interval)
        self.folder, self.booted_at, self.saved = folder, -1e6, None
        self.host(uptime_seconds=lambda age: age - self.booted_at)
        clock = SimpleNamespace(monotonic=lambda: self.age, time=lambda: START + self.age)
        monkeypatch.setattr("agent.daemon.judging.monitor.time", clock)
        self.start()

    def start(self):
        first, self.desk = self._sample(), Desk(self.folder, self.config)
        state = self.desk.resume(self.saved, first)
        self.monitor = Monitor(self.config, state, first, 0, None, self.desk.keeper, self.desk.expected)
        self.ask = self.desk.commands(self.monitor.expect)

    def run(self, until, block_seconds=5):
        """In blocks, as the agent judges, and with a disk that keeps up. Long ones pass calm days quickly."""
        while self.age < until:
            self.monitor.process(self._block(block_seconds), self)
            self.desk.shelf.finish()
        return next(reversed(self.monitor.snapshot().incidents), None)

    def save(self):
        self.saved = self.monitor.state()

    def shut_down(self):
        self.monitor.finish()
        self.save()

    def boot(self, downtime=90):
        self.booted_at = self.age = self.age + downtime
        self.age += 20
        self.start()

    def leak(self, start, length, service="worker.service"):
        """Memory would run out at its end."""
        self.use(service, memory=ramp(start, length, 2280 * MB))

    def record(self, number):
        return self.desk.library.record(number)

    @property
    def on_disk(self):
        return Library.without_agent(self.folder)

    def _block(self, seconds):
        frames = [self._sample() for _ in range(max(1, round(seconds / self.interval)))]
        times, values = (joined([getattr(frame, part) for frame in frames]) for part in ("times", "values"))
        return Frame(times, values, frames[0].names)
