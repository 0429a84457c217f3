"""The account by process. Those with one name and unit count as one.

Command lines may hold secrets, and are never read.
"""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from agent.sources.host.columns import as_text
from agent.sources.host.memory import PAGE_BYTES
from agent.sources.host.procfs import read_file
from agent.sources.host.services.names import owner_of
from agent.sources.host.services.tally import Tally
from agent.sources.host.services.victims import LARGE

TICKS_PER_SECOND = os.sysconf("SC_CLK_TCK")
KERNEL_THREAD = 0x200000  # PF_KTHREAD.
COUNTERS = ("cpu", "reads", "writes")

_CGROUP = re.compile(r"^\d+:(?:name=systemd)?:(/.+)$", re.MULTILINE)
_IO = re.compile(rb"\nread_bytes: (\d+)\nwrite_bytes: (\d+)")


@dataclass(slots=True, eq=False)
class Task:
    """A process, as of one reading."""

    pid: int
    stat: bytes
    program: str
    unit: str | None
    parent: int
    started: float  # Seconds after the boot.
    threads: int
    memory: int  # Without files and shared memory, or a pool of workers would count them many times.
    counters: tuple[float, ...]  # With those of the children that it has reaped.
    shows_io: bool  # Another user's process does not.

    @property
    def group(self) -> str:
        return f"{self.unit} ({self.program})" if self.unit else self.program


class ProcessTable:
    def __init__(self, procfs: Path) -> None:
        self._procfs = procfs
        self._tasks: dict[int, Task] = {}
        self._kernel_threads: set[int] = set()

    def all_pids(self) -> list[int]:
        with suppress(FileNotFoundError):
            return [int(name) for name in os.listdir(self._procfs) if name.isdecimal()]  # noqa: PTH208
        return []

    def pids_of(self, group: str) -> list[int]:
        return [pid for pid, task in self._tasks.items() if task.group == group]

    def add_to(self, tally: Tally, pids: Iterable[int]) -> None:
        present = set(pids)
        self._kernel_threads &= present
        before = self._tasks
        found = (self.read(pid, before.get(pid)) for pid in present - self._kernel_threads)
        self._tasks = {task.pid: task for task in found if task}
        gone = {pid: task for pid, task in before.items() if not _is_same(task, self._tasks.get(pid))}
        counted = self._counted_so_far(before, gone)
        for pid, task in self._tasks.items():
            group = task.group
            tally.amounts["memory", group] += task.memory
            tally.amounts["tasks", group] += task.threads
            if tally.seconds and task.counters != (earlier := counted.get(pid, (0,) * len(COUNTERS))):
                for resource, now, then in zip(COUNTERS, task.counters, earlier, strict=True):
                    if (gain := now - then) > 0:
                        tally.amounts[resource, group] += gain
        tally.sees_io |= bool(self._tasks) and os.geteuid() == 0
        # Processes end all the time, so only one that the killer would choose is taken for its victim.
        for task in sorted(gone.values(), key=lambda task: -task.memory)[: max(tally.kills, 0)]:
            if task.memory >= LARGE * tally.memory_bytes:
                tally.amounts["kills", task.group] += 1

    def read(self, pid: int, last: Task | None = None) -> Task | None:
        """None for a thread of the kernel, and for a process that is gone or hidden."""
        folder = f"{self._procfs}/{pid}"
        with suppress(FileNotFoundError, ProcessLookupError, PermissionError):
            stat = read_file(f"{folder}/stat")
            if last and stat == last.stat:
                return last
            name, _, rest = stat.partition(b"(")[2].rpartition(b")")
            if not (fields := rest.split()):
                return None
            if int(fields[6]) & KERNEL_THREAD:
                self._kernel_threads.add(pid)
                return None
            program, started = as_text(os.fsdecode(name)), int(fields[19]) / TICKS_PER_SECOND
            known = last if last and (last.program, last.started) == (program, started) else None
            _, resident, shared = map(int, read_file(f"{folder}/statm").split()[:3])
            io = _io(folder) if not known or known.shows_io else None
            return Task(
                pid,
                stat,
                program,
                known.unit if known else _unit(folder),
                parent=int(fields[1]),
                started=started,
                threads=int(fields[17]),
                memory=(resident - shared) * PAGE_BYTES,
                counters=(sum(map(int, fields[11:15])) / TICKS_PER_SECOND, *(io or (0, 0))),
                shows_io=io is not None,
            )
        return None

    def _counted_so_far(self, before: dict[int, Task], gone: dict[int, Task]) -> dict[int, tuple[float, ...]]:
        """Whoever reaps a process inherits its whole life's counts, so short ones count for their parent."""
        counted = {pid: task.counters for pid, task in before.items() if pid not in gone}
        for task in gone.values():
            heir, visited = task.parent, set()
            while heir in gone and heir not in visited:
                visited.add(heir)
                heir = gone[heir].parent
            if heir in counted:
                counted[heir] = tuple(map(sum, zip(counted[heir], task.counters, strict=True)))
        return counted


def _is_same(task: Task, other: Task | None) -> bool:
    return other is not None and other.started == task.started


def _io(folder: str) -> tuple[int, int] | None:
    with suppress(OSError):
        if counts := _IO.search(read_file(f"{folder}/io")):
            return int(counts[1]), int(counts[2])
    return None


def _unit(folder: str) -> str | None:
    with suppress(OSError):
        paths = _CGROUP.findall(os.fsdecode(read_file(f"{folder}/cgroup")))
        return next(filter(None, map(owner_of, paths)), None)
    return None
