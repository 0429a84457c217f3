"""The presets, against a real Prometheus and VictoriaMetrics."""

import time
from urllib.parse import quote_plus

import numpy as np
import psutil
import pytest

from agent.sources.host.sampler import FEATURE_NAMES, HostSampler
from agent.sources.host.settings import SamplingSettings
from agent.sources.prometheus.client import Prometheus, PrometheusSettings
from agent.sources.prometheus.presets import AGENT_ONLY, PRESETS
from agent.sources.prometheus.queries import Queries
from tests.host.fake import FakeHost
from tests.programs import SERVERS, _serving, node_exporter, prometheus, scraping, serving_history, wait_until

START = 1_700_000_000
SHORT = START + 15 * np.arange(40)
WEB, VM = {"instance": "web:9100", "job": "node"}, {"instance": "vm:9100", "job": "node"}


def preset_queries(*arguments, **options):
    return {name: query.text for name, query in Queries(*arguments, **options).of_all_hosts().items()}


def node_series():
    def counter(name, rate, host=WEB, **labels):
        return f"node_{name}", host | labels, SHORT, rate * (SHORT - START)

    def gauge(name, value, **labels):
        return f"node_{name}", WEB | labels, SHORT, np.full(len(SHORT), value)

    modes = {
        "user": 0.2,
        "nice": 0.05,
        "system": 0.1,
        "softirq": 0.02,
        "steal": 0.03,
        "iowait": 0.1,
        "idle": 0.5,
    }
    yield from (
        counter("cpu_seconds_total", rate, cpu=cpu, mode=mode) for mode, rate in modes.items() for cpu in "01"
    )
    yield from (
        gauge(*pair)
        for pair in [("load1", 3), ("memory_MemTotal_bytes", 8), ("memory_MemAvailable_bytes", 2)]
    )
    yield from (gauge(f"memory_Swap{kind}_bytes", 0) for kind in ("Total", "Free"))
    yield from (
        counter("network_receive_bytes_total", 100, device=d)
        for d in ("eth0", "enp1s0", "eth0.7", "bond0", "lo")
    )
    yield from (counter("network_receive_bytes_total", 7, VM, device=d) for d in ("venet0", "lo"))
    for device, busy in {"sda": 0.2, "nvme0n1": 0.6, "dm-0": 0.9}.items():
        rates = {
            "reads_completed": 30,
            "writes_completed": 10,
            "read_time_seconds": 0.3,
            "write_time_seconds": 0.5,
            "io_time_seconds": busy,
        }
        yield from (counter(f"disk_{name}_total", rate, device=device) for name, rate in rates.items())
    for device, kind, free in ("/dev/sda1", "ext4", 40), ("/dev/loop0", "squashfs", 0), ("tmpfs", "tmpfs", 1):
        for name, value in {"size": 100, "free": free, "avail": free / 2}.items():
            yield gauge(f"filesystem_{name}_bytes", value, device=device, fstype=kind, mountpoint=f"/{kind}")


def cards(*interfaces):
    """Each is a name, a rate, and unless the netclass collector is off, an address and flags."""
    for device, rate, *netclass in interfaces:
        yield "network_receive_bytes_total", {"device": device}, rate * (SHORT - START)
        if netclass:
            yield "network_info", {"device": device, "address": netclass[0]}, 1
            yield "network_flags", {"device": device}, netclass[1]


def disks(**rates):
    for device, rate in rates.items():
        yield "disk_written_bytes_total", {"device": device}, rate * (SHORT - START)


def mounts(*table):
    """Each is a device, a point, node_exporter's read-only flag, and the percentage that is free."""
    for device, point, flag, free in table:
        labels = {"device": device, "mountpoint": point, "fstype": "ext4"}
        yield "filesystem_readonly", labels, flag
        yield from ((f"filesystem_{name}", labels, 100) for name in ("size_bytes", "files"))
        yield from (
            (f"filesystem_{name}", labels, free) for name in ("free_bytes", "avail_bytes", "files_free")
        )


def gauges(**figures):
    return [(name, {}, value) for name, value in figures.items()]


def memory(available, **others):
    return gauges(memory_MemTotal_bytes=100, memory_MemAvailable_bytes=available, **others)


