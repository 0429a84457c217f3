"""Where the processors' time goes, and how much work waits for them."""

import os
import re
from math import nan

from agent.sources.host.collector import Context, Reading
from agent.sources.host.devices import worst
from agent.sources.host.procfs import FileCounters, ProcFile
from agent.sources.host.rates import Counters, Rates

CORE = re.compile(rb"\n(cpu\d+)" + 7 * rb" (\d+)")


class Cpu:
    FEATURES = ("cpu_busy_ratio", "cpu_user_ratio", "cpu_system_ratio", "cpu_iowait_ratio", "cpu_steal_ratio")

    def __init__(self, context: Context) -> None:
        file = ProcFile(context.settings.procfs / "stat", has_short_records=True)
        self._rates = Rates(file.read, self._parse, context)
        self.fetch = self._rates.fetch

    def _parse(self, stat: bytes) -> Counters:
        # Guest time is inside user time. iowait and steal can run backwards, so each is a group of its own;
        # what iowait loses goes to idle.
        user, nice, system, idle, iowait, irq, softirq, steal = map(int, stat.split(None, 9)[1:9])
        return {
            "steady": (user + nice, system + irq + softirq, idle + iowait),
            "iowait": (iowait,),
            "steal": (steal,),
        }

    def collect(self) -> Reading:
        if rates := self._rates.per_second():
            (user, system, idle), (iowait,), (steal,) = rates.values()
            busy = user + system + (steal if steal > 0 else 0)
            if total := busy + idle:
                iowait = min(iowait, idle)
                return Reading((busy / total, user / total, system / total, iowait / total, steal / total))
        return Reading((nan,) * len(self.FEATURES))


class BusiestCore:
    """One thread or one interrupt can be the bottleneck of a host that looks idle."""

    FEATURES = ("cpu_busiest_core_ratio",)

    def __init__(self, context: Context) -> None:
        self._rates = Rates(ProcFile(context.settings.procfs / "stat").read, self._parse, context)

    def _parse(self, stat: bytes) -> Counters:
        counters = {}
        for core, *times in CORE.findall(stat):
            user, nice, system, idle, iowait, irq, softirq = map(int, times)
            counters[core.decode()] = user + nice + system + irq + softirq, idle + iowait
        return counters

    def collect(self) -> Reading:
        cores = self._rates.per_second().values()
        if len(cores) < 2:  # It would only repeat the host's figure.
            return Reading((nan,))
        return Reading((worst(busy / (busy + idle) for busy, idle in cores if busy + idle),))


class Load:
    FEATURES = ("load_per_core_ratio",)

    def __init__(self, context: Context) -> None:
        self._file = ProcFile(context.settings.procfs / "loadavg")

    def collect(self) -> Reading:
        return Reading((float(self._file.read().split()[0]) / (os.cpu_count() or nan),))


class ContextSwitches:
    FEATURES = ("context_switches_per_second",)

    def __init__(self, context: Context) -> None:
        self._counters = FileCounters({"stat": [rb"\nctxt (\d+)"]}, context)

    def collect(self) -> Reading:
        return Reading(self._counters.per_second())
