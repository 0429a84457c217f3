"""Traffic, latency and busy time of block devices."""

from collections.abc import Sequence
from math import isnan, nan

import psutil

from agent.sources.host.collector import Context, Reading
from agent.sources.host.devices import Chooser, Kind, summed, with_devices
from agent.sources.host.rates import Counters, Rates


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
        self._rates = Rates(self._read, context)

    def _kind_of(self, name: str) -> Kind:
        folder = self._sysfs / "class/block" / name.replace("/", "!")  # As in cciss!c0d0.
        if (folder / "device").exists():
            return Kind.HARDWARE
        is_no_disk = name.startswith(("loop", "ram", "zram")) or (folder / "partition").exists()
        return Kind.IGNORED if is_no_disk else Kind.VIRTUAL

    def _read(self) -> Counters:
        disks, counters = psutil.disk_io_counters(perdisk=True, nowrap=False), {}
        for name in self._chooser.choose(disks):
            io = disks[name]
            waited = io.read_time + io.write_time
            counters[name] = (
                io.read_bytes,
                io.write_bytes,
                io.read_count,
                io.write_count,
                waited,
                io.busy_time,
            )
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


def _features(*rates: float) -> Sequence[float]:
    read_bytes, write_bytes, reads, writes, waited_ms, busy_ms = rates
    latency = waited_ms / 1000 / (reads + writes) if reads + writes else nan
    return read_bytes, write_bytes, reads, writes, latency, min(busy_ms / 1000, 1.0)