UP, SLAVE, MASTER = 0x1003, 0x1803, 0x1403
RECEIVED, WRITTEN = "network_receive_bytes_per_second", "disk_write_bytes_per_second"
MEMORY, SPACE, INODES = "memory_used_ratio", "filesystem_used_ratio", "filesystem_inodes_used_ratio"
TASKS, THREADS = "tasks_used_ratio", {"processes_threads": 40, "processes_max_threads": 80}
IMAGE, HALF_FULL = ("/dev/sda2", "/", 1, 0), ("/dev/sda4", "/var", 0, 50)
PLATFORMS = {
    "Azure": (RECEIVED, 100, cards(("eth0", 100, "a", UP), ("enP7s1", 90, "a", SLAVE))),
    "Azure, kernel's names": (RECEIVED, 100, cards(("eth0", 100, "a", UP), ("eth1", 90, "a", SLAVE))),
    "Azure, no netclass": (RECEIVED, 100, cards(("eth0", 100), ("enP7s1", 90))),
    "a card named as on Azure": (RECEIVED, 190, cards(("eth0", 100, "a", UP), ("enP7s1", 90, "b", UP))),
    "net_failover": (RECEIVED, 100, cards(("ens10", 100), ("ens10nsby", 10), ("ens11", 90))),
    "bond": (RECEIVED, 9, cards(("bond0", 9, "a", MASTER), ("eth0", 2, "a", SLAVE), ("eth1", 7, "a", SLAVE))),
    "team": (RECEIVED, 9, cards(("team0", 9, "a", UP), ("eth0", 2, "a", UP), ("eth1", 7, "a", UP))),
    "representor": (RECEIVED, 100, cards(("ens1f0np0", 100), ("ens1f0npf0vf1", 90))),
    "InfiniBand partition": (RECEIVED, 107, cards(("ib0", 100), ("ib0.8001", 7))),
    "NVMe paths": (WRITTEN, 35, disks(nvme1n2=30, nvme1c1n2=10, nvme1c4n2=20, nvme0n1=5)),
    "NVMe paths, Linux 6.1": (WRITTEN, 35, disks(nvme1n2=0, nvme1c1n2=10, nvme1c4n2=20, nvme0n1=5)),
    "ZFS": (MEMORY, 0.25, memory(25, zfs_arc_size=53, zfs_arc_c_min=3)),
    "ZFS, cold": (MEMORY, 0.75, memory(25, zfs_arc_size=1, zfs_arc_c_min=3)),
    "ZFS, from a container": (MEMORY, 0.75, memory(25, zfs_arc_size=400, zfs_arc_c_min=3)),
    "huge pages": (MEMORY, 0.6, memory(4, memory_Hugetlb_bytes=90)),
    "huge pages, Linux 4.15": (
        MEMORY,
        0.6,
        memory(4, memory_HugePages_Total=45, memory_Hugepagesize_bytes=2),
    ),
    "conntrack": ("conntrack_used_ratio", 0.25, gauges(nf_conntrack_entries=2, nf_conntrack_entries_limit=8)),
    "few threads": (TASKS, 0.5, gauges(**THREADS, processes_max_processes=1000)),
    "few pids": (TASKS, 0.8, gauges(**THREADS, processes_max_processes=50)),
    "turned read-only": ("filesystem_read_only", 1, mounts(("/dev/sda2", "/", np.arange(40) > 30, 50))),
    "always read-only": ("filesystem_read_only", 0, mounts(IMAGE, HALF_FULL)),
    "read-only root": (SPACE, 0.5, mounts(IMAGE, HALF_FULL)),
    "read-only root, inodes": (INODES, 0.5, mounts(IMAGE, HALF_FULL)),
    "sandbox, all read-only": (SPACE, 1, mounts(IMAGE, ("/dev/sda4", "/var", 1, 50))),
    "sandbox, a writable bind": (SPACE, 1, mounts(IMAGE, HALF_FULL, ("/dev/sda2", "/var/tmp", 0, 0))),
    "sandbox, a disk fills": (SPACE, 0.9, mounts(("/dev/sda2", "/", 1, np.arange(49, 9, -1)), HALF_FULL)),
}


def platform_series():
    for host, (_, _, series) in PLATFORMS.items():
        for name, labels, values in series:
            yield f"node_{name}", {"instance": host, **labels}, SHORT, np.broadcast_to(values, SHORT.shape)


NODE_SERIES = sorted([*node_series(), *platform_series()], key=lambda one: one[0])


@pytest.fixture(scope="module", params=SERVERS)
def url(tmp_path_factory, request):
    folder = tmp_path_factory.mktemp("prometheus")
    own = ("hostsigma_feature_value", WEB | {"feature": "cpu_busy_ratio"}, SHORT, np.full(len(SHORT), 0.25))
    with serving_history(request, folder, [own, *NODE_SERIES]) as server:
        yield server.url


