"""Services whose use adds up to a host's features, judged and blamed by the live monitor."""

from collections import defaultdict

import numpy as np

from agent.accounting.usage import HOST, LEVELS, Program, Usage, Volume, writes_to
from agent.config.settings import Config
from agent.daemon.judging.monitor import Monitor
from agent.frame import Frame
from agent.sources.host.settings import SamplingSettings

MB, CORES, MEMORY, DISK = 1e6, 4, 4e9, 10e9
START, READING = 1.8e9, 15
SRV, OTHER_DISK = writes_to("8:16"), writes_to("8:0")
SENT, RECEIVED = "network_transmit_bytes_per_second", "network_receive_packets_per_second"


def ramp(start, length, size):
    return lambda age: size * np.clip((age - start) / length, 0, 1)


def step(start, size, length=np.inf):
    return lambda age: size * (start <= age < start + length)


class Town:
    """A large steady database, a small web server, and what a test adds with `use`, `host` and `stop`."""

    def __init__(self, interval=5, seed=0):
        self.interval, self.age, self.rng, self.sees_io = interval, 0, np.random.default_rng(seed), True
        self._uses, self._extras, self._stops = defaultdict(list), defaultdict(list), {}
        self._stored, self._sums, self._seconds, self._usages = 0.4 * DISK, defaultdict(float), 0, []
        self.config, self.monitor = Config(sampling=SamplingSettings(interval=interval)), None
        self.use("db.service", memory=1500 * MB, cpu=1.5, writes=5 * MB, tasks=50, **{SRV: 5 * MB})
        self.use("web.service", memory=20 * MB, cpu=0.05, tasks=4)

    def use(self, service, **amounts):
        """Each is a number, or a function of the age."""
        for resource, amount in amounts.items():
            self._uses[resource, service].append(amount if callable(amount) else step(0, amount))

    def host(self, **extras):
        """Added to features. `stored` is bytes a second that stay on /srv."""
        for name, extra in extras.items():
            self._extras[name].append(extra)

    def stop(self, service, at):
        self._stops[service] = at

    def run(self, until):
        """Gives the latest incident."""
        while self.age < until:
            frame = self._sample()
            self.monitor = self.monitor or Monitor(self.config, None, frame)
            self.monitor.process(frame, self)
        return next(reversed(self.monitor.snapshot().incidents), None)

    def restart(self, state):
        self.monitor = Monitor(self.config, state, self._sample())

    def take_usages(self, up_to_now):
        if self._seconds >= READING or (up_to_now and self._seconds):
            amounts = {key: total / self._seconds for key, total in self._sums.items() if total}
            amounts |= {key: level for key, level in self._now.items() if key[0] in LEVELS and level}
            volumes = {"/srv": Volume("8:16", DISK, self._stored / DISK, False)}
            usage = Usage(self._seconds, amounts, CORES, MEMORY, self.sees_io, volumes)
            self._sums, self._seconds = defaultdict(float), 0
            return [(0, usage)]
        return []

    def main_program(self, cause):
        return Program("main", 7, cause.service)

    def _sample(self):
        self.age, self._seconds = self.age + self.interval, self._seconds + self.interval
        now, totals = {}, defaultdict(float)
        for (resource, service), parts in self._uses.items():
            noise = 1 + self.rng.normal() * {"memory": 0.002, "tasks": 0, "kills": 0}.get(resource, 0.08)
            is_running = self.age < self._stops.get(service, np.inf)
            now[resource, service] = amount = is_running * noise * sum(part(self.age) for part in parts)
            totals[resource] += amount
        for key in now:
            now[key] /= max(totals["cpu"] / CORES, 1) if key[0] == "cpu" else 1
            self._sums[key] += now[key] * self.interval * (key[0] not in LEVELS)
        features = self._features(totals)
        self._now = now | {("memory", HOST): features["memory_used_ratio"] * MEMORY}
        self._now["tasks", HOST] = totals["tasks"]
        return Frame(np.array([START + self.age]), np.array([[*features.values()]]), tuple(features))

    def _features(self, totals):
        extras = defaultdict(
            float, {name: sum(f(self.age) for f in each) for name, each in self._extras.items()}
        )
        self._stored += extras.pop("stored", 0) * self.interval
        busy = min(totals["cpu"] / CORES, 1)
        features = {
            "cpu_busy_ratio": busy,
            "cpu_user_ratio": busy,
            "cpu_system_ratio": 0,
            "load_per_core_ratio": totals["cpu"] / CORES,
            "memory_used_ratio": 0.05 + totals["memory"] / MEMORY,
            "pressure_memory_ratio": 0,
            "pressure_io_ratio": 0.02,
            "oom_kills_per_second": totals["kills"],
            "tasks_used_ratio": totals["tasks"] / 8000,
            "disk_read_bytes_per_second": totals["reads"],
            "disk_write_bytes_per_second": totals["writes"],
            "/srv:filesystem_used_ratio": self._stored / DISK,
            SENT: 1e6,
            RECEIVED: 500,
        }
        return {name: features.get(name, 0) + extras[name] for name in features | extras}
