"""One reading of all services after another. It may block, so it runs off the loop."""

import os
import re
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from agent.accounting.usage import HOST, LEVELS, Program, Usage
from agent.features.settings import Resource
from agent.incidents.cause import Cause
from agent.schema import MINUTE
from agent.sources.host.limits import task_count
from agent.sources.host.memory import figure_in
from agent.sources.host.procfs import ProcFile
from agent.sources.host.services.processes import ProcessTable, Task
from agent.sources.host.services.tally import Tally
from agent.sources.host.services.tree import CgroupTree

THOROUGH_EVERY = 2 * MINUTE  # The longest that a changed limit goes unseen.
MOST_PIDS_COMPARED = 500
CPU_WATCH = 0.1  # Seconds.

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
        tally = Tally(seconds, is_thorough, total, swap, free_swap, kills - self._kills if seconds else 0)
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
        return Usage(seconds, amounts, os.cpu_count() or 1, total, tally.sees_io), tally.limits

    def main_program(self, cause: Cause) -> Program | None:
        """The process behind a service's change, unless it could be any of several programs."""
        pids = self._processes.pids_of(cause.service)
        pids = (pids or (self._tree.pids_of(cause.service) if self._tree else []))[-MOST_PIDS_COMPARED:]
        sizes = self._sizes(pids, cause.resource)
        programs: dict[str, list[Task]] = defaultdict(list)
        for task in sorted(sizes, key=sizes.__getitem__, reverse=True):
            programs[task.program].append(task)
        each = list(programs.values())
        able = [tasks for tasks in each if sum(map(sizes.__getitem__, tasks)) >= cause.amount / 2]
        began = self._uptime.number() - cause.seconds - MINUTE
        new = [tasks for tasks in able if all(task.started >= began for task in tasks)]
        largest = next((among[0][0] for among in (each, able, new) if len(among) == 1), None)
        return Program(largest.program, largest.pid, largest.unit) if largest else None

    def _sizes(self, pids: list[int], resource: Resource | None) -> dict[Task, float]:
        """What each process uses of it, or 0 where that is hidden."""
        tasks = list(filter(None, map(self._processes.read, pids)))
        if resource not in ("cpu", "core"):
            return {
                task: {"memory": task.memory, "tasks": task.threads}.get(resource or "", 0) for task in tasks
            }
        start = time.perf_counter()
        time.sleep(CPU_WATCH)
        pairs = [(task, self._processes.read(task.pid, task) or task) for task in tasks]
        seconds = time.perf_counter() - start
        return {task: (later.counters[0] - task.counters[0]) / seconds for task, later in pairs}

    def close(self) -> None:
        if self._tree:
            self._tree.close()
