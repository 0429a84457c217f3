"""The settings of the host's own features, in the keys that users have too."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any, Literal

from agent.features.settings import FeatureSettings, Resource, matches, split_name
from agent.frame import Frame
from agent.schema import HOUR, MINUTE


def _share(min_deviation: float) -> FeatureSettings:
    return FeatureSettings(direction="up", min_deviation=min_deviation, at_most=1)


def _skewed(min_deviation: float, direction: Literal["up", "both"] = "up") -> FeatureSettings:
    return FeatureSettings(direction=direction, min_deviation=min_deviation, transform="sqrt")


# A leading * also matches a device that is kept apart, as in "eth0:network_errors_per_second".
BUILT_IN: Mapping[str, FeatureSettings] = {
    "*": FeatureSettings("judge", "all", "both", 0, 0.01, "none", 0, 0.5, lasting=5 * MINUTE),
    "cpu_busy_ratio": FeatureSettings(min_deviation=0.25, at_most=1),
    "cpu_user_ratio": FeatureSettings(mode="export", at_most=1),
    "cpu_system_ratio": _share(0.25),
    "cpu_iowait_ratio": _share(0.25),
    "cpu_steal_ratio": _share(0.1),
    "cpu_busiest_core_ratio": replace(_share(0.6), judged_for="surprise"),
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
    "tcp_accepts_per_second": FeatureSettings(mode="export", judged_for="harm"),
    "uptime_seconds": FeatureSettings(mode="export", judged_for="harm", is_uptime=True),
    "cpu_per_network_*": _skewed(2.5),
    "cpu_squared_per_network_*": _skewed(2.5),
}

_UNLESS_COPYING = {"work": ("disk_read_bytes_per_second", "disk_write_bytes_per_second"), "idle_below": 5e6}
_SENT, _RECEIVED = "network_transmit_packets_per_second", "network_receive_packets_per_second"
_OVERFLOWS = "tcp_listen_overflows_per_second"


def _waiting(subject: str, warning: float, critical: float | None, **keys: Any) -> FeatureSettings:
    return FeatureSettings(subject=subject, warning_above=warning, critical_above=critical, **keys)


def _losses(subject: str, warning: float, critical: float, **keys: Any) -> FeatureSettings:
    return _waiting(subject, warning, critical, harm="errors", **keys)


def _only(meaning: FeatureSettings) -> FeatureSettings:
    """For a feature that is nearly always flat or far from its limit, and so has nothing to teach."""
    return replace(meaning, judged_for="harm")


def _damage(subject: str) -> FeatureSettings:
    return _only(FeatureSettings(harm="damage", subject=subject, warning_above=0))


# Mounts, arrays and services suffer one by one. The other harms are the whole host's.
MEANINGS: Mapping[str, FeatureSettings] = {
    "memory_used_ratio": FeatureSettings(subject="memory", ceiling=1),
    "*filesystem_used_ratio": FeatureSettings(subject="disk space", ceiling=1),
    "*filesystem_inodes_used_ratio": FeatureSettings(subject="inode space", ceiling=1),
    "conntrack_used_ratio": _only(FeatureSettings(subject="the conntrack table", ceiling=1)),
    "tasks_used_ratio": _only(FeatureSettings(subject="the kernel's room for tasks", ceiling=1)),
    "service_memory_used_ratio": _only(FeatureSettings(subject="a service's memory", ceiling=1)),
    "*:service_memory_used_ratio": FeatureSettings(subject="{device}'s memory"),
    # Someone has set the quota, and may mean it.
    "service_throttled_ratio": _only(_waiting("a service's CPU quota", 0.5, None, times_usual=1.25)),
    "*:service_throttled_ratio": FeatureSettings(subject="{device}'s CPU quota"),
    # Containers and pods have new names at each deploy and each run of a job, so they never have a past.
    **{
        f"{guests}:{feature}": FeatureSettings(grace=grace)
        for guests in ("pod *", "*container *")
        for feature, grace in (
            ("service_memory_used_ratio", 30 * MINUTE),
            ("service_throttled_ratio", 2 * HOUR),
        )
    },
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
    _OVERFLOWS: _only(
        _losses("a full listen queue", 0.01, 0.5, work=("tcp_accepts_per_second", _OVERFLOWS), idle_below=10)
    ),
    "filesystem_failed": _only(_losses("a failed filesystem", 0, 0, lasting=0)),
    "filesystem_errors": _damage("a filesystem with errors"),
    "filesystem_read_only": _damage("a filesystem that was made read-only"),
    "raid_missing_disks": _damage("a degraded RAID"),
    # Requests keep coming to a dead service. It is the answers that stop.
    "network_transmit_bytes_per_second": FeatureSettings(
        harm="silence", subject="traffic", idle_below=1e4, work=(_RECEIVED,)
    ),
}

_DISK_IO: tuple[Resource, ...] = ("writes", "reads", "operations")
BLAME: Mapping[str, tuple[Resource, ...]] = {
    "cpu_*": ("cpu",),
    "cpu_busiest_core_ratio": ("core",),
    "cpu_iowait_ratio": _DISK_IO,
    "cpu_steal_ratio": (),
    "load_per_core_ratio": ("cpu",),
    "context_switches_per_second": ("cpu",),
    "pressure_cpu_ratio": ("cpu",),
    "memory_*": ("memory",),
    "swap_*": ("memory",),
    "major_faults_per_second": ("memory",),
    "pressure_memory_ratio": ("memory",),
    "oom_kills_per_second": ("kills",),
    "tasks_used_ratio": ("tasks",),
    "pressure_io_ratio": _DISK_IO,
    "*disk_latency_seconds": _DISK_IO,
    "*disk_busy_ratio": _DISK_IO,
    "*disk_read_bytes_per_second": ("reads",),
    "*disk_write_bytes_per_second": ("writes",),
    "*disk_*_operations_per_second": ("operations",),
    "filesystem_used_ratio": ("space",),
    "service_memory_used_ratio": ("memory",),
    "service_throttled_ratio": ("core",),
}
_PATTERNS = (
    *BUILT_IN.items(),
    *MEANINGS.items(),
    *((pattern, FeatureSettings(blame=resources)) for pattern, resources in BLAME.items()),
)
APART_UNASKED = ("filesystem_", "raid_", "service_")

# The 0.1 MB/s keeps an idle network from blowing the ratios up.
_TRAFFIC = "((network_receive_bytes_per_second + network_transmit_bytes_per_second) / 1e6 + 0.1)"
BUILT_IN_DERIVED: Mapping[str, str] = {
    "cpu_per_network_ratio": f"cpu_busy_ratio / {_TRAFFIC}",
    "cpu_squared_per_network_ratio": f"cpu_busy_ratio ** 2 / {_TRAFFIC}",
}


def resolve(name: str, patterns: Mapping[str, FeatureSettings]) -> FeatureSettings:
    """Every key's value for one feature: the built-in patterns, then the user's, the last match winning."""
    keys = _built_in_keys(name).copy()
    for settings in _matching(name, patterns.items()):
        keys |= settings
    return FeatureSettings(**keys)


def service_of(name: str) -> str | None:
    """The service that a feature belongs to. Such a name is private."""
    device, own_name = split_name(name)
    return device if device and own_name.startswith("service_") else None


def without_services(frame: Frame) -> Frame:
    places, names = _of_host(frame.names)
    return frame if len(names) == len(frame.names) else Frame(frame.times, frame.values[:, places], names)


@lru_cache(maxsize=2)  # The sampled names and the judged ones.
def _of_host(names: tuple[str, ...]) -> tuple[list[int], tuple[str, ...]]:
    places = [place for place, name in enumerate(names) if not service_of(name)]
    return places, tuple(names[place] for place in places)


@lru_cache(maxsize=1024)  # All features are resolved again whenever one comes or goes.
def _built_in_keys(name: str) -> dict[str, Any]:
    return {key: value for keys in _matching(name, _PATTERNS) for key, value in keys.items()}


def _matching(name: str, patterns: Iterable[tuple[str, FeatureSettings]]) -> Iterator[dict[str, Any]]:
    # What is said of the worst of those that are kept apart unasked holds for each.
    own_name = split_name(name)[1]
    names = {name, own_name if own_name.startswith(APART_UNASKED) else name}
    for pattern, settings in patterns:
        if any(matches(each, pattern) for each in names):
            yield {key: value for key, value in vars(settings).items() if value is not None}