def test_the_preset_means_what_the_agent_means(cli, url):
    span = ["--start", SHORT[12], "--end", SHORT[-1], "--json"]
    result = cli("inspect", url, "--selector", '{instance="web:9100"}', *span)
    assert {name: feature["max"] for name, feature in result.json["features"].items()} == pytest.approx(
        {
            "cpu_busy_ratio": 0.4,
            "cpu_user_ratio": 0.25,
            "cpu_system_ratio": 0.12,
            "cpu_iowait_ratio": 0.1,
            "cpu_steal_ratio": 0.03,
            "load_per_core_ratio": 1.5,
            "memory_used_ratio": 0.75,
            "network_receive_bytes_per_second": 200,
            "disk_read_operations_per_second": 60,
            "disk_write_operations_per_second": 20,
            "disk_latency_seconds": 0.02,
            "disk_busy_ratio": 0.6,
            "filesystem_used_ratio": 0.75,
            "cpu_busiest_core_ratio": 0.37 / 0.97,
        }
    )
    assert "no data for context_switches_per_second, swap_used_ratio" in result.err
    for options, name, value in (
        (["--selector", 'instance="vm:9100"'], "network_receive_bytes_per_second", 7),
        (["--preset", "hostsigma"], "cpu_busy_ratio", 0.25),
    ):
        assert cli("inspect", url, *options, *span).json["features"][name]["max"] == pytest.approx(value)


@pytest.mark.parametrize("host", PLATFORMS)
def test_the_preset_is_right_on_each_platform(url, host):
    """Checked against node_exporter's filesystem_linux.go and netclass_linux.go, and Linux's netvsc_drv.c.

    The read-only flag is up if the mount or its superblock says so, in init's table or failing that its own.
    netvsc sets IFF_SLAVE on its function, and net_failover does not.
    """
    feature, expected, _ = PLATFORMS[host]
    reply = Prometheus(PrometheusSettings(url)).query(preset_queries("node_exporter")[feature], SHORT[-1])
    found = [series.values[0] for series in reply.series if series.labels["instance"] == host]
    assert found == pytest.approx([expected])


def test_each_query_fits_the_request_line_of_a_proxy():
    queries = preset_queries(
        "node_exporter", selector='job="node",instance="web-1.eu-west-1.example.com:9100"'
    )
    assert max(len(quote_plus(query)) for query in queries.values()) < 7500  # nginx and Apache take 8 KiB.


def test_the_preset_finds_in_a_real_node_exporter_what_the_agent_finds(tmp_path):
    assert set(PRESETS["hostsigma"]) == {*PRESETS["node_exporter"], *AGENT_ONLY} == set(FEATURE_NAMES)
    used = "conntrack cpu diskstats filesystem loadavg meminfo netclass netdev netstat pressure processes"
    used += " stat time vmstat"
    sampler = HostSampler(SamplingSettings())
    ours = dict(zip(*sampler.sample(), strict=True))
    with (
        node_exporter(tmp_path, *used.split()) as exporter,
        prometheus(tmp_path, scraping(node=[exporter.address])) as server,
    ):
        client, queries = Prometheus(PrometheusSettings(server.url)), preset_queries("node_exporter")
        wait_until(lambda: client.query(queries["cpu_busy_ratio"]).series, "two scrapes")
        at = time.time()
        theirs = {
            name: series.values[0]
            for name, query in queries.items()
            for series in client.query(query, at).series
        }
    assert theirs["memory_used_ratio"] == pytest.approx(ours["memory_used_ratio"], abs=0.2)
    # These depend on what the kernel offers, on the mounts, and on whether a disk was used just now.
    optional = ("swap_used", "pressure_", "filesystem_", "disk_latency", "service_", "raid_", "conntrack_")
    assert theirs["uptime_seconds"] == pytest.approx(ours["uptime_seconds"], abs=120)
    assert [name for name in FEATURE_NAMES if name not in theirs and not name.startswith(optional)] == []


def test_the_preset_reads_zfs_huge_pages_and_raid_as_the_agent_does(tmp_path, monkeypatch):
    host = FakeHost(tmp_path)
    host.memory.update(MemAvailable=100, Hugetlb=200)
    host.add_arc(size=550 * 1024, c_min=50 * 1024)
    host.write()
    (host.procfs / "mdstat").write_text(
        "md0 : active raid1 sda[0]\n      1046528 blocks [2/1] [U_]\n\nunused devices: <none>\n"
    )
    monkeypatch.setattr(psutil, "PROCFS_PATH", "/proc")  # To be restored after the sampler has moved it.
    ours = dict(zip(*HostSampler(SamplingSettings(procfs=host.procfs)).sample(), strict=True))
    flags = (
        "--collector.disable-defaults",
        "--collector.meminfo",
        "--collector.zfs",
        "--collector.mdadm",
        f"--path.procfs={host.procfs}",
    )
    with (
        _serving(tmp_path, "prometheus-node-exporter", *flags, ready_path="/") as exporter,
        prometheus(tmp_path, scraping(node=[exporter.address])) as server,
    ):
        queries = preset_queries("node_exporter")
        wait_until(lambda: server.query(queries[MEMORY]), "a scrape")
        for name, value in {MEMORY: 0.25, "raid_missing_disks": 1}.items():
            assert server.query(queries[name])[0][1] == ours[name] == value
