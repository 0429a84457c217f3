"""One reading of all services after another. It may block, so it runs off the loop."""

import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil

from agent.accounting.usage import HOST, LEVELS, Program, Usage
from agent.schema import MINUTE
from agent.sources.host.limits import task_count
from agent.sources.host.memory import figure_in
from agent.sources.host.procfs import ProcFile
from agent.sources.host.services.processes import ProcessTable
from agent.sources.host.services.tally import Tally
from agent.sources.host.services.tree import CgroupTree

THOROUGH_EVERY = 2 * MINUTE  # The longest that a changed limit goes unseen.
MOST_PIDS_COMPARED = 500

_KILLS = re.compile(rb"\noom_kill (\d+)")


class Census:
    def __init__(self, procfs: Path, sysfs: Path, clock: Callable[[], float]) -> None:
        self._clock, self._processes = clock, ProcessTable(procfs)
        self._tree = CgroupTree(sysfs) if CgroupTree.exists_in(sysfs) else None
        self._meminfo, self._vmstat, self._loadavg, self._uptime = (
            ProcFile(procfs / name) for name in ("meminfo", "vmstat", "loadavg", "uptime")
        )
        self._taken_at: float | None = None
        self._thorough_at, self._kills = clock(), 0

    def take(self, is_urgent: bool = False) -> tuple[Usage, dict[str, tuple[float, float]]]:
        """Also how near each service is to its limits."""
        now, meminfo = self._clock(), self._meminfo.read()
        total, available, swap, free_swap = (
            1024 * figure_in(meminfo, name)
            for name in (b"MemTotal:", b"MemAvailable:", b"SwapTotal:", b"SwapFree:")
        )
        kills = int(found[1]) if (found := _KILLS.search(self._vmstat.read_if_offered())) else 0
        seconds = 0 if self._taken_at is None else now - self._taken_at
        if is_thorough := is_urgent or now - self._thorough_at >= THOROUGH_EVERY:
            self._thorough_at = now
        tally = Tally(seconds, is_thorough, total, swap, kills - self._kills if seconds else 0)
        self._taken_at, self._kills = now, kills

        if self._tree:
            self._tree.add_to(tally)
        self._processes.add_to(tally, self._tree.loose_pids() if self._tree else self._processes.all_pids())
        amounts = {
            key: amount if key[0] in LEVELS else amount / seconds for key, amount in tally.amounts.items()
        }
        # Only cgroups tell what a service has in swap.
        amounts["memory", HOST] = total - available + (swap - free_swap if self._tree else 0)
        amounts["tasks", HOST] = task_count(self._loadavg)
        return Usage(now, seconds, amounts, psutil.cpu_count() or 1, total, tally.sees_io), tally.limits

    def main_program(self, service: str, by_memory: bool) -> Program | None:
        """The process that holds the most memory, or has been the busiest in its life."""
        pids = self._processes.pids_of(service) or (self._tree.pids_of(service) if self._tree else [])
        uptime = self._uptime.number()
        sizes = []
        for pid in pids[-MOST_PIDS_COMPARED:]:
            with suppress(OSError):
                if task := self._processes.read(pid):
                    size = task.memory if by_memory else task.own_cpu / max(1, uptime - task.started)
                    sizes.append((size, Program(task.program, pid, task.unit)))
        return max(sizes, key=lambda each: each[0])[1] if sizes else None

    def close(self) -> None:
        if self._tree:
            self._tree.close()
