"""Who is using the host. Reading every process is slow, so this runs once for an incident."""

import os
import re
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import psutil

from agent.incidents.incident import Process
from agent.sources.host.columns import as_text

COUNT = 3
WATCH_SECONDS = 0.5
SMALLEST_SHARE = 0.001

Resource = Literal["cpu", "memory"]


@dataclass(frozen=True)
class _CpuUse:
    name: str
    parent: int
    seconds: float  # With those of the children that it has reaped.


def top_processes(resource: Resource) -> tuple[Process, ...]:
    """The largest users, largest first. Workers with one name and unit count as one, under the largest's pid.

    Command lines may hold secrets, and are never read.
    """
    shares = _cpu_shares() if resource == "cpu" else _memory_shares()
    groups: dict[tuple[str, str | None], dict[int, float]] = defaultdict(dict)
    for pid, (name, share) in shares.items():
        if share > 0:
            groups[name, _unit(pid)][pid] = share
    processes = [
        Process(as_text(name), max(pids, key=pids.__getitem__), unit, resource, min(sum(pids.values()), 1.0))
        for (name, unit), pids in groups.items()
    ]
    processes.sort(key=lambda process: -process.share)
    return tuple(process for process in processes[:COUNT] if process.share >= SMALLEST_SHARE)


def _cpu_shares() -> dict[int, tuple[str, float]]:
    """Processes too short to be seen count for the parent that reaps them."""
    start, before = time.monotonic(), _cpu_uses()
    time.sleep(WATCH_SECONDS)
    capacity = (time.monotonic() - start) * (psutil.cpu_count() or 1)
    after = _cpu_uses()
    spent = {pid: use.seconds - (before[pid].seconds if pid in before else 0) for pid, use in after.items()}
    for pid in before.keys() - after.keys():
        # Its reaper has inherited the time of its whole life, and most of that lies before the watch.
        heir, visited = pid, set()
        while heir in before and heir not in after and heir not in visited:
            visited.add(heir)
            heir = before[heir].parent
        if heir in spent:
            spent[heir] -= before[pid].seconds
    spent.pop(os.getpid(), None)  # Most of that is this very look.
    return {pid: (after[pid].name, seconds / capacity) for pid, seconds in spent.items()}


def _cpu_uses() -> dict[int, _CpuUse]:
    uses = {}
    for pid in _pids():
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            with process.oneshot():
                times = process.cpu_times()
                seconds = times.user + times.system + times.children_user + times.children_system
                uses[pid] = _CpuUse(_name(pid), process.ppid(), seconds)
    return uses


def _memory_shares() -> dict[int, tuple[str, float]]:
    """Pages of files and shared memory are left out, or a pool of workers would count them many times."""
    sizes = {}
    for pid in _pids():
        with suppress(psutil.Error, OSError):
            memory = psutil.Process(pid).memory_info()
            sizes[pid] = _name(pid), memory.rss - memory.shared
    if not sizes:
        return {}
    total = psutil.virtual_memory().total
    return {pid: (name, size / total) for pid, (name, size) in sizes.items()}


def _pids() -> list[int]:
    """psutil's own listing fails where there is no process to see."""
    try:
        return sorted(
            int(entry.name) for entry in Path(psutil.PROCFS_PATH).iterdir() if entry.name.isdecimal()
        )
    except OSError:
        return []


def _read(pid: int, file: str) -> str:
    return Path(psutil.PROCFS_PATH, str(pid), file).read_text(errors="surrogateescape")


def _name(pid: int) -> str:
    # psutil completes a long name from the command line, whose reading hangs on a process stuck in a fault.
    return _read(pid, "comm").removesuffix("\n")


def _unit(pid: int) -> str | None:
    """The innermost service or scope in the process's control group."""
    with suppress(OSError):
        for path in re.findall(r"^\d+:(?:name=systemd)?:(.*)$", _read(pid, "cgroup"), re.MULTILINE):
            if units := [part for part in path.split("/") if part.endswith((".service", ".scope"))]:
                return as_text(units[-1])
    return None
