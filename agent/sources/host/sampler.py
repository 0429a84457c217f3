"""One row of the host's features a tick."""

import time
from collections import deque
from collections.abc import Callable, Collection, Mapping
from math import inf, nan
from typing import Any

from agent.accounting.usage import Volume
from agent.sources.host.collector import Context, Isolated
from agent.sources.host.columns import DeviceColumns, Shortlist
from agent.sources.host.cpu import BusiestCore, ContextSwitches, Cpu, Load
from agent.sources.host.disks import Disks
from agent.sources.host.filesystem_faults import FilesystemFaults
from agent.sources.host.filesystems import Filesystems
from agent.sources.host.limits import Conntrack, Tasks
from agent.sources.host.memory import Memory, Paging, Swap
from agent.sources.host.network import Network, Tcp
from agent.sources.host.pressure import Pressure
from agent.sources.host.raid import Raid
from agent.sources.host.services.collector import Services
from agent.sources.host.settings import CollectorName, SamplingSettings
from agent.sources.host.uptime import Uptime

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
    "filesystem_faults": (FilesystemFaults, 15),
    "raid": (Raid, 60),
    "conntrack": (Conntrack, 15),
    "tasks": (Tasks, 15),
    "busiest_core": (BusiestCore, 15),
    "uptime": (Uptime, 15),
    "services": (Services, 15),
}
FEATURE_NAMES: tuple[str, ...] = tuple(name for kind, _ in COLLECTORS.values() for name in kind.FEATURES)
# Features that a device has only while it is in some trouble.
SHORTLISTED = tuple(
    name for kind, _ in COLLECTORS.values() if hasattr(kind, "APART_ABOVE") for name in kind.FEATURES
)


class HostSampler:
    """The caller keeps the schedule, and calls `sample` once every `settings.interval`.

    `known` are the features of an earlier run. Those on a shortlist return, with what was learned of them.
    """

    def __init__(
        self,
        settings: SamplingSettings,
        clock: Callable[[], float] = time.monotonic,
        known: Collection[str] = (),
    ) -> None:
        self._clock = clock
        self._late_after = 1.5 * settings.interval
        self._collectors: list[tuple[Isolated, slice]] = []
        self.services: Services | None = None
        volumes: dict[str, Volume] = {}
        for name, (kind, seconds) in COLLECTORS.items():
            if name not in settings.disabled_collectors:
                ticks = max(1, int(seconds / max(settings.interval, 1)))
                context = Context(settings, clock, ticks * settings.interval, volumes)
                collector, columns = kind(context), _columns(kind, known, clock())
                first = FEATURE_NAMES.index(kind.FEATURES[0])
                place = slice(first, first + len(kind.FEATURES))
                self._collectors.append((Isolated(name, collector, columns, context, ticks), place))
                if kind is Services:
                    self.services = collector
        self._fetching = [(each, place) for each, place in self._collectors if each.fetch]
        self._names, self._values = FEATURE_NAMES, [nan] * len(FEATURE_NAMES)
        self._devices_values: list[float] = []
        self._tick, self._last_time = 0, -inf
        self._put_off: deque[float] = deque()  # The times of those ticks.
        self._next_busy_tick = 0.0  # The next on which a collector without `fetch` is due.

    @property
    def collector_success(self) -> Mapping[str, bool]:
        return {collector.name: not collector.fault for collector, _ in self._collectors}

    def put_off(self) -> bool:
        """Only read this tick's files, unless it has more to do. Each `sample` gives the earliest such tick.

        Code that runs once a second runs cold, at three times the cost of running it five times in a row.
        """
        now, last = self._clock(), self._put_off[-1] if self._put_off else self._last_time
        if self._tick + len(self._put_off) >= self._next_busy_tick or now - last > self._late_after:
            return False
        try:
            for collector, _ in self._fetching:
                collector.fetch()
        except Exception:  # The sample will fail likewise, and tell of it.
            return False
        self._put_off.append(now)
        return True

    def sample(self) -> tuple[tuple[str, ...], list[float]]:
        """Names and values. The names are the same object for as long as they are unchanged."""
        now = self._put_off.popleft() if self._put_off else self._clock()
        if has_news := now - self._last_time > self._late_after:
            for collector, _ in self._collectors:
                collector.catch_up(now)
        tick, self._tick, self._last_time = self._tick, self._tick + 1, now
        is_busy = has_news or tick >= self._next_busy_tick
        for collector, place in self._collectors if is_busy else self._fetching:
            if collector.due <= tick:
                had_columns = bool(collector.columns.names)
                collector.run(tick, now)
                self._values[place] = collector.values
                has_news = has_news or had_columns or bool(collector.columns.names)
        if is_busy:
            self._next_busy_tick = min(
                (each.due for each, _ in self._collectors if not each.fetch), default=inf
            )
        if has_news:
            self._gather_devices()
        return self._names, self._values + self._devices_values

    def close(self) -> None:
        """Stops collecting. It never waits: a thread that is stuck on a mount cannot be ended."""
        if self.services:
            self.services.close()
        self._collectors, self._fetching, self._values = [], [], [nan] * len(FEATURE_NAMES)
        self._gather_devices()

    def _gather_devices(self) -> None:
        columns = [collector.columns for collector, _ in self._collectors]
        self._devices_values = [value for each in columns for value in each.values]
        if (names := (*FEATURE_NAMES, *(name for each in columns for name in each.names))) != self._names:
            self._names = names


def _columns(kind: Any, known: Collection[str], now: float) -> DeviceColumns | Shortlist:
    if hasattr(kind, "APART_ABOVE"):
        return Shortlist(dict(zip(kind.FEATURES, kind.APART_ABOVE, strict=True)), known, now)
    return DeviceColumns(kind.FEATURES)
