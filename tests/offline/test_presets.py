"""The presets, against a real Prometheus."""

import time

import numpy as np
import pytest

from agent.sources.host.sampler import FEATURE_NAMES, HostSampler
from agent.sources.host.settings import SamplingSettings
from agent.sources.prometheus.client import Prometheus, PrometheusSettings
from agent.sources.prometheus.presets import PRESETS, preset_queries
from tests.programs import backfill, node_exporter, prometheus, scraping, wait_until

START = 1_700_000_000
SHORT = START + 15 * np.arange(40)
WEB, VM = {"instance": "web:9100", "job": "node"}, {"instance": "vm:9100", "job": "node"}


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


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prometheus")
    own = ("hostsigma_feature_value", WEB | {"feature": "cpu_busy_ratio"}, SHORT, np.full(len(SHORT), 0.25))
    backfill(folder, [own, *sorted(node_series(), key=lambda one: one[0])])
    with prometheus(folder) as server:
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
        }
    )
    assert "no data for context_switches_per_second, swap_used_ratio" in result.err
    for options, name, value in (
        (["--selector", 'instance="vm:9100"'], "network_receive_bytes_per_second", 7),
        (["--preset", "hostsigma"], "cpu_busy_ratio", 0.25),
    ):
        assert cli("inspect", url, *options, *span).json["features"][name]["max"] == pytest.approx(value)


def test_the_preset_finds_in_a_real_node_exporter_what_the_agent_finds(tmp_path):
    assert all(tuple(preset) == FEATURE_NAMES for preset in PRESETS.values())
    used = "cpu diskstats filesystem loadavg meminfo netdev netstat pressure stat vmstat"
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
    optional = ("swap_used", "pressure_", "filesystem_", "disk_latency")
    assert [name for name in FEATURE_NAMES if name not in theirs and not name.startswith(optional)] == []
