"""A query for each of our features, which gives one series for each host: one host's history, or a fleet."""

import re
from collections.abc import Mapping, Sequence
from string import Template

from agent.durations import format_duration
from agent.errors import UserError
from agent.schema import MINUTE

HOST_LABELS = ("instance", "job")

# PromQL cannot see sysfs, so hardware is known by its name. As in the agent, the other devices count only
# on a host that has no hardware, as they repeat its traffic.
_CARDS = ('device=~"(en|eth|em[0-9]|p[0-9]+p|wl|ww|ib)[^.]*"', 'device!="lo"')
_DISKS = (
    'device=~"(sd|vd|xvd|hd|dasd)[a-z]+|nvme[0-9]+(c[0-9]+)?n[0-9]+|mmcblk[0-9]+|cciss.c[0-9]+d[0-9]+"',
    'device!~"(loop|ram|zram).*"',
)
_WRITABLE = 'fstype!~"squashfs|erofs|cramfs|iso9660|udf"'
_MOUNTS = (f'device=~"/dev/.*",{_WRITABLE}', 'fstype="zfs"', f'mountpoint="/",{_WRITABLE}')
_PAGE_BYTES = 4096  # node_exporter does not tell the size of a page.


def _gauge(metric: str, only: str = "") -> str:
    return f"node_{metric}{{{only}{',' * bool(only)}$selector}}"


def _rate(metric: str, only: str = "") -> str:
    return f"rate({_gauge(metric, only)}[$window])"


def _each_host(expression: str, how: str = "max") -> str:
    return f"{how} by ($by) ({expression})"


def _cpu(modes: str) -> str:
    chosen, whole = (_rate("cpu_seconds_total", only) for only in (f'mode=~"{modes}"', ""))
    return f"{_each_host(chosen, 'sum')} / {_each_host(whole, 'sum')}"


def _devices(choices: Sequence[str], *counters: str, how: str = "sum") -> str:
    rates = (" + ".join(_rate(f"{counter}_total", only) for counter in counters) for only in choices)
    return " or ".join(_each_host(rate, how) for rate in rates)


def _fullest(used: str, free: str, *, of: str) -> str:
    def ratio(only: str) -> str:
        taken = f"{_gauge(f'filesystem_{used}', only)} - {_gauge(f'filesystem_{free}', only)}"
        return f"({taken}) / ({taken} + {_gauge(f'filesystem_{of}', only)} > 0)"

    return _each_host(" or ".join(map(ratio, _MOUNTS)))


_SWAP_FREE, _SWAP = _gauge("memory_SwapFree_bytes"), _gauge("memory_SwapTotal_bytes")
_CORES = _each_host(_gauge("cpu_seconds_total", 'mode="idle"'), "count")
_DISK_WAIT = _devices(_DISKS, "disk_read_time_seconds", "disk_write_time_seconds")
_DISK_OPERATIONS = _devices(_DISKS, "disk_reads_completed", "disk_writes_completed")
_DISK_BUSY = _devices(_DISKS, "disk_io_time_seconds", how="max")

NODE_EXPORTER: Mapping[str, str] = {
    "cpu_busy_ratio": _cpu("user|nice|system|irq|softirq|steal"),
    "cpu_user_ratio": _cpu("user|nice"),
    "cpu_system_ratio": _cpu("system|irq|softirq"),
    "cpu_iowait_ratio": _cpu("iowait"),
    "cpu_steal_ratio": _cpu("steal"),
    "load_per_core_ratio": f"{_each_host(_gauge('load1'))} / {_CORES}",
    "context_switches_per_second": _each_host(_rate("context_switches_total")),
    "memory_used_ratio": _each_host(
        f"1 - {_gauge('memory_MemAvailable_bytes')} / {_gauge('memory_MemTotal_bytes')}"
    ),
    "swap_used_ratio": _each_host(f"1 - {_SWAP_FREE} / ({_SWAP} > 0)"),
    "swap_in_bytes_per_second": _each_host(f"{_rate('vmstat_pswpin')} * {_PAGE_BYTES}"),
    "swap_out_bytes_per_second": _each_host(f"{_rate('vmstat_pswpout')} * {_PAGE_BYTES}"),
    "major_faults_per_second": _each_host(_rate("vmstat_pgmajfault")),
    "oom_kills_per_second": _each_host(_rate("vmstat_oom_kill")),
    "pressure_cpu_ratio": _each_host(_rate("pressure_cpu_waiting_seconds_total")),
    "pressure_memory_ratio": _each_host(_rate("pressure_memory_waiting_seconds_total")),
    "pressure_io_ratio": _each_host(_rate("pressure_io_waiting_seconds_total")),
    "network_receive_bytes_per_second": _devices(_CARDS, "network_receive_bytes"),
    "network_transmit_bytes_per_second": _devices(_CARDS, "network_transmit_bytes"),
    "network_receive_packets_per_second": _devices(_CARDS, "network_receive_packets"),
    "network_transmit_packets_per_second": _devices(_CARDS, "network_transmit_packets"),
    "network_errors_per_second": _devices(_CARDS, "network_receive_errs", "network_transmit_errs"),
    "network_drops_per_second": _devices(_CARDS, "network_receive_drop", "network_transmit_drop"),
    "tcp_retransmits_per_second": _each_host(_rate("netstat_Tcp_RetransSegs")),
    "disk_read_bytes_per_second": _devices(_DISKS, "disk_read_bytes"),
    "disk_write_bytes_per_second": _devices(_DISKS, "disk_written_bytes"),
    "disk_read_operations_per_second": _devices(_DISKS, "disk_reads_completed"),
    "disk_write_operations_per_second": _devices(_DISKS, "disk_writes_completed"),
    "disk_latency_seconds": f"({_DISK_WAIT}) / (({_DISK_OPERATIONS}) > 0)",
    "disk_busy_ratio": f"clamp_max({_DISK_BUSY}, 1)",
    "filesystem_used_ratio": _fullest("size_bytes", "free_bytes", of="avail_bytes"),
    "filesystem_inodes_used_ratio": _fullest("files", "files_free", of="files_free"),
}

# A scrape catches one sample of many, so the window's mean stands in for a rate. An agent exports NaN for a
# missing value, which would spoil that mean; the latest value then serves.
_VALUE = 'hostsigma_feature_value{{feature="{}",$selector}}'
HOSTSIGMA: Mapping[str, str] = {
    name: _each_host(f"avg_over_time({_VALUE.format(name)}[$window]) > -Inf or {_VALUE.format(name)} > -Inf")
    for name in NODE_EXPORTER
}
PRESETS: Mapping[str, Mapping[str, str]] = {"node_exporter": NODE_EXPORTER, "hostsigma": HOSTSIGMA}


def preset_queries(
    preset: str, selector: str = "", window: float = 2 * MINUTE, by: Sequence[str] = HOST_LABELS
) -> dict[str, str]:
    """PromQL for each feature. `selector` is label matchers, such as `job="node"`, with or without braces."""
    for label in by:
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", label):
            raise UserError(f"{label!r} is not the name of a label")
    matchers = selector.strip().removeprefix("{").removesuffix("}")
    parts = {"selector": matchers, "window": format_duration(window), "by": ", ".join(by)}
    return {name: Template(query).substitute(parts) for name, query in PRESETS[preset].items()}
