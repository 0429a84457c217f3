"""Memory, swap space and paging."""

import os
import re
from functools import cache
from math import nan

from agent.sources.host.collector import Context, Reading
from agent.sources.host.procfs import FileCounters, ProcFile, psutil_at

PAGE_BYTES = os.sysconf("SC_PAGE_SIZE")


class Memory:
    FEATURES = ("memory_used_ratio",)

    def __init__(self, context: Context) -> None:
        self._procfs = procfs = context.settings.procfs
        self._meminfo = ProcFile(procfs / "meminfo")
        self._arcstats = ProcFile(procfs / "spl/kstat/zfs/arcstats")
        # LXCFS lays a container's figures over meminfo. The ARC and the huge pages stay the host's.
        self._is_whole_host = not os.path.ismount(procfs / "meminfo")

    def collect(self) -> Reading:
        meminfo = self._meminfo.read()
        available, total = (
            1024 * figure_in(meminfo, b"MemAvailable:"),
            1024 * figure_in(meminfo, b"MemTotal:"),
        )
        if not 0 < available <= total:  # Some kernels and containers give nonsense, and psutil an estimate.
            available = psutil_at(self._procfs).virtual_memory().available
        if self._is_whole_host:
            available += self._freeable_arc_bytes()
            total -= _huge_page_bytes(meminfo)
        return Reading((max(1 - available / total, 0.0),))

    def _freeable_arc_bytes(self) -> int:
        """ZFS's cache shrinks on demand, down to c_min, but the kernel does not call it available."""
        stats = self._arcstats.read_if_offered()
        return max(figure_in(stats, b"size") - figure_in(stats, b"c_min"), 0) if stats else 0


def _huge_page_bytes(meminfo: bytes) -> int:
    """The pool is set aside: in use or not, it can neither run short nor help when the rest does."""
    if of_all_sizes := figure_in(meminfo, b"Hugetlb:"):  # From Linux 4.16.
        return of_all_sizes * 1024
    return figure_in(meminfo, b"HugePages_Total:") * figure_in(meminfo, b"Hugepagesize:") * 1024


def figure_in(table: bytes, name: bytes) -> int:
    """The last number in the named row, as arcstats puts a type before it. Without the row, 0."""
    row = _row_named(name).search(b"\n" + table)
    return int(row[1]) if row else 0


@cache
def _row_named(name: bytes) -> re.Pattern[bytes]:
    return re.compile(rb"\n%b\s+(?:\d+ +)?(\d+)" % name)


class Swap:
    FEATURES = ("swap_used_ratio",)

    def __init__(self, context: Context) -> None:
        self._meminfo = ProcFile(context.settings.procfs / "meminfo")

    def collect(self) -> Reading:
        meminfo = self._meminfo.read()
        total, free = figure_in(meminfo, b"SwapTotal:"), figure_in(meminfo, b"SwapFree:")
        return Reading(((total - free) / total if total else nan,))


class Paging:
    FEATURES = (
        "swap_in_bytes_per_second",
        "swap_out_bytes_per_second",
        "major_faults_per_second",
        "oom_kills_per_second",
    )

    def __init__(self, context: Context) -> None:
        counters = (b"pswpin", b"pswpout", b"pgmajfault", b"oom_kill")
        self._counters = FileCounters({"vmstat": [rb"\n%b (\d+)" % name for name in counters]}, context)

    def collect(self) -> Reading:
        pages_in, pages_out, major_faults, oom_kills = self._counters.per_second()
        return Reading((pages_in * PAGE_BYTES, pages_out * PAGE_BYTES, major_faults, oom_kills))
