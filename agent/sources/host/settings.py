"""What is sampled, and how often."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from agent.schema import HOUR, InSeconds, Range

CollectorName = Literal[
    "cpu",
    "load",
    "context_switches",
    "memory",
    "swap",
    "paging",
    "pressure",
    "network",
    "tcp",
    "disks",
    "filesystems",
    "filesystem_faults",
    "raid",
    "conntrack",
    "tasks",
    "busiest_core",
    "uptime",
    "services",
]


@dataclass(frozen=True)
class DeviceSettings:
    """Globs over device names or mount points. Without `include`, the host's own hardware is chosen."""

    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    separate: bool = False


@dataclass(frozen=True)
class SamplingSettings:
    interval: Annotated[float, InSeconds, Range(0.05, HOUR)] = 1.0
    disabled_collectors: tuple[CollectorName, ...] = ()
    network: DeviceSettings = DeviceSettings()
    disks: DeviceSettings = DeviceSettings()
    filesystems: DeviceSettings = DeviceSettings(separate=True)  # Each mount fills by itself.
    procfs: Path = Path("/proc")
    sysfs: Path = Path("/sys")
