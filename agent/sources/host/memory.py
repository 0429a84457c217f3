"""Memory, swap space and paging."""

import os
from math import nan

import psutil

from agent.sources.host.collector import Context, Reading
from agent.sources.host.procfs import FileCounters

PAGE_BYTES = os.sysconf("SC_PAGE_SIZE")


class Memory:
    FEATURES = ("memory_used_ratio",)

    def __init__(self, context: Context) -> None:
        pass

    def collect(self) -> Reading:
        memory = psutil.virtual_memory()  # The meaning of its `used` depends on psutil's version.
        return Reading((1 - memory.available / memory.total,))


class Swap:
    FEATURES = ("swap_used_ratio",)

    def __init__(self, context: Context) -> None:
        pass

    def collect(self) -> Reading:
        swap = psutil.swap_memory()
        return Reading((swap.used / swap.total if swap.total else nan,))


class Paging:
    FEATURES = (
        "swap_in_bytes_per_second",
        "swap_out_bytes_per_second",
        "major_faults_per_second",
        "oom_kills_per_second",
    )

    def __init__(self, context: Context) -> None:
        # psutil has the first two, but takes every page for 4 KiB.
        counters = (b"pswpin", b"pswpout", b"pgmajfault", b"oom_kill")
        self._counters = FileCounters({"vmstat": [rb"\n%b (\d+)" % name for name in counters]}, context)

    def collect(self) -> Reading:
        pages_in, pages_out, major_faults, oom_kills = self._counters.per_second()
        return Reading((pages_in * PAGE_BYTES, pages_out * PAGE_BYTES, major_faults, oom_kills))
