"""What users can say about a feature, and what is built in for the host's own features."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Annotated, Literal

from agent.schema import NonNegative, Range


@dataclass(frozen=True)
class FeatureSettings:
    """None leaves a key as the earlier patterns set it."""

    mode: Literal["judge", "export", "off"] | None = None
    direction: Literal["up", "down", "both"] | None = None
    min_deviation: NonNegative | None = None
    min_relative_deviation: NonNegative | None = None
    transform: Literal["none", "log", "sqrt", "power"] | None = None
    offset: NonNegative | None = None  # The c of log(x + c).
    power: Annotated[float, Range(0.01, 2)] | None = None


def _up(min_deviation: float) -> FeatureSettings:
    return FeatureSettings(direction="up", min_deviation=min_deviation)


def _skewed(min_deviation: float, direction: Literal["up", "both"] = "up") -> FeatureSettings:
    return FeatureSettings(direction=direction, min_deviation=min_deviation, transform="sqrt")


# A leading * also matches a device that is kept apart, as in "eth0:network_errors_per_second".
BUILT_IN: Mapping[str, FeatureSettings] = {
    "*": FeatureSettings("judge", "both", 0, 0.01, "none", 0, 0.5),
    "cpu_busy_ratio": FeatureSettings(min_deviation=0.25),
    "cpu_user_ratio": FeatureSettings(mode="export"),
    "cpu_system_ratio": _up(0.25),
    "cpu_iowait_ratio": _up(0.25),
    "cpu_steal_ratio": _up(0.1),
    "load_per_core_ratio": _up(1),
    "context_switches_per_second": _skewed(50_000),
    "memory_used_ratio": _up(0.05),
    "swap_used_ratio": _up(0.1),
    "swap_*_bytes_per_second": _skewed(2e6),
    "major_faults_per_second": _skewed(500),
    "oom_kills_per_second": _up(0),
    "pressure_cpu_ratio": _up(0.4),
    "pressure_memory_ratio": _up(0.1),
    "pressure_io_ratio": _up(0.3),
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
    "*disk_busy_ratio": _up(0.4),
    "*filesystem_*_ratio": _up(0.05),
    "cpu_per_network_*": _skewed(2.5),
    "cpu_squared_per_network_*": _skewed(2.5),
}

# The 0.1 MB/s keeps an idle network from blowing the ratios up.
_TRAFFIC = "((network_receive_bytes_per_second + network_transmit_bytes_per_second) / 1e6 + 0.1)"
BUILT_IN_DERIVED: Mapping[str, str] = {
    "cpu_per_network_ratio": f"cpu_busy_ratio / {_TRAFFIC}",
    "cpu_squared_per_network_ratio": f"cpu_busy_ratio ** 2 / {_TRAFFIC}",
}


def matches(name: str, pattern: str) -> bool:
    """A name matches itself too, even where it holds brackets, as in "CPU usage [%]"."""
    return name == pattern or fnmatchcase(name, pattern)


def resolve(name: str, patterns: Mapping[str, FeatureSettings]) -> FeatureSettings:
    """Every key's value for one feature: the built-in patterns, then the user's, the last match winning."""
    resolved = FeatureSettings()
    for pattern, settings in [*BUILT_IN.items(), *patterns.items()]:
        if matches(name, pattern):
            resolved = replace(resolved, **{k: v for k, v in vars(settings).items() if v is not None})
    return resolved
