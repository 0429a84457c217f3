import math
import os
import random
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

from agent.sources.host import procfs
from agent.sources.host.sampler import COLLECTORS, FEATURE_NAMES, HostSampler
from agent.sources.host.settings import DeviceSettings, SamplingSettings
from tests.host.conftest import Rig

PAGE = os.sysconf("SC_PAGE_SIZE")
RATES = [name for name in FEATURE_NAMES if name.endswith("_per_second")]


def missing(row):
    return {name for name, value in row.items() if math.isnan(value)}


def work(host, seconds=1):
    """Moves every counter at a steady rate."""
    traffic = {"rx_bytes": 9000, "tx_bytes": 800, "rx_packets": 70, "tx_packets": 6}
    stalls = {"cpu_stall": 500_000, "memory_stall": 10_000, "io_stall": 250_000}
    steps = [
        (host.cpu, {"user": 50, "nice": 10, "guest": 30, "system": 14, "irq": 2, "softirq": 4}),
        (host.cpu, {"idle": 80, "iowait": 30, "steal": 10}),
        (host.counters, {"ctxt": 700, "pswpin": 2, "pswpout": 3, "pgmajfault": 11, "oom_kill": 1}),
        (host.counters, {"retransmits": 5, "accepts": 40, "overflows": 2, **stalls}),
        (
            host.add_interface("eth0"),
            {**traffic, "rx_errors": 1, "tx_errors": 2, "rx_drops": 4, "tx_drops": 8},
        ),
        (host.add_disk("sda"), {"reads": 10, "read_sectors": 100, "read_ms": 50, "busy_ms": 400}),
        (host.add_disk("sda"), {"writes": 30, "write_sectors": 200, "write_ms": 150}),
    ]
    for counters, step in steps:
        counters.update({name: round(size * seconds) for name, size in step.items()})


def run_working(rig, ticks, seconds=1):
    rows = []
    for _ in range(ticks):
        work(rig.host, seconds)
        rows.append(rig.tick(seconds))
    return rows


@pytest.fixture
def steady(rig):
    """The row of a host at steady work."""
    rig.host.add_mount(rig.host.root, "/dev/sda1")
    work(rig.host)
    rig.start()
    return run_working(rig, 17)[-1]


def test_every_feature_has_its_value(rig, steady):
    expected = {
        "cpu_busy_ratio": 0.45,
        "cpu_user_ratio": 0.3,
        "cpu_system_ratio": 0.1,
        "cpu_iowait_ratio": 0.15,
        "cpu_steal_ratio": 0.05,
        "load_per_core_ratio": 0.5 / psutil.cpu_count(),
        "context_switches_per_second": 700,
        "memory_used_ratio": 0.25,
        "swap_used_ratio": 0.1,
        "swap_in_bytes_per_second": 2 * PAGE,
        "swap_out_bytes_per_second": 3 * PAGE,
        "major_faults_per_second": 11,
        "oom_kills_per_second": 1,
        "pressure_cpu_ratio": 0.5,
        "pressure_memory_ratio": 0.01,
        "pressure_io_ratio": 0.25,
        "network_receive_bytes_per_second": 9000,
        "network_transmit_bytes_per_second": 800,
        "network_receive_packets_per_second": 70,
        "network_transmit_packets_per_second": 6,
        "network_errors_per_second": 3,
        "network_drops_per_second": 12,
        "tcp_retransmits_per_second": 5,
        "tcp_accepts_per_second": 40,
        "tcp_listen_overflows_per_second": 2,
        "disk_read_bytes_per_second": 100 * 512,
        "disk_write_bytes_per_second": 200 * 512,
        "disk_read_operations_per_second": 10,
        "disk_write_operations_per_second": 30,
        "disk_latency_seconds": 0.005,
        "disk_busy_ratio": 0.4,
        "filesystem_read_only": 0,
        "filesystem_failed": 0,
        "conntrack_used_ratio": 0.125,
        "tasks_used_ratio": 100 / 8000,
        "cpu_busiest_core_ratio": 80 / 190,
        "uptime_seconds": 10**6,
    }
    fullness = ["filesystem_used_ratio", "filesystem_inodes_used_ratio"]
    assert list(steady) == [*FEATURE_NAMES, *(f"{rig.host.root}:{name}" for name in fullness)]
    lacking = {
        "filesystem_errors",
        "raid_missing_disks",
        "service_memory_used_ratio",
        "service_throttled_ratio",
    }
    assert missing(steady) == set(FEATURE_NAMES) - {*expected, *fullness} == lacking
    assert {name: steady[name] for name in expected} == pytest.approx(expected)
    names = rig.names
    rig.run(30)
    assert rig.names is names
    assert rig.sampler.collector_success == dict.fromkeys(COLLECTORS, True)


