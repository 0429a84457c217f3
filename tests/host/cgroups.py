"""A cgroup v2 tree made of plain files. As in the kernel, a parent counts its children, dead ones too."""

import shutil
from collections import Counter, defaultdict
from pathlib import PurePosixPath

LEVELS = ("anon", "shmem", "cache", "swap", "tasks")
DISK, VOLUME = "8:0", "253:0"  # The volume lies on the disk.
FILLER = "".join(f"workingset_refault_anon_{number} 7\n" for number in range(40))


class FakeCgroups:
    """Change a cgroup's own figures, then `write`."""

    def __init__(self, sysfs, has_io=lambda path: True):
        self.root, self.has_io = sysfs / "fs/cgroup", has_io
        self.own, self.limits, self._written = {}, defaultdict(dict), {}
        (sysfs / "dev/block" / DISK / "device").mkdir(parents=True)
        self.root.mkdir(parents=True)
        (self.root / "cgroup.controllers").write_text("cpu io memory pids\n")

    def __getitem__(self, path):
        for parent in PurePosixPath(path).parents[:-1]:
            self.own.setdefault(str(parent), Counter())
        return self.own.setdefault(path, Counter())

    def remove(self, path):
        counters = {name: count for name, count in self.own.pop(path).items() if name not in LEVELS}
        self.own.get(path.rpartition("/")[0], Counter()).update(counters)
        self.limits.pop(path, None)
        self._written.pop(path, None)
        shutil.rmtree(self.root / path)

    def write(self):
        totals = defaultdict(Counter)
        for path, own in self.own.items():
            while path:
                totals[path].update(own)
                path = path.rpartition("/")[0]
        for path, total in totals.items():
            if (before := self._written.get(path)) is None:
                (self.root / path).mkdir(parents=True, exist_ok=True)
            self._written[path] = files = self._files(path, total)
            for name, text in files.items() - (before or {}).items():
                # Without truncating, which makes ext4 write the file out.
                with (self.root / path / name).open("r+" if name in (before or ()) else "w") as file:
                    file.write(text)
                    file.truncate()

    def _files(self, path, total):
        io = f"rbytes={total['read']} wbytes={total['written']} rios=0 wios={total['ios']} dbytes=0 dios=0"
        cpu = f"usage_usec {total['usec']}\nnr_periods 9\nnr_throttled {self.own[path]['throttled']}\n"
        memory = f"anon {total['anon']}\nfile {total['cache'] + total['shmem']}\nshmem {total['shmem']}\n"
        return {
            "cpu.stat": cpu,
            "memory.stat": memory + FILLER,
            "memory.swap.current": f"{total['swap']}\n",
            "memory.events": f"max 0\noom {total['oom']}\noom_kill {total['kills']}\noom_group_kill 0\n",
            "pids.current": f"{total['tasks']}\n",
            **({"io.stat": f"7:0 \n{VOLUME} {io}\n{DISK} {io}\n"} if self.has_io(path) else {}),
            "memory.max": "max\n",
            "memory.high": "max\n",
            "cpu.max": "max 100000\n",
            **{name: f"{value}\n" for name, value in self.limits[path].items()},
        }
