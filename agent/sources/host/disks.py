"""Traffic, latency and busy time of block devices."""

import os
import re
from collections.abc import Sequence
from math import isnan, nan
from operator import add

from agent.sources.host.collector import Context, Reading
from agent.sources.host.devices import Chooser, Kind, summed, with_devices
from agent.sources.host.procfs import ProcFile
from agent.sources.host.rates import Counters, Rates

SECTOR_BYTES = 512  # In these counters, whatever the device's own are.
NVME_PATH = re.compile(r"(nvme\d+)c\d+(n\d+)")  # nvme0c1n2 is the hidden way to nvme0n2 by controller 1.


class Disks:
    FEATURES = (
        "disk_read_bytes_per_second",
        "disk_write_bytes_per_second",
        "disk_read_operations_per_second",
        "disk_write_operations_per_second",
        "disk_latency_seconds",
        "disk_busy_ratio",
    )

    def __init__(self, context: Context) -> None:
        self._sysfs, self._separate = context.settings.sysfs, context.settings.disks.separate
        self._chooser = Chooser(context.settings.disks, self._kind_of)
        self._rates = Rates(ProcFile(context.settings.procfs / "diskstats").read, self._parse, context)
        self.fetch = self._rates.fetch

    def _kind_of(self, name: str) -> Kind:
        if NVME_PATH.fullmatch(name):
            return Kind.IGNORED
        folder = self._sysfs / "class/block" / name.replace("/", "!")  # As in cciss!c0d0.
        if (folder / "device").exists():
            return Kind.HARDWARE
        is_no_disk = name.startswith(("loop", "ram", "zram")) or (folder / "partition").exists()
        return Kind.IGNORED if is_no_disk else Kind.VIRTUAL

    def _parse(self, table: bytes) -> Counters:
        disks = {}
        for line in os.fsdecode(table).split("\n")[:-1]:
            _, _, name, numbers = line.split(None, 3)
            disks[name] = numbers
        counters = {name: _counters(disks[name]) for name in self._chooser.choose(disks)}
        # Before Linux 6.2 an NVMe disk with paths stays at 0, and only they count its traffic.
        if unused := {name for name in counters if name.startswith("nvme") and not any(counters[name])}:
            for name, numbers in disks.items():
                path = NVME_PATH.fullmatch(name)
                if path and name not in counters and (disk := path[1] + path[2]) in unused:
                    counters[disk] = tuple(map(add, counters[disk], _counters(numbers), strict=True))
        return counters

    def collect(self) -> Reading:
        rates = self._rates.per_second()
        *sums, busy = summed(rates.values(), len(self.FEATURES))
        if len(rates) > 1 and not isnan(busy):
            busy = max(disk[-1] for disk in rates.values())  # An average would hide a saturated disk.
        values = _features(*sums, busy)
        if not self._separate:
            return Reading(values)
        return with_devices(values, self._rates.counters, {name: _features(*rates[name]) for name in rates})


def _counters(numbers: str) -> Sequence[float]:
    reads, _, read, read_ms, writes, _, written, write_ms, _, busy_ms = map(int, numbers.split()[:10])
    return read * SECTOR_BYTES, written * SECTOR_BYTES, reads, writes, read_ms + write_ms, busy_ms


def _features(*rates: float) -> Sequence[float]:
    read_bytes, write_bytes, reads, writes, waited_ms, busy_ms = rates
    latency = waited_ms / 1000 / (reads + writes) if reads + writes else nan
    return read_bytes, write_bytes, reads, writes, latency, min(busy_ms / 1000, 1.0)
