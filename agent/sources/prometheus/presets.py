"""A query for each of our features, which gives one series for each host: one host's history, or a fleet."""

from collections.abc import Callable, Mapping, Sequence

# PromQL cannot see sysfs, so hardware is known by its name. As in the agent, the other devices count only
# on a host that has no hardware, as they repeat its traffic.
# A name with a dot is a VLAN, but for an InfiniBand partition, whose traffic its parent does not count.
_CARD, _REPRESENTOR = "(en|eth|em[0-9]|p[0-9]+p|wl|ww)[^.]*|ib.*", ".*pf[0-9]+[vs]f[0-9].*"
_CARDS = f'device=~"{_CARD}",device!~"{_REPRESENTOR}"', f'device!~"lo|{_CARD}"'
_DISK = "(sd|vd|xvd|hd|dasd)[a-z]+|nvme[0-9]+(c[0-9]+)?n[0-9]+|mmcblk[0-9]+|cciss.c[0-9]+d[0-9]+"
_DISKS = f'device=~"{_DISK}"', f'device!~"(loop|ram|zram).*|{_DISK}"'
_WRITABLE = 'fstype!~"squashfs|erofs|cramfs|iso9660|udf"'
_MOUNTS = (f'device=~"/dev/.*",{_WRITABLE}', 'fstype="zfs"', f'mountpoint="/",device!~"/dev/.*",{_WRITABLE}')
_PAGE_BYTES = 4096  # node_exporter does not tell the size of a page.
_SAME_DEVICE = "on (device, $by)"

Rates = Callable[[str], str]  # From label matchers to a rate for each device that they match.


def _gauge(metric: str, only: str = "") -> str:
    return f"node_{metric}{{{only}{',' * bool(only)}$selector}}"


def _rate(metric: str, only: str = "") -> str:
    return f"rate({_gauge(metric, only)}[$window])"


def _each_host(expression: str, how: str = "max") -> str:
    return f"{how} by ($by) ({expression})"


def _cpu(modes: Sequence[str]) -> str:
    chosen, whole = (_rate("cpu_seconds_total", only) for only in (f'mode=~"{"|".join(modes)}"', ""))
    return f"{_each_host(chosen, 'sum')} / {_each_host(whole, 'sum')}"


def _renamed(expression: str, label: str, pattern: str, replacement: str) -> str:
    """`label` is made from the name of the device."""
    return (
        f'label_replace({expression}, "{label}", "{replacement.replace("$", "$$")}", "device", "{pattern}")'
    )


def _repeating_cards(rates: Rates) -> str:
    """A paravirtual card counts the traffic of the virtual function that speeds it up."""
    synthetic, azure_function = 'device=~"eth[0-9]+"', 'device=~"enP[0-9]+s[0-9]+(np[0-9]+)?"'
    flags = _gauge("network_flags", 'device=~"e(n|th).*"')
    enslaved = f"{flags} % 4096 >= 2048"  # IFF_SLAVE.
    # Under netvsc the function has its master's address. A bond's members share one too, but all are slaves.
    masters = f"{_gauge('network_info', synthetic)} unless {_SAME_DEVICE} {enslaved}"
    addresses = _gauge("network_info", 'device=~"e(n|th).*"')
    netvsc = f"{addresses} and {_SAME_DEVICE} {enslaved} and on (address, $by) ({masters})"
    # Without the netclass collector, names are all there is.
    cards = [_gauge("network_receive_bytes_total", only) for only in (azure_function, synthetic)]
    by_name = f"{cards[0]} and on ($by) {cards[1]} unless {_SAME_DEVICE} {flags}"
    # net_failover flags no slave, but names the standby after its master. The two below add up to that.
    failover = _renamed(rates('device=~".+nsby"'), "device", "(.+)nsby", "$1")
    return f"{netvsc} or {by_name} or {failover}"


def _repeating_disks(rates: Rates) -> str:
    """The hidden paths to an NVMe disk, unless they alone count its traffic, as before Linux 6.2."""
    path, disk = "(nvme[0-9]+)c[0-9]+(n[0-9]+)", "(nvme[0-9]+n[0-9]+)"
    paths = _renamed(rates(f'device=~"{path}"'), "disk", path, "$1$2")
    disks = _renamed(rates(f'device=~"{disk}"'), "disk", disk, "$1")
    return f"{paths} and on (disk, $by) {disks} > 0"