def test_rates_are_missing_at_first(rig):
    work(rig.host, 5000)
    assert missing(rig.start()) >= {*RATES, "cpu_busy_ratio", "pressure_io_ratio", "disk_busy_ratio"}


def test_late_ticks_do_not_inflate_rates(rig, steady):
    assert run_working(rig, 17, seconds=3)[-1] == pytest.approx(steady, rel=0.01, nan_ok=True)


def test_a_tick_right_after_another_has_no_rates(rig, steady):
    work(rig.host)
    assert "network_receive_bytes_per_second" in missing(rig.tick(0.001))
    assert rig.tick(0.999)["network_receive_bytes_per_second"] == pytest.approx(9000)


def assert_steady_or_missing(rows, steady):
    for row in rows:
        present = {name for name in row.keys() - missing(row) if "filesystem" not in name}
        assert {name: row[name] for name in present} == pytest.approx(
            {name: steady[name] for name in present}
        )
    assert missing(rows[-1]) == missing(steady)


@pytest.mark.parametrize("seconds", [16, 38, 600])
def test_a_freeze_gives_the_average_over_it_at_once(rig, steady, seconds):
    run_working(rig, 13)  # To a tick on which every rate is read.
    work(rig.host, seconds)
    rig.host.counters.update(memory_stall=800_000 * seconds, pgmajfault=100 * seconds, oom_kill=seconds)
    thawed = rig.tick(seconds)
    suffered = {"pressure_memory_ratio": 0.81, "major_faults_per_second": 111, "oom_kills_per_second": 2}
    expected = {name: steady[name] for name in (*RATES, "cpu_busy_ratio")} | suffered
    assert {name: thawed[name] for name in expected} == pytest.approx(expected)


def test_a_long_freeze_leaves_no_stale_value(rig, steady):
    assert "filesystem_used_ratio" in missing(rig.tick(600))
    assert "filesystem_used_ratio" not in missing(rig.tick())


@pytest.mark.parametrize("ticks_before", range(15))
def test_no_rate_is_missing_after_a_freeze(rig, steady, ticks_before):
    rows = run_working(rig, ticks_before) + run_working(rig, 1, seconds=40) + run_working(rig, 30)
    assert_steady_or_missing(rows, steady)
    assert not any(missing(row).intersection(RATES) for row in rows)


def test_slow_collectors_keep_their_period_when_ticks_are_few(rig, steady):
    rig.host.counters.update(oom_kill=1000)
    assert run_working(rig, 2, seconds=8)[-1]["oom_kills_per_second"] > 50


def test_counters_that_restart_in_a_freeze_are_missing(rig, steady):
    rig.host.counters.clear()
    assert missing(rig.tick(600)) >= {"pressure_memory_ratio", "oom_kills_per_second"}


def stop_in_reading_disks(rig, monkeypatch, times, before_the_read=False):
    read, stops = procfs._read_whole, iter(range(times))

    def stopped(descriptor, *how):
        early, path = read(descriptor, *how), Path(f"/proc/self/fd/{descriptor}").readlink()
        if path.name != "diskstats" or next(stops, None) is None:
            return early
        work(rig.host, 20)
        rig.host.write()
        rig.now += 20
        return path.read_bytes() if before_the_read else early

    monkeypatch.setattr(procfs, "_read_whole", stopped)


def test_a_read_that_was_stopped_is_repeated(rig, steady, monkeypatch):
    stop_in_reading_disks(rig, monkeypatch, 1)
    before = rig.now
    assert [row["disk_busy_ratio"] for row in run_working(rig, 2)] == pytest.approx([0.4, 0.4])
    assert rig.now > before + 20


@pytest.mark.parametrize("before_the_read", [True, False])
def test_a_stop_in_mid_read_gives_no_spike(rig, steady, monkeypatch, before_the_read):
    stop_in_reading_disks(rig, monkeypatch, 2, before_the_read)
    assert_steady_or_missing(run_working(rig, 31), steady)


def test_counters_that_restart_give_no_spike(rig, steady):
    host = rig.host
    for counters in (host.cpu, host.counters, host.interfaces["eth0"], host.disks["sda"]):
        counters.clear()
    rows = run_working(rig, 45)
    assert missing(rows[0]) >= {"cpu_busy_ratio", "network_drops_per_second", "disk_busy_ratio"}
    assert_steady_or_missing(rows, steady)


def test_iowait_running_backwards_costs_only_iowait(rig, steady):
    rig.host.cpu.update(user=50, iowait=-20, idle=170)
    row = rig.tick()
    assert row["cpu_busy_ratio"] == pytest.approx(0.25)
    assert math.isnan(row["cpu_iowait_ratio"])


