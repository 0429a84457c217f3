"""The host's mounts, and the paths by which this process reaches them."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from agent.sources.host.devices import matches_any
from agent.sources.host.settings import SamplingSettings

OWN_PROCFS = Path("/proc")
ALWAYS_FULL = {"squashfs", "erofs", "cramfs", "iso9660", "udf"}
MOST_REMEMBERED = 4096


class Mount(NamedTuple):
    point: str
    source: str
    fstype: str
    is_read_only: bool = False  # The filesystem itself. One that is only bound read-only can still fill.
    device: str = ""  # major:minor, which is the same in every namespace.
    subtree: str = "/"  # The part of the filesystem that the mount shows.
    is_bound_read_only: bool = False  # By the mount's own flags.


class _Entry(NamedTuple):
    id: str
    parent_id: str
    mount: Mount


class MountTable:
    """A procfs elsewhere than /proc is the host's, seen from a container: `self` is then the container."""

    def __init__(self, settings: SamplingSettings) -> None:
        self._choice, self._sysfs = settings.filesystems, settings.sysfs
        self._self, self._init = settings.procfs / "self", settings.procfs / "1"
        self._is_in_container = settings.procfs != OWN_PROCFS and _is_in_sight(self._init / "mountinfo")
        self._block_folders: dict[Mount, Path] = {}
        self._all: Sequence[Mount] = ()
        self._watched: list[Mount] = []

    def watched(self) -> list[Mount]:
        """Those that the settings choose, be they read-only or not."""
        if (mounts := _mounts_of(self._init if self._is_in_container else self._self)) is not self._all:
            self._all, self._watched = mounts, self._chosen(mounts)
        return self._watched

    def _chosen(self, mounts: Sequence[Mount]) -> list[Mount]:
        if exclude := self._choice.exclude:
            mounts = [mount for mount in mounts if not matches_any(mount.point, exclude)]
        if include := self._choice.include:
            return [mount for mount in mounts if matches_any(mount.point, include)]
        shortest: dict[str, Mount] = {}  # Bind mounts repeat a source.
        for mount in sorted(mounts, key=lambda mount: (mount.is_read_only, len(mount.point))):
            is_local = mount.source.startswith("/dev/") or mount.fstype == "zfs" or mount.point == "/"
            if is_local and mount.fstype not in ALWAYS_FULL:
                shortest.setdefault(mount.source, mount)
        return sorted(shortest.values())

    def read_unsandboxed(self) -> Sequence[Mount]:
        """Init's, since a service's sandbox binds every mount read-only. None if init is hidden."""
        return _mounts_of(self._init) if _is_in_sight(self._init / "mountinfo") else ()

    def block_folder(self, mount: Mount) -> Path:
        """That of its device in sysfs. It need not exist."""
        if mount not in self._block_folders:
            if len(self._block_folders) > MOST_REMEMBERED:
                self._block_folders.clear()
            by_number, by_name = self._sysfs / "dev/block" / mount.device, Path(mount.source).name
            folder = by_number if by_number.is_symlink() else self._sysfs / "class/block" / by_name
            self._block_folders[mount] = folder.resolve()
        return self._block_folders[mount]

    def disk_of(self, mount: Mount) -> str:
        """The major:minor of its device, or of the disk of which that is a partition."""
        folder = self.block_folder(mount)
        with suppress(OSError):
            disk = folder.parent if (folder / "partition").exists() else folder
            return (disk / "dev").read_text().strip()
        return mount.device

    def paths_to(self, mounts: Iterable[Mount]) -> dict[str, str]:
        """For each mount point within reach, a path on the same filesystem."""
        if not self._is_in_container:
            return {mount.point: mount.point for mount in mounts}
        if _is_in_sight(root := self._init / "root"):  # Only for one who may trace init.
            return {mount.point: f"{root}{mount.point}" for mount in mounts}
        # Any mount of a filesystem tells how full it is, though a subtree may have a quota of its own.
        own = sorted(_mounts_of(self._self), key=lambda mount: len(mount.subtree), reverse=True)
        paths = {mount.device: mount.point for mount in own}
        return {mount.point: paths[mount.device] for mount in mounts if mount.device in paths}


def _is_in_sight(path: Path) -> bool:
    try:
        return path.exists()
    except PermissionError:
        return False


def _mounts_of(process: Path) -> Sequence[Mount]:
    with suppress(FileNotFoundError):
        return _parse((process / "mountinfo").read_bytes())
    # A made-up procfs may have only the older table, whose `ro` can be a mere bind's.
    rows = (line.split(" ") for line in _lines((process / "mounts").read_bytes()))
    return [Mount(_unescape(point), source, fstype) for source, point, fstype, *_ in rows]


@lru_cache(maxsize=2)  # The host's table and the container's, which seldom change.
def _parse(mountinfo: bytes) -> Sequence[Mount]:
    entries = []
    for line in _lines(mountinfo):
        of_mount, _, of_filesystem = line.partition(" - ")
        mount_id, parent_id, device, subtree, point, flags = of_mount.split(" ", 5)
        fstype, source, options = of_filesystem.split(" ", 2)
        is_read_only = options.partition(",")[0] == "ro"
        mount = Mount(_unescape(point), source, fstype, is_read_only, device, subtree, flags.startswith("ro"))
        entries.append(_Entry(mount_id, parent_id, mount))
    return tuple(_visible(entries))[::-1]


def _visible(entries: Sequence[_Entry]) -> Iterator[Mount]:
    """Without those that a later mount covers, on their own point or on a folder above it. Last first."""
    parents = {entry.id: entry.parent_id for entry in entries}
    stacked_on = {(entry.parent_id, entry.mount.point) for entry in entries if entry.parent_id != entry.id}
    later: dict[str, str] = {}
    for mount_id, _, mount in reversed(entries):
        if (mount_id, mount.point) in stacked_on or mount.point in later:
            continue
        folder, is_covered = mount.point, False
        while not is_covered and (folder := folder.rpartition("/")[0]):
            # A mount that was moved into place may be listed before the one that holds it.
            is_covered = folder in later and not _descends(mount_id, later[folder], parents)
        later[mount.point] = mount_id
        if not is_covered:
            yield mount


def _descends(mount_id: str, ancestor_id: str, parents: Mapping[str, str]) -> bool:
    seen = set()
    while mount_id in parents and mount_id not in seen:  # The first mount of all is its own parent.
        seen.add(mount_id)
        mount_id = parents[mount_id]
    return ancestor_id in seen


def _lines(table: bytes) -> list[str]:
    return [line for line in os.fsdecode(table).split("\n") if line]  # A name may hold other line breaks.


def _unescape(path: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda octal: chr(int(octal[1], 8)), path) if "\\" in path else path