def _devices(
    choices: Sequence[str], repeating: Callable[[Rates], str], counters: Sequence[str], how: str
) -> str:
    def rates(only: str) -> str:
        return " + ".join(_rate(f"{counter}_total", only) for counter in counters)

    hardware, others = map(rates, choices)
    once = f"{hardware} unless {_SAME_DEVICE} ({repeating(rates)})"
    return f"{_each_host(once, how)} or {_each_host(others, how)}"


def _cards(*counters: str) -> str:
    return _devices(_CARDS, _repeating_cards, [f"network_{counter}" for counter in counters], "sum")


def _disks(*counters: str, how: str = "sum") -> str:
    return _devices(_DISKS, _repeating_disks, [f"disk_{counter}" for counter in counters], how)


def _read_only_mounts() -> str:
    """node_exporter's flag is also up for a read-only bind, which in a sandbox may be every mount.

    So it is believed only on a host that shows a writable disk, and of a device that nothing seems to write.
    """
    local = 'device=~"/dev/.*"', 'fstype="zfs"'
    flag, free = (_gauge(f"filesystem_{name}", 'fstype!="tmpfs"') for name in ("readonly", "free_bytes"))
    writable_disks = " or ".join(f"{_gauge('filesystem_readonly', only)} == 0" for only in local)
    changed = " or ".join(f"{free} != {free} offset {ago}" for ago in ("$window", "1h", "1d"))
    return f"{flag} == 1 and on ($by) ({writable_disks}) unless {_SAME_DEVICE} ({flag} == 0 or {changed})"


def _fullest(used: str, free: str, *, of: str) -> str:
    def ratio(only: str) -> str:
        taken = f"{_gauge(f'filesystem_{used}', only)} - {_gauge(f'filesystem_{free}', only)}"
        return f"({taken}) / ({taken} + {_gauge(f'filesystem_{of}', only)} > 0)"

    return _each_host(f"({' or '.join(map(ratio, _MOUNTS))}) unless {_SAME_DEVICE} ({_read_only_mounts()})")


def _made_read_only() -> str:
    """One that was writable for most of the day. node_exporter cannot tell whether the kernel did it."""
    flags = (_gauge("filesystem_readonly", only) for only in _MOUNTS)
    return _each_host(" or ".join(f"{flag} * (avg_over_time({flag}[1d:5m]) < bool 0.9)" for flag in flags))


def _memory_used() -> str:
    """As in the agent, ZFS's cache above its minimum is free, and the pool of huge pages is left out."""
    available, total, pool, page = (
        _gauge(f"memory_{name}_bytes") for name in ("MemAvailable", "MemTotal", "Hugetlb", "Hugepagesize")
    )
    # What exceeds the total is the host's, seen from a container.
    arc = f"clamp_min(({_gauge('zfs_arc_size')} < {total}) - {_gauge('zfs_arc_c_min')}, 0)"
    rest = f"{total} - {pool} > 0 or {total} - {_gauge('memory_HugePages_Total')} * {page} > 0 or {total}"
    return _each_host(f"clamp_min(1 - ({available} + {arc} or {available}) / ({rest}), 0)")


_SWAP_FREE, _SWAP = _gauge("memory_SwapFree_bytes"), _gauge("memory_SwapTotal_bytes")
_CORES = _each_host(_gauge("cpu_seconds_total", 'mode="idle"'), "count")
_DISK_WAIT = _disks("read_time_seconds", "write_time_seconds")
_DISK_OPERATIONS = _disks("reads_completed", "writes_completed")
_DISK_BUSY = _disks("io_time_seconds", how="max")
_ACTIVE_DISKS, _CONNTRACK_LIMIT = _gauge("md_disks", 'state="active"'), _gauge("nf_conntrack_entries_limit")
_THREADS, _MOST_THREADS, _MOST_PIDS = (
    _gauge(f"processes_{name}") for name in ("threads", "max_threads", "max_processes")
)
_BUSY, _IDLE = (
    f"sum by (cpu, $by) ({_rate('cpu_seconds_total', only)})"
    for only in ('mode!~"idle|iowait|steal"', 'mode=~"idle|iowait"')
)
_BUSIEST_CORE = f"1 / (1 + {_each_host(f'{_IDLE} / {_BUSY}', 'min')})"  # So each series is read once.

CPU_BY_MODE = f"sum by (mode, $by) ({_rate('cpu_seconds_total')})"
CPU_MODES = {
    "cpu_busy_ratio": ("user", "nice", "system", "irq", "softirq", "steal"),
    "cpu_user_ratio": ("user", "nice"),
    "cpu_system_ratio": ("system", "irq", "softirq"),
    "cpu_iowait_ratio": ("iowait",),
    "cpu_steal_ratio": ("steal",),
}

