"""A /proc and /sys made of plain files, laid out as Linux 6 has them."""

import os
import re
import shutil
import zlib
from collections import Counter

PAGE = os.sysconf("SC_PAGE_SIZE")
CPU = ["user", "nice", "system", "idle", "iowait", "irq", "softirq", "steal", "guest", "guest_nice"]
_ONE_WAY = ["bytes", "packets", "errors", "drops", "fifo", "a", "b", "c"]
INTERFACE = [f"{way}_{name}" for way in ("rx", "tx") for name in _ONE_WAY]
DISK = ["reads", "read_merges", "read_sectors", "read_ms", "writes", "write_merges", "write_sectors"]
DISK += ["write_ms", "in_flight", "busy_ms", "queue_ms", *"abcdef"]
UNUSED_MEMORY = ["MemFree", "Buffers", "Cached", "Active", "Inactive", "Shmem", "Slab"]


class FakeHost:
    """Change the counters, then `write`."""

    def __init__(self, root, cpus=2):
        self.root, self.procfs, self.sysfs, self.cpus = root, root / "proc", root / "sys", cpus
        self.cpu = Counter()  # In hundredths of a second.
        self.counters = Counter()
        self.memory = {"MemTotal": 1000, "MemAvailable": 750, "SwapTotal": 200, "SwapFree": 180}
        self.load, self.uptime = 0.5, 10**6
        self.interfaces, self.disks, self.mounts = {}, {}, []
        for folder in ("net", "pressure", "self", "sys/kernel", "sys/net/netfilter"):
            (self.procfs / folder).mkdir(parents=True)

    def add_interface(self, name, hardware=True):
        if hardware:
            (self.sysfs / "class/net" / name / "device").mkdir(parents=True, exist_ok=True)
        return self.interfaces.setdefault(name, Counter())

    def add_disk(self, name, entry="device"):
        """`entry` is the file in sysfs that tells its kind: device, partition, dm and so on."""
        (self.sysfs / "class/block" / name.replace("/", "!") / entry).mkdir(parents=True, exist_ok=True)
        return self.disks.setdefault(name, Counter())

    def add_mount(self, path, source, kind="ext4", flags="rw", superblock="rw", parent=1):
        """Returns its id. `flags` are the mount's own, and `superblock` has the filesystem's."""
        point = re.sub(r"[ \t\n\\]", lambda odd: f"\\{ord(odd[0]):03o}", str(path))
        mount_id, minor = 20 + len(self.mounts), zlib.crc32(source.encode()) % 2**20
        of_mount = f"{mount_id} {parent} 8:{minor} / {point} {flags},relatime shared:{mount_id}"
        old_flags = "ro" if "ro" in (flags, superblock) else "rw"
        self.mounts.append(
            {
                "mountinfo": f"{of_mount} - {kind} {source} {superblock},errors=remount-ro",
                "mounts": f"{source} {point} {kind} {old_flags},relatime 0 0",
            }
        )
        return mount_id

    def add_arc(self, **figures):
        """ZFS's statistics, with rows whose names end or start like those that matter."""
        rows = {"c": 7, "compressed_size": 7, **figures, "l2_size": 7, "size_other": 7}
        (folder := self.procfs / "spl/kstat/zfs").mkdir(parents=True, exist_ok=True)
        heading = f"9 1 0x01 147 39984 5 6\n{'name':31} type data\n"
        (folder / "arcstats").write_text(heading + "".join(f"{k:31} 4    {v}\n" for k, v in rows.items()))

    def put_process(
        self, pid, name, own=0, reaped=0, parent=1, pages=0, shared=0, flags=0, started=5, cgroup="0::/"
    ):
        """At once. Its CPU times are in hundredths of a second."""
        (folder := self.procfs / str(pid)).mkdir(exist_ok=True)
        stat = f"{pid} ({name}) R {parent} 0 0 0 0 {flags} 0 0 0 0 {own} 0 {reaped} 0 20 0 1 0 {started}"
        stat += f" 9999 {pages}"
        for file, text in {"statm": f"9999 {pages} {shared} 0 0 0 0", "cgroup": cgroup, "stat": stat}.items():
            (folder / file).write_bytes(os.fsencode(f"{text}\n"))

    def end_process(self, pid):
        shutil.rmtree(self.procfs / str(pid))

    def write(self):
        for name, lines in self._files().items():
            draft = self.procfs / "draft"
            draft.write_bytes(os.fsencode("".join(f"{line}\n" for line in lines)))
            draft.replace(self.procfs / name)

    def _files(self):
        counters, times = self.counters, _row(self.cpu, CPU)
        paging = ("pswpin", "pswpout", "pgmajfault", "oom_kill")
        return {
            "stat": [
                f"cpu  {times}",
                *(f"cpu{number} {times}" for number in range(self.cpus)),
                "intr 9" + " 0" * 16 * self.cpus,
                f"ctxt {counters['ctxt']}",
                "btime 1700000000",
                "softirq 9 0 0",
            ],
            "loadavg": [f"{self.load} 0.00 0.00 1/100 1000"],
            "uptime": [f"{self.uptime} 9.00"],
            "sys/kernel/threads-max": [8000],
            "sys/kernel/pid_max": [4194304],
            "sys/net/netfilter/nf_conntrack_count": [1024],
            "sys/net/netfilter/nf_conntrack_max": [8192],
            "meminfo": [f"{k}: {v} kB" for k, v in (dict.fromkeys(UNUSED_MEMORY, 1) | self.memory).items()],
            "vmstat": [*(f"nr_{n} 1" for n in range(180)), *(f"{name} {counters[name]}" for name in paging)],
            **{
                f"pressure/{resource}": [
                    f"some avg10=0.00 avg60=0.00 avg300=0.00 total={counters[f'{resource}_stall']}",
                    "full avg10=0.00 avg60=0.00 avg300=0.00 total=7",
                ]
                for resource in ("cpu", "memory", "io")
            },
            "net/snmp": [
                "Ip: Forwarding",
                "Ip: 1",
                "Tcp: MaxConn PassiveOpens RetransSegs InErrs",
                f"Tcp: -1 {counters['accepts']} {counters['retransmits']} 0",
            ],
            "net/netstat": ["TcpExt: TW ListenOverflows ListenDrops", f"TcpExt: 1 {counters['overflows']} 7"],
            "net/dev": [
                "Inter-|   Receive |  Transmit",
                " face |bytes    packets |bytes    packets",
                *(f"{name:>6}: {_row(io, INTERFACE, 7)}" for name, io in self.interfaces.items()),
            ],
            "diskstats": [f"   8       0 {name} {_row(io, DISK)}" for name, io in self.disks.items()],
            **{f"self/{table}": [rows[table] for rows in self.mounts] for table in ("mountinfo", "mounts")},
        }


def _row(counters, names, width=1):
    return " ".join(f"{counters[name]:{width}}" for name in names)
