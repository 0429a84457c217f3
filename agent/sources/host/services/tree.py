"""The account by cgroup v2: each unit, container and pod, and each slice for what is not theirs."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from math import isnan, nan
from pathlib import Path

from agent.sources.host.devices import worst
from agent.sources.host.services.cgroup import Amounts, Cgroup
from agent.sources.host.services.changes import Changes
from agent.sources.host.services.names import role_of
from agent.sources.host.services.tally import Tally
from agent.sources.host.services.victims import Departed, victim_among

MAX_CHILDREN, MAX_DEPTH = 5000, 8  # What lies beyond counts for its parent.


class CgroupTree:
    def __init__(self, sysfs: Path) -> None:
        self._root_folder = str(sysfs / "fs/cgroup")
        self._root, self._changes = Cgroup(self._root_folder, "", 0), Changes()
        self._is_hardware = lru_cache(4096)(lambda disk: (sysfs / "dev/block" / disk / "device").exists())
        # A cgroup is read after its parent, so a kill may show in one a reading earlier than in the other.
        self._departed: dict[str, list[Departed]] = {}
        self._departed_before = self._departed
        self._early_kills: dict[str, float] = {}
        self._early_before = self._early_kills
        self._sees_io = False

    @staticmethod
    def exists_in(sysfs: Path) -> bool:
        """A container's own cgroup has a type, unlike the host's root. Without children it tells nothing."""
        root = sysfs / "fs/cgroup"
        with suppress(OSError):
            is_bare = (root / "cgroup.type").exists() and not any(path.is_dir() for path in root.iterdir())
            return not is_bare and "memory" in (root / "cgroup.controllers").read_text().split()
        return False

    def loose_pids(self) -> Iterator[int]:
        """Those in the root: the kernel's threads, and all others where no manager makes cgroups."""
        return self._root.pids()

    def pids_of(self, name: str) -> list[int]:
        return [pid for cgroup in _descendants(self._root) if cgroup.name == name for pid in cgroup.pids()]

    def add_to(self, tally: Tally) -> None:
        """Leaves in `tally.kills` those whose victim no cgroup held."""
        self._changes.refresh()
        self._departed_before, self._departed = self._departed, {}
        self._early_before, self._early_kills = self._early_kills, {}
        rest: Amounts = {"kills": tally.kills}
        self._take_children_from(rest, self._root, tally)
        tally.kills = round(self._name_victims(self._root, rest["kills"], tally))
        if tally.is_thorough or not tally.seconds:
            self._sees_io = any(Path(child.folder, "io.stat").exists() for child in _descendants(self._root))
        tally.sees_io = self._sees_io

    def close(self) -> None:
        self._changes.close()

    def _account(self, cgroup: Cgroup, tally: Tally) -> Amounts:
        """Gives its amounts with those of its descendants."""
        own = whole = cgroup.read(tally, self._is_hardware) | cgroup.levels
        if cgroup.holds_others and cgroup.path.count("/") < MAX_DEPTH:
            own = {"kills": 0, **whole}
            self._take_children_from(own, cgroup, tally)
            own["kills"] = self._name_victims(cgroup, own["kills"], tally)
        for resource, amount in own.items():
            if amount > 0:
                tally.amounts[resource, cgroup.name] += amount
        memory, throttled = cgroup.memory_ratio, cgroup.throttled_ratio
        if not (isnan(memory) and isnan(throttled)):
            others = tally.limits.get(cgroup.name, (nan, nan))
            tally.limits[cgroup.name] = worst((memory, others[0])), worst((throttled, others[1]))
        return whole

    def _take_children_from(self, rest: Amounts, parent: Cgroup, tally: Tally) -> None:
        if self._changes.needs_listing(parent.folder):
            self._list_children(parent, tally)
        for child in parent.children.values():
            for resource, amount in self._account(child, tally).items():
                if resource in rest:
                    rest[resource] -= amount

    def _list_children(self, parent: Cgroup, tally: Tally) -> None:
        inodes: dict[str, int] = {}
        with suppress(FileNotFoundError, PermissionError), os.scandir(parent.folder) as entries:
            inodes = {entry.name: entry.inode() for entry in entries if entry.is_dir(follow_symlinks=False)}
        children, prefix = parent.children, parent.path and f"{parent.path}/"
        unseen = set(self._changes.removed.get(parent.folder, ())) - children.keys()
        departed = self._departed[parent.path] = [Departed(role_of(prefix + name).name) for name in unseen]
        for name, child in list(children.items()):
            # A unit that was restarted has a new cgroup of the same name, which counts from 0.
            if inodes.get(name) != child.inode or name in self._changes.removed.get(parent.folder, ()):
                del children[name]
                host_ratio = child.levels.get("memory", 0) / tally.memory_bytes
                departed.append(Departed(child.name, host_ratio, child.memory_ratio))
                for gone in (child, *_descendants(child)):
                    if gone.holds_others:
                        self._changes.forget(gone.folder)
        for name, inode in inodes.items():
            if name not in children and len(children) < MAX_CHILDREN:
                children[name] = Cgroup(self._root_folder, prefix + name, inode, parent.swap_limit)

    def _name_victims(self, parent: Cgroup, kills: float, tally: Tally) -> float:
        """`kills` are those that none of its present children has counted. Gives those that stay nameless."""
        if kills < 0:
            self._early_kills[parent.path] = -kills
        if (kills := kills - self._early_before.get(parent.path, 0)) <= 0:
            return 0
        departed = self._departed.get(parent.path) or self._departed_before.get(parent.path, [])
        if victim := victim_among(departed, was_at_a_limit=parent.limit_hits > 0):
            tally.amounts["kills", victim] += kills
            return 0
        return kills


def _descendants(cgroup: Cgroup) -> Iterator[Cgroup]:
    for child in cgroup.children.values():
        yield child
        yield from _descendants(child)
