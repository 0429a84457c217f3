"""The settings of the host's own features, in the keys that users have too."""

from collections.abc import Mapping
from typing import Any, Literal

from agent.features.settings import FeatureSettings, matches
from agent.schema import MINUTE


def _share(min_deviation: float) -> FeatureSettings:
    return FeatureSettings(direction="up", min_deviation=min_deviation, at_most=1)


def _skewed(min_deviation: float, direction: Literal["up", "both"] = "up") -> FeatureSettings:
    return FeatureSettings(direction=direction, min_deviation=min_deviation, transform="sqrt")


# A leading * also matches a device that is kept apart, as in "eth0:network_errors_per_second".
BUILT_IN: Mapping[str, FeatureSettings] = {
    "*": FeatureSettings("judge", "both", 0, 0.01, "none", 0, 0.5, lasting=5 * MINUTE),
    "cpu_busy_ratio": FeatureSettings(min_deviation=0.25, at_most=1),
    "cpu_user_ratio": FeatureSettings(mode="export", at_most=1),
    "cpu_system_ratio": _share(0.25),
    "cpu_iowait_ratio": _share(0.25),
    "cpu_steal_ratio": _share(0.1),
    "load_per_core_ratio": FeatureSettings(direction="up", min_deviation=1),
    "context_switches_per_second": _skewed(50_000),
    "memory_used_ratio": _share(0.05),
    "swap_used_ratio": _share(0.1),
    "swap_*_bytes_per_second": _skewed(2e6),
    "major_faults_per_second": _skewed(500),
    "oom_kills_per_second": FeatureSettings(direction="up"),
    "pressure_cpu_ratio": _share(0.4),
    "pressure_memory_ratio": _share(0.1),
    "pressure_io_ratio": _share(0.3),
    "*network_*_bytes_per_second": _skewed(2e6, "both"),
    "*network_*_packets_per_second": _skewed(5000, "both"),
    "*network_errors_per_second": _skewed(1),
    "*network_drops_per_second": _skewed(20),
    "tcp_retransmits_per_second": _skewed(50),
    "*disk_*_bytes_per_second": _skewed(2e7),
    "*disk_*_operations_per_second": _skewed(500),
    "*disk_latency_seconds": FeatureSettings(
        direction="up", min_deviation=0.05, transform="log", offset=1e-3
    ),
    "*disk_busy_ratio": _share(0.4),
    "*filesystem_*_ratio": _share(0.05),
    "cpu_per_network_*": _skewed(2.5),
    "cpu_squared_per_network_*": _skewed(2.5),
}

_UNLESS_COPYING = {"work": ("disk_read_bytes_per_second", "disk_write_bytes_per_second"), "idle_below": 5e6}
_SENT, _RECEIVED = "network_transmit_packets_per_second", "network_receive_packets_per_second"


def _waiting(subject: str, warning: float, critical: float | None, **keys: Any) -> FeatureSettings:
    return FeatureSettings(subject=subject, warning_above=warning, critical_above=critical, **keys)


def _losses(subject: str, warning: float, critical: float, **keys: Any) -> FeatureSettings:
    return _waiting(subject, warning, critical, harm="errors", **keys)


# Each mount runs out by itself. The other harms are the whole host's, so keeping devices apart moves none.
MEANINGS: Mapping[str, FeatureSettings] = {
    "memory_used_ratio": FeatureSettings(subject="memory", ceiling=1),
    "*filesystem_used_ratio": FeatureSettings(subject="disk space", ceiling=1),
    "*filesystem_inodes_used_ratio": FeatureSettings(subject="inode space", ceiling=1),
    # Up to two runnable tasks a core is how people keep CPUs full, as with `make -j`.
    "load_per_core_ratio": _waiting("the CPUs", 2, 3, times_usual=1.25),
    "pressure_cpu_ratio": _waiting("the CPUs", 0.8, None, times_usual=1.25),
    "cpu_steal_ratio": _waiting("the hypervisor", 0.15, None),
    # A healthy host has next to none, and one that swaps without pause may show only 10%.
    "pressure_memory_ratio": _waiting("memory", 0.05, 0.1, lasting=3 * MINUTE),
    "swap_in_bytes_per_second": _waiting("memory", 1e6, 1e7, lasting=3 * MINUTE),
    "pressure_io_ratio": _waiting("the disks", 0.4, 0.6, times_usual=1.25, **_UNLESS_COPYING),
    "cpu_iowait_ratio": _waiting("the disks", 0.3, None, times_usual=1.25, **_UNLESS_COPYING),
    "disk_latency_seconds": _waiting("the disks", 0.05, 0.5, times_usual=5, **_UNLESS_COPYING),
    "oom_kills_per_second": _losses("OOM kills", 0, 0.1),
    "network_errors_per_second": _losses("link errors", 0.001, 0.1, work=(_SENT, _RECEIVED), idle_below=100),
    "tcp_retransmits_per_second": _losses("retransmits", 0.02, 0.25, work=(_SENT,), idle_below=100),
    # Requests keep coming to a dead service. It is the answers that stop.
    "network_transmit_bytes_per_second": FeatureSettings(harm="silence", subject="traffic", idle_below=1e4),
}

# The 0.1 MB/s keeps an idle network from blowing the ratios up.
_TRAFFIC = "((network_receive_bytes_per_second + network_transmit_bytes_per_second) / 1e6 + 0.1)"
BUILT_IN_DERIVED: Mapping[str, str] = {
    "cpu_per_network_ratio": f"cpu_busy_ratio / {_TRAFFIC}",
    "cpu_squared_per_network_ratio": f"cpu_busy_ratio ** 2 / {_TRAFFIC}",
}


def resolve(name: str, patterns: Mapping[str, FeatureSettings]) -> FeatureSettings:
    """Every key's value for one feature: the built-in patterns, then the user's, the last match winning."""
    # Mounts are kept apart unasked, so what is said of the fullest one holds for each.
    names = {name, name.rpartition(":")[2] if name.startswith("/") else name}
    keys: dict[str, Any] = {}
    for pattern, settings in [*BUILT_IN.items(), *MEANINGS.items(), *patterns.items()]:
        if any(matches(each, pattern) for each in names):
            keys |= {key: value for key, value in vars(settings).items() if value is not None}
    return FeatureSettings(**keys)
