"""How full the filesystems are. `statvfs` never returns from a dead mount, so threads call it."""

import os
import threading
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from math import isnan, nan

import psutil

from agent.sources.host.collector import Context, Reading
from agent.sources.host.devices import matches_any, with_devices

ALWAYS_FULL = {"squashfs", "erofs", "cramfs", "iso9660", "udf"}
MAX_THREADS = 64
PATIENCE_TICKS = 3

Usage = tuple[float, float]
UNKNOWN: Usage = (nan, nan)


class Filesystems:
    """A round of questions starts on one tick, and its answers are gathered on a later one."""

    FEATURES = ("filesystem_used_ratio", "filesystem_inodes_used_ratio")

    def __init__(self, context: Context) -> None:
        self._settings = context.settings.filesystems
        self._mounts: list[str] = []
        self._ticks_waited = 0  # 0 between rounds.
        self._last_known: dict[str, Usage] = {}
        # The threads share these, by single operations that are atomic.
        self._to_ask: deque[str] = deque()
        self._in_flight: set[str] = set()
        self._answers: dict[str, Usage] = {}

    def collect(self) -> Reading:
        if not self._ticks_waited:
            self._mounts, self._answers = self._choose(), {}
            self._to_ask = deque(mount for mount in self._mounts if mount not in self._in_flight)
            self._start_threads(1)
        elif len(self._answers) < len(self._mounts) and self._ticks_waited < PATIENCE_TICKS:
            self._start_threads(len(self._to_ask))  # A mount hangs, and those behind it may too.
        else:
            self._ticks_waited = 0
            return self._gather()
        self._ticks_waited += 1
        return self._with_mounts(UNKNOWN, {})._replace(is_pending=True)

    def _choose(self) -> list[str]:
        mounts = psutil.disk_partitions(all=True)  # Else a container's overlay root is left out.
        mounts = [mount for mount in mounts if not matches_any(mount.mountpoint, self._settings.exclude)]
        if include := self._settings.include:
            return sorted({mount.mountpoint for mount in mounts if matches_any(mount.mountpoint, include)})
        shortest: dict[str, str] = {}  # Bind mounts repeat a device.
        for mount in sorted(mounts, key=lambda mount: len(mount.mountpoint)):
            is_local = mount.device.startswith("/dev/") or mount.fstype == "zfs" or mount.mountpoint == "/"
            if is_local and mount.fstype not in ALWAYS_FULL:
                shortest.setdefault(mount.device, mount.mountpoint)
        return sorted(set(shortest.values()))

    def _start_threads(self, count: int) -> None:
        # Daemon threads, as a stuck worker of an executor would block the exit.
        for _ in range(min(count, MAX_THREADS - len(self._in_flight))):
            threading.Thread(target=self._ask, args=(self._to_ask,), name="statvfs", daemon=True).start()

    def _ask(self, mounts: deque[str]) -> None:
        with suppress(IndexError):
            while mount := mounts.popleft():
                self._in_flight.add(mount)
                with suppress(OSError):
                    usage = _usage(mount)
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


def _usage(mount: str) -> Usage:
    """As `df` has it: blocks reserved for root count as neither used nor free."""
    try:
        stats = os.statvfs(mount)
    except (PermissionError, FileNotFoundError):  # Below a private folder, or unmounted just now.
        return UNKNOWN
    used = stats.f_blocks - stats.f_bfree
    return (
        used / (used + stats.f_bavail) if used + stats.f_bavail else nan,
        1 - stats.f_ffree / stats.f_files if stats.f_files else nan,
    )


def _worst(ratios: Iterable[float]) -> float:
    return max((ratio for ratio in ratios if not isnan(ratio)), default=nan)
