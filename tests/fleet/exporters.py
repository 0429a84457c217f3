"""What node_exporter would show of a simulated web tier, scraped once a minute."""

import numpy as np

from tests.fleet.simulation import simulate

CORES, MEMORY_BYTES, DISK_BYTES, INODES = 4, 2**34, 2**37, 2**23
MODES = ("idle", "iowait", "irq", "nice", "softirq", "steal", "system", "user")


def exported(features, start, job="node", name="host{}:9100".format, first=0):
    """A simulation as series for `backfill`: all those that the preset reads on a VM with one disk."""
    for host in range(features["cpu_busy_ratio"].shape[1]):
        own = {feature: values[:, host] for feature, values in features.items()}
        is_up = ~np.isnan(own["cpu_busy_ratio"])
        times = start + 60 * np.arange(len(is_up))
        for metric, labels, values in _series(own, times, np.random.default_rng(first + host)):
            labels = {"job": job, "instance": name(first + host), **labels}
            yield f"node_{metric}", labels, times[is_up], np.broadcast_to(values, times.shape)[is_up]


def web_tier(hosts, minutes, start, seed=0, **how):
    return exported(simulate(hosts, minutes, seed), start, **how)


def _counted(rate, digits=0):
    return np.round(60 * np.nancumsum(rate), digits)


def _series(own, times, rng):
    busy, nothing = own["cpu_busy_ratio"], np.zeros(len(times))
    waiting = np.minimum(own["cpu_iowait_ratio"], 1 - busy)
    for core in range(CORES):
        used = np.clip(busy * rng.normal(1, 0.02, len(times)), 0, 1 - waiting)
        shares = [
            1 - used - waiting,
            waiting,
            nothing,
            nothing,
            0.02 * used,
            nothing,
            0.18 * used,
            0.8 * used,
        ]
        for mode, share in zip(MODES, shares, strict=True):
            yield "cpu_seconds_total", {"cpu": str(core), "mode": mode}, _counted(share, 2)

    received, sent = own["network_receive_bytes_per_second"], own["network_transmit_bytes_per_second"]
    gauges = {
        "load1": np.round(CORES * own["load_per_core_ratio"], 2),
        "memory_MemTotal_bytes": MEMORY_BYTES,
        "memory_MemAvailable_bytes": np.round(MEMORY_BYTES * (1 - own["memory_used_ratio"])),
        **dict.fromkeys(["memory_Hugetlb_bytes", "memory_HugePages_Total"], 0),
        **dict.fromkeys(["memory_SwapTotal_bytes", "memory_SwapFree_bytes"], 2**30),
        "memory_Hugepagesize_bytes": 2**21,
        "nf_conntrack_entries": np.round(received / 2e3),
        "nf_conntrack_entries_limit": 2**18,
        "time_seconds": times,
        "boot_time_seconds": times[0] - 86400,
    }
    yield from ((metric, {}, values) for metric, values in gauges.items())
    rates = {
        "context_switches_total": own["context_switches_per_second"],
        **dict.fromkeys(["vmstat_pswpin", "vmstat_pswpout", "vmstat_oom_kill"], nothing),
        "vmstat_pgmajfault": own["major_faults_per_second"],
        "pressure_cpu_waiting_seconds_total": 0.3 * busy**2,
        "pressure_memory_waiting_seconds_total": nothing,
        "pressure_io_waiting_seconds_total": waiting,
        "netstat_Tcp_RetransSegs": own["tcp_retransmits_per_second"],
        "netstat_Tcp_PassiveOpens": received / 2e4,
        "netstat_TcpExt_ListenOverflows": nothing,
    }
    yield from ((metric, {}, _counted(rate, 6 * ("seconds" in metric))) for metric, rate in rates.items())

    for device, share in ("eth0", 1), ("lo", 0.01):
        card = {"device": device}
        yield "network_flags", card, 0x1003
        yield "network_info", card | {"address": device}, 1
        for way, rate in ("receive", received), ("transmit", sent):
            errors = own["network_errors_per_second"]
            for what, values in {
                "bytes": rate,
                "packets": rate / 900,
                "errs": errors,
                "drop": nothing,
            }.items():
                yield f"network_{way}_{what}_total", card, _counted(share * values)

    written, latency = own["disk_write_bytes_per_second"], own["disk_latency_seconds"]
    for what, rate in {
        "read_bytes": written / 10,
        "written_bytes": written,
        "reads_completed": written / 4e5,
        "writes_completed": written / 4e4,
        "read_time_seconds": latency * written / 4e5,
        "write_time_seconds": latency * written / 4e4,
        "io_time_seconds": own["disk_busy_ratio"],
    }.items():
        yield f"disk_{what}_total", {"device": "vda"}, _counted(rate, 3 * ("seconds" in what))

    free = np.round(DISK_BYTES * (1 - own["filesystem_used_ratio"]))
    for device, kind, point in ("/dev/vda1", "ext4", "/"), ("tmpfs", "tmpfs", "/run"):
        sizes = {"size_bytes": DISK_BYTES, "free_bytes": free, "avail_bytes": free, "readonly": 0}
        for what, values in (sizes | {"files": INODES, "files_free": INODES - 10**5}).items():
            yield f"filesystem_{what}", {"device": device, "fstype": kind, "mountpoint": point}, values
