"""One row of the host's features a tick."""

import time
from collections.abc import Callable, Mapping
from math import inf, nan
from typing import Any

import psutil

from agent.sources.host.collector import Context, Isolated
from agent.sources.host.cpu import ContextSwitches, Cpu, Load
from agent.sources.host.disks import Disks
from agent.sources.host.filesystems import Filesystems
from agent.sources.host.memory import Memory, Paging, Swap
from agent.sources.host.network import Network, Tcp
from agent.sources.host.pressure import Pressure
from agent.sources.host.settings import CollectorName, SamplingSettings

# Each collector with the most seconds between its readings. An interval below 1 s shortens them in step.
COLLECTORS: Mapping[CollectorName, tuple[Any, int]] = {
    "cpu": (Cpu, 1),
    "load": (Load, 15),
    "context_switches": (ContextSwitches, 15),
    "memory": (Memory, 5),
    "swap": (Swap, 60),
    "paging": (Paging, 15),
    "pressure": (Pressure, 15),
    "network": (Network, 1),
    "tcp": (Tcp, 15),
    "disks": (Disks, 1),
    "filesystems": (Filesystems, 15),
}
FEATURE_NAMES: tuple[str, ...] = tuple(name for kind, _ in COLLECTORS.values() for name in kind.FEATURES)


class HostSampler:
    """The caller keeps the schedule, and calls `sample` once every `settings.interval`."""

    def __init__(self, settings: SamplingSettings, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock, self._procfs = clock, str(settings.procfs)
        self._late_after = 1.5 * settings.interval
        self._collectors: list[tuple[Isolated, slice]] = []
        for name, (kind, seconds) in COLLECTORS.items():
            if name not in settings.disabled_collectors:
                ticks = max(1, int(seconds / max(settings.interval, 1)))
                context = Context(settings, clock, ticks * settings.interval)
                first = FEATURE_NAMES.index(kind.FEATURES[0])
                place = slice(first, first + len(kind.FEATURES))
                self._collectors.append((Isolated(name, kind.FEATURES, kind(context), context, ticks), place))
        self._names, self._values = FEATURE_NAMES, [nan] * len(FEATURE_NAMES)
        self._keeps_apart = any(d.separate for d in (settings.network, settings.disks, settings.filesystems))
        self._tick, self._last_time = 0, -inf

    @property
    def collector_success(self) -> Mapping[str, bool]:
        return {collector.name: not collector.fault for collector, _ in self._collectors}

    def sample(self) -> tuple[tuple[str, ...], list[float]]:
        """Names and values. The names are the same object for as long as they are unchanged."""
        psutil.PROCFS_PATH = self._procfs
        now = self._clock()
        if now - self._last_time > self._late_after:
            for collector, _ in self._collectors:
                collector.catch_up(now)
        tick, self._tick, self._last_time = self._tick, self._tick + 1, now
        for collector, place in self._collectors:
            if collector.due <= tick:
                collector.run(tick, now)
                self._values[place] = collector.values
        values = self._values.copy()
        if self._keeps_apart:
            names = FEATURE_NAMES
            for collector, _ in self._collectors:
                names += collector.columns.names
                values += collector.columns.values
            if names != self._names:
                self._names = names
        return self._names, values

    def close(self) -> None:
        """Stops collecting. It never waits: a thread that is stuck on a mount cannot be ended."""
        self._collectors, self._values = [], [nan] * len(FEATURE_NAMES)
