"""One cgroup's files."""

import errno
import os
import re
from collections.abc import Callable, Iterator
from math import inf, nan

from agent.accounting.usage import writes_to
from agent.sources.host.procfs import read_file
from agent.sources.host.services.names import role_of
from agent.sources.host.services.tally import Tally

AWAKE_FOR = 45  # Seconds after its last CPU time. The kernel writes a file out within 35.
# Not offered, removed just now, or private to a container.
ABSENT = (errno.ENOENT, errno.EOPNOTSUPP, errno.ENODEV, errno.EACCES)

_CPU = re.compile(rb"usage_usec (\d+)(?:.*\nnr_throttled (\d+))?", re.DOTALL)
# All but the page cache and the slabs that go with it, which are given up on demand.
_HELD = re.compile(rb"^(?:anon|shmem|sock|kernel_stack|pagetables|slab_unreclaimable) (\d+)", re.MULTILINE)
_KILLS = re.compile(rb"\noom (\d+)\noom_kill (\d+)")
_IO = re.compile(rb"(\d+:\d+) rbytes=(\d+) wbytes=(\d+) rios=(\d+) wios=(\d+)")

Amounts = dict[str, float]  # By resource.


class Cgroup:
    """Its figures include those of its descendants. A file that is absent counts nothing."""

    def __init__(self, root: str, path: str, inode: int, swap_limit: float = inf) -> None:
        self.path, self.folder, self.inode = path, f"{root}/{path}", inode
        self.name, self.holds_others, _ = role_of(path)
        self.children: dict[str, Cgroup] = {}
        self.levels: Amounts = {}
        self.memory_ratio = self.throttled_ratio = nan  # Of its limits, if it has them.
        self.swap_limit, self._parents_swap_limit, self._memory_limit = swap_limit, swap_limit, inf
        self.limit_hits = 0.0  # Calls of the OOM killer by a limit at or below it, since the last reading.
        self._counters: Amounts = {}
        self._quota_period, self._idle_for, self._is_new = nan, 0.0, True

    def read(self, tally: Tally, is_hardware: Callable[[str], bool]) -> Amounts:
        """Renews the levels, and gives what the counters have gained."""
        counters: Amounts = {}
        if cpu := _CPU.match(self._file("cpu.stat")):
            counters = {"cpu": int(cpu[1]) / 1e6, "throttled": int(cpu[2] or 0)}
        has_run = counters.get("cpu", nan) != self._counters.get("cpu")
        self._idle_for = 0 if has_run else self._idle_for + tally.seconds
        if tally.is_thorough or self._is_new:
            self._read_limits(tally)
        # Most units sleep, and one that has not run has not changed.
        if tally.is_thorough or self._idle_for < AWAKE_FOR:
            self._read_levels(tally)
            counters |= self._io(is_hardware)
            if kills := _KILLS.search(self._file("memory.events")):
                counters |= {"limit_hits": int(kills[1]), "kills": int(kills[2])}
        before, self._is_new = self._counters, False
        gains = {key: gain for key, count in counters.items() if (gain := count - before.get(key, 0)) > 0}
        before.update(counters)
        if not tally.seconds:
            return {}
        # By the clock: the kernel's own count of periods stands still while the service sleeps.
        self.throttled_ratio = min(gains.pop("throttled", 0) * self._quota_period / tally.seconds, 1.0)
        self.limit_hits = gains.pop("limit_hits", 0)
        return gains

    def pids(self) -> Iterator[int]:
        """Without those of children that are accounted by themselves."""
        folders = [self.folder] if self.holds_others else [folder for folder, *_ in os.walk(self.folder)]
        for folder in folders:
            yield from map(int, _if_there(f"{folder}/cgroup.procs").split())

    def _read_levels(self, tally: Tally) -> None:
        self.levels = {}
        if held := _HELD.findall(self._file("memory.stat")):
            # With its swap, or a leak would seem to stop once it is swapped out.
            swapped = int(self._file("memory.swap.current") or 0) if tally.swap_bytes else 0
            self.levels["memory"] = sum(map(int, held)) + swapped
            ceiling = self._memory_limit + min(self.swap_limit, swapped + tally.free_swap_bytes)
            self.memory_ratio = self.levels["memory"] / ceiling if ceiling < inf else nan
        if tasks := self._file("pids.current"):
            self.levels["tasks"] = int(tasks)

    def _read_limits(self, tally: Tally) -> None:
        # Above memory.high nothing is killed, but the service all but stands still.
        limit = min(self._limit("memory.max"), self._limit("memory.high"))
        self._memory_limit = limit if 0 < limit < tally.memory_bytes else inf
        if tally.swap_bytes:
            self.swap_limit = min(self._limit("memory.swap.max"), self._parents_swap_limit)
        quota, _, period = self._file("cpu.max").partition(b" ")
        self._quota_period = int(period) / 1e6 if quota.isdigit() else nan

    def _io(self, is_hardware: Callable[[str], bool]) -> Amounts:
        """Each layer of a RAID or a volume group counts the same bytes again, so only the lowest adds up."""
        rows = _IO.findall(self._file("io.stat"))
        disks = {disk.decode(): tuple(map(int, counts)) for disk, *counts in rows}
        lowest = [counts for disk, counts in disks.items() if is_hardware(disk)]
        read, written, reads, writes = map(sum, zip((0, 0, 0, 0), *lowest, strict=True))
        by_disk = {writes_to(disk): counts[1] for disk, counts in disks.items()}
        return {"reads": read, "writes": written, "operations": reads + writes, **by_disk}

    def _limit(self, name: str) -> float:
        text = self._file(name).strip()
        return int(text) if text.isdigit() else inf

    def _file(self, name: str) -> bytes:
        return _if_there(f"{self.folder}/{name}")


def _if_there(path: str) -> bytes:
    try:
        return read_file(path)
    except OSError as error:
        if error.errno in ABSENT:
            return b""
        raise
