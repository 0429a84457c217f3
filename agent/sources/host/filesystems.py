"""How full the filesystems are. `statvfs` never returns from a dead mount, so threads call it."""

import logging
import os
import threading
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from math import isnan, nan

from agent.sources.host.collector import Context, Reading
from agent.sources.host.devices import matches_any, with_devices
from agent.sources.host.mounts import Mount, MountTable

ALWAYS_FULL = {"squashfs", "erofs", "cramfs", "iso9660", "udf"}
MAX_THREADS = 64
PATIENCE_TICKS = 3

Usage = tuple[float, float]
UNKNOWN: Usage = (nan, nan)

log = logging.getLogger(__name__)


class Filesystems:
    """A round of questions starts on one tick, and its answers are gathered on a later one."""

    FEATURES = ("filesystem_used_ratio", "filesystem_inodes_used_ratio")

    def __init__(self, context: Context) -> None:
        self._settings = context.settings.filesystems
        self._table = MountTable(context.settings.procfs)
        self._mounts: dict[str, str] = {}  # Each mount point, with the path to ask about.
        self._has_warned = False
        self._ticks_waited = 0  # 0 between rounds.
        self._last_known: dict[str, Usage] = {}
        # The threads share these, by single operations that are atomic.
        self._to_ask: deque[tuple[str, str]] = deque()
        self._in_flight: set[str] = set()
        self._answers: dict[str, Usage] = {}

    def collect(self) -> Reading:
        if not self._ticks_waited:
            self._mounts, self._answers = self._within_reach(self._choose()), {}
            self._to_ask = deque(item for item in self._mounts.items() if item[0] not in self._in_flight)
            self._start_threads(1)
        elif len(self._answers) < len(self._mounts) and self._ticks_waited < PATIENCE_TICKS:
            self._start_threads(len(self._to_ask))  # A mount hangs, and those behind it may too.
        else:
            self._ticks_waited = 0
            return self._gather()
        self._ticks_waited += 1
        return self._with_mounts(UNKNOWN, {})._replace(is_pending=True)

    def _choose(self) -> list[Mount]:
        mounts = [mount for mount in self._table.read() if not mount.is_read_only]
        if exclude := self._settings.exclude:
            mounts = [mount for mount in mounts if not matches_any(mount.point, exclude)]
        if include := self._settings.include:
            return [mount for mount in mounts if matches_any(mount.point, include)]
        shortest: dict[str, Mount] = {}  # Bind mounts repeat a source.
        for mount in sorted(mounts, key=lambda mount: len(mount.point)):
            is_local = mount.source.startswith("/dev/") or mount.fstype == "zfs" or mount.point == "/"
            if is_local and mount.fstype not in ALWAYS_FULL:
                shortest.setdefault(mount.source, mount)
        return sorted(shortest.values())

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
        worst = [_worst(usage[column] for usage in answers.values()) for column in (0, 1)]
        for column in (0, 1):
            # Without the fullest mount the figure would dip, and then leap when that mount is back.
            if _worst(usage[column] for usage in unconfirmed.values()) > worst[column]:
                worst[column] = nan
        fault = f"no answer from {silent[0]}" if silent else None
        return self._with_mounts((worst[0], worst[1]), answers)._replace(fault=fault)

    def _with_mounts(self, worst: Usage, answers: dict[str, Usage]) -> Reading:
        return with_devices(worst, self._mounts, answers) if self._settings.separate else Reading(worst)


def _usage(path: str) -> Usage:
    """As `df` has it: blocks reserved for root count as neither used nor free."""
    try:
        stats = os.statvfs(path)
    except (PermissionError, FileNotFoundError):  # Below a private folder, or unmounted just now.
        return UNKNOWN
    used = stats.f_blocks - stats.f_bfree
    return (
        used / (used + stats.f_bavail) if used + stats.f_bavail else nan,
        1 - stats.f_ffree / stats.f_files if stats.f_files else nan,
    )


def _worst(ratios: Iterable[float]) -> float:
    return max((ratio for ratio in ratios if not isnan(ratio)), default=nan)
