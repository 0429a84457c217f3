"""The host's mounts, and the paths by which this process reaches them."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

OWN_PROCFS = Path("/proc")


class Mount(NamedTuple):
    point: str
    source: str
    fstype: str
    is_read_only: bool = False  # The filesystem itself. One that is only bound read-only can still fill.
    device: str = ""  # major:minor, which is the same in every namespace.
    subtree: str = "/"  # The part of the filesystem that the mount shows.


class _Entry(NamedTuple):
    id: str
    parent_id: str
    mount: Mount


class MountTable:
    """A procfs elsewhere than /proc is the host's, seen from a container: `self` is then the container."""

    def __init__(self, procfs: Path) -> None:
        self._self, self._init = procfs / "self", procfs / "1"
        self._is_in_container = procfs != OWN_PROCFS and _is_in_sight(self._init / "mountinfo")

    def read(self) -> Sequence[Mount]:
        return _mounts_of(self._init if self._is_in_container else self._self)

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
        mount_id, parent_id, device, subtree, point, _ = of_mount.split(" ", 5)
        fstype, source, options = of_filesystem.split(" ", 2)
        mount = Mount(_unescape(point), source, fstype, options.partition(",")[0] == "ro", device, subtree)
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
