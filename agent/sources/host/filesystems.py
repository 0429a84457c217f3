"""How full the filesystems are. `statvfs` never returns from a dead mount, so threads call it."""

import errno
import logging
import os
import threading
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from math import nan
from pathlib import Path
from typing import NamedTuple

from agent.accounting.usage import Volume
from agent.sources.host.collector import Context, Reading
from agent.sources.host.devices import with_devices, worst, worst_of_each
from agent.sources.host.mounts import Mount, MountTable

MAX_THREADS = 64
PATIENCE_TICKS = 3


class Fullness(NamedTuple):
    space: float = nan
    inodes: float = nan
    size: float = nan
    is_shut_down: bool = False


UNKNOWN = Fullness()

log = logging.getLogger(__name__)


class Filesystems:
    """A round of questions starts on one tick, and its answers are gathered on a later one."""

    FEATURES = ("filesystem_used_ratio", "filesystem_inodes_used_ratio")

    def __init__(self, context: Context) -> None:
        self._settings = context.settings.filesystems
        self._table, self._volumes = MountTable(context.settings), context.volumes
        self._chosen: dict[str, Mount] = {}
        self._disks: dict[Mount, str] = {}
        self._mounts: dict[str, str] = {}  # Each mount point, with the path to ask about.
        self._has_warned = False
        self._ticks_waited = 0  # 0 between rounds.
        self._last_known: dict[str, Fullness] = {}
        # The threads share these, by single operations that are atomic.
        self._to_ask: deque[tuple[str, str]] = deque()
        self._in_flight: set[str] = set()
        self._answers: dict[str, Fullness] = {}

    def collect(self) -> Reading:
        if not self._ticks_waited:
            self._chosen = {mount.point: mount for mount in self._table.watched() if not mount.is_read_only}
            self._mounts, self._answers = self._within_reach(list(self._chosen.values())), {}
            self._to_ask = deque(item for item in self._mounts.items() if item[0] not in self._in_flight)
            self._start_threads(1)
        elif len(self._answers) < len(self._mounts) and self._ticks_waited < PATIENCE_TICKS:
            self._start_threads(len(self._to_ask))  # A mount hangs, and those behind it may too.
        else:
            self._ticks_waited = 0
            return self._gather()
        self._ticks_waited += 1
        return self._with_mounts((nan, nan), {})._replace(is_pending=True)

    def _within_reach(self, mounts: list[Mount]) -> dict[str, str]:
        paths = self._table.paths_to(mounts)
        if not self._has_warned and (unseen := [mount.point for mount in mounts if mount.point not in paths]):
            self._has_warned = True
            log.warning("the host's %r is not watched: bind the host's / into the container", unseen[0])
        return paths

    def _start_threads(self, count: int) -> None:
        # Daemon threads, as a stuck worker of an executor would block the exit.
        for _ in range(min(count, MAX_THREADS - len(self._in_flight))):
            threading.Thread(target=self._ask, args=(self._to_ask,), name="statvfs", daemon=True).start()

    def _ask(self, mounts: deque[tuple[str, str]]) -> None:
        with suppress(IndexError):
            while True:
                mount, path = mounts.popleft()
                self._in_flight.add(mount)
                with suppress(OSError):
                    usage = _usage(path)
                    self._answers[mount] = usage
                self._in_flight.discard(mount)

    def _gather(self) -> Reading:
        answers = self._answers.copy()
        silent = [mount for mount in self._mounts if mount not in answers]
        unconfirmed = {mount: self._last_known.get(mount, UNKNOWN) for mount in silent}
        self._last_known = answers | unconfirmed
        fullest = worst_of_each(answers.values(), len(self.FEATURES))
        for column in (0, 1):
            # Without the fullest mount the figure would dip, and then leap when that mount is back.
            if worst(usage[column] for usage in unconfirmed.values()) > fullest[column]:
                fullest[column] = nan
        self._share_volumes()
        fault = f"no answer from {silent[0]}" if silent else None
        return self._with_mounts(fullest, answers)._replace(fault=fault)

    def _share_volumes(self) -> None:
        self._disks = {m: self._disks.get(m) or self._table.disk_of(m) for m in self._chosen.values()}
        self._volumes.clear()
        for mount, disk in self._disks.items():
            usage = self._last_known.get(mount.point, UNKNOWN)
            self._volumes[mount.point] = Volume(disk, usage.size, usage.space, usage.is_shut_down)

    def _with_mounts(self, fullest: Sequence[float], answers: dict[str, Fullness]) -> Reading:
        if not self._settings.separate:
            return Reading(fullest)
        return with_devices(fullest, self._mounts, {mount: usage[:2] for mount, usage in answers.items()})


def _is_shut_down(path: str) -> bool:
    """An XFS that has given up after an error still tells how full it is, and fails at all else."""
    try:
        Path(path).stat()
    except OSError as error:
        return error.errno == errno.EIO
    return False


def _usage(path: str) -> Fullness:
    """As `df` has it: blocks reserved for root count as neither used nor free."""
    try:
        stats = os.statvfs(path)
        if _is_shut_down(path):
            return Fullness(is_shut_down=True)
    except PermissionError, FileNotFoundError:  # Below a private folder, or unmounted just now.
        return UNKNOWN
    used = stats.f_blocks - stats.f_bfree
    return Fullness(
        used / (used + stats.f_bavail) if used + stats.f_bavail else nan,
        1 - stats.f_ffree / stats.f_files if stats.f_files else nan,
        (used + stats.f_bavail) * stats.f_frsize,
    )