NODE_EXPORTER: Mapping[str, str] = {
    **{name: _cpu(modes) for name, modes in CPU_MODES.items()},
    "load_per_core_ratio": f"{_each_host(_gauge('load1'))} / {_CORES}",
    "context_switches_per_second": _each_host(_rate("context_switches_total")),
    "memory_used_ratio": _memory_used(),
    "swap_used_ratio": _each_host(f"1 - {_SWAP_FREE} / ({_SWAP} > 0)"),
    "swap_in_bytes_per_second": _each_host(f"{_rate('vmstat_pswpin')} * {_PAGE_BYTES}"),
    "swap_out_bytes_per_second": _each_host(f"{_rate('vmstat_pswpout')} * {_PAGE_BYTES}"),
    "major_faults_per_second": _each_host(_rate("vmstat_pgmajfault")),
    "oom_kills_per_second": _each_host(_rate("vmstat_oom_kill")),
    "pressure_cpu_ratio": _each_host(_rate("pressure_cpu_waiting_seconds_total")),
    "pressure_memory_ratio": _each_host(_rate("pressure_memory_waiting_seconds_total")),
    "pressure_io_ratio": _each_host(_rate("pressure_io_waiting_seconds_total")),
    "network_receive_bytes_per_second": _cards("receive_bytes"),
    "network_transmit_bytes_per_second": _cards("transmit_bytes"),
    "network_receive_packets_per_second": _cards("receive_packets"),
    "network_transmit_packets_per_second": _cards("transmit_packets"),
    "network_errors_per_second": _cards("receive_errs", "transmit_errs"),
    "network_drops_per_second": _cards("receive_drop", "transmit_drop"),
    "tcp_retransmits_per_second": _each_host(_rate("netstat_Tcp_RetransSegs")),
    "tcp_accepts_per_second": _each_host(_rate("netstat_Tcp_PassiveOpens")),
    "tcp_listen_overflows_per_second": _each_host(_rate("netstat_TcpExt_ListenOverflows")),
    "disk_read_bytes_per_second": _disks("read_bytes"),
    "disk_write_bytes_per_second": _disks("written_bytes"),
    "disk_read_operations_per_second": _disks("reads_completed"),
    "disk_write_operations_per_second": _disks("writes_completed"),
    "disk_latency_seconds": f"({_DISK_WAIT}) / (({_DISK_OPERATIONS}) > 0)",
    "disk_busy_ratio": f"clamp_max({_DISK_BUSY}, 1)",
    "filesystem_used_ratio": _fullest("size_bytes", "free_bytes", of="avail_bytes"),
    "filesystem_inodes_used_ratio": _fullest("files", "files_free", of="files_free"),
    "filesystem_read_only": _made_read_only(),
    "raid_missing_disks": _each_host(f"{_gauge('md_disks_required')} - ignoring (state) {_ACTIVE_DISKS}"),
    "conntrack_used_ratio": _each_host(f"{_gauge('nf_conntrack_entries')} / ({_CONNTRACK_LIMIT} > 0)"),
    "tasks_used_ratio": _each_host(f"{_THREADS} / ({_MOST_THREADS} < {_MOST_PIDS} or {_MOST_PIDS})"),
    "cpu_busiest_core_ratio": f"{_BUSIEST_CORE} and {_CORES} > 1",
    "uptime_seconds": _each_host(f"{_gauge('time_seconds')} - {_gauge('boot_time_seconds')}"),
}
# What node_exporter does not tell.
AGENT_ONLY = (
    "filesystem_errors",
    "filesystem_failed",
    "service_memory_used_ratio",
    "service_throttled_ratio",
)
HOST_FEATURES = (*NODE_EXPORTER, *AGENT_ONLY)

# A scrape catches one sample of many, so the window's mean stands in for a rate. An agent exports NaN for a
# missing value, which would spoil that mean; the latest value then serves.
_VALUE = 'hostsigma_feature_value{{feature="{}",$selector}}'
HOSTSIGMA: Mapping[str, str] = {
    name: _each_host(f"avg_over_time({_VALUE.format(name)}[$window]) > -Inf or {_VALUE.format(name)} > -Inf")
    for name in HOST_FEATURES
}
PRESETS: Mapping[str, Mapping[str, str]] = {"node_exporter": NODE_EXPORTER, "hostsigma": HOSTSIGMA}