@pytest.mark.parametrize(
    ("file", "collector"),
    [("diskstats", "disks"), ("net/dev", "network"), ("uptime", "uptime"), ("net/snmp", "tcp")],
)
def test_a_failing_collector_costs_only_its_own_features(rig, steady, caplog, file, collector):
    for _ in range(30):
        work(rig.host)
        rig.host.write()
        (rig.host.procfs / file).write_text("Tcp: RetransSegs\nTcp: garbled\ngarbled\n")
        row = rig.tick(write=False)
    assert missing(row) - missing(steady) == set(COLLECTORS[collector][0].FEATURES)
    assert [name for name, works in rig.sampler.collector_success.items() if not works] == [collector]
    assert len(caplog.records) == 1
    assert_steady_or_missing(run_working(rig, 30), steady)
    assert all(rig.sampler.collector_success.values())


def test_what_the_kernel_lacks_is_missing_and_no_error(rig):
    rig.host.memory.update(SwapTotal=0, SwapFree=0)
    rig.start()
    for file in (
        "pressure/cpu",
        "pressure/io",
        "net/snmp",
        "net/netstat",
        "sys/net/netfilter/nf_conntrack_count",
    ):
        (rig.host.procfs / file).unlink()
    (rig.host.procfs / "vmstat").write_text("nr_free_pages 1\npswpin 0\npswpout 0\npgmajfault 0\n")
    row = [rig.tick(write=False) for _ in range(15)][-1]
    assert missing(row) >= {"pressure_cpu_ratio", "tcp_retransmits_per_second", "oom_kills_per_second"}
    assert missing(row) >= {"swap_used_ratio", "network_drops_per_second", "disk_busy_ratio"}
    assert missing(row) >= {"conntrack_used_ratio", "tcp_listen_overflows_per_second", "raid_missing_disks"}
    assert row["major_faults_per_second"] == row["pressure_memory_ratio"] == 0
    assert all(rig.sampler.collector_success.values())


def test_a_disabled_collector_keeps_its_names(rig):
    assert math.isnan(rig.start(disabled_collectors=("memory",))["memory_used_ratio"])
    assert "memory" not in rig.sampler.collector_success


@pytest.mark.parametrize(("interval", "ticks"), [(0.05, 5), (1, 5), (2, 2), (60, 1)])
def test_memory_is_read_at_least_every_five_seconds(rig, interval, ticks):
    rig.start(interval=interval)
    rig.host.memory["MemAvailable"] = 500
    assert [rig.tick(interval)["memory_used_ratio"] for _ in range(ticks)] == [0.25] * (ticks - 1) + [0.5]


def test_this_host():
    sampler = HostSampler(SamplingSettings(interval=0.05))
    seen = {}
    for _ in range(15):
        seen |= {name: value for name, value in zip(*sampler.sample(), strict=True) if not math.isnan(value)}
        time.sleep(0.05)
    sampler.close()
    assert seen.keys() >= {
        "cpu_busy_ratio",
        "memory_used_ratio",
        "load_per_core_ratio",
        "filesystem_used_ratio",
    }
    assert all(value >= 0 for value in seen.values())


def test_the_manual_lists_every_feature_and_collector():
    manual = (Path(__file__).parents[2] / "docs/features.md").read_text()
    assert [name for name in (*FEATURE_NAMES, *COLLECTORS) if f"`{name}`" not in manual] == []


def test_ticks_that_are_put_off_give_the_same_rows(tmp_path):
    def rows(is_eager):
        rig, chance, found, waiting, most = Rig(tmp_path / str(is_eager)), random.Random(0), [], 0, 0
        rig.host.add_interface("eth0")
        rig.host.add_disk("sda")
        rig.start(disabled_collectors=("filesystems", "services"), network=DeviceSettings(separate=True))
        for tick in range(1, 61):
            seconds = 20 if tick == 33 else 1
            work(rig.host, seconds * chance.randrange(1, 9))
            if tick == 17:
                rig.host.add_interface("eth1")
            rig.host.write()
            if tick == 22:
                (rig.host.procfs / "diskstats").unlink()
            rig.now, waiting = rig.now + seconds, waiting + 1
            if is_eager or tick == 60 or not rig.sampler.put_off():
                found += [dict(zip(*rig.sampler.sample(), strict=True)) for _ in range(waiting)]
                waiting, most = 0, max(most, waiting)
        return found, most

    (late, most), (prompt, _) = rows(is_eager=False), rows(is_eager=True)
    assert most == 5
    np.testing.assert_equal(late, prompt)


def test_a_short_page_is_not_the_end_of_a_file(tmp_path, monkeypatch):
    """The kernel ends a page early before a long record, such as a disk with all its partitions."""
    (tmp_path / "diskstats").write_bytes(content := b"sda\n" * 1000)
    pread = os.pread
    monkeypatch.setattr(os, "pread", lambda descriptor, _, offset: pread(descriptor, 1000, offset))
    assert procfs.ProcFile(tmp_path / "diskstats").read() == content
