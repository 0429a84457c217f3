import gc
import math
import os
import random
import tracemalloc

import pytest

from agent.features.featureset import FeatureSet
from agent.sources.host.columns import KEPT_FOR, MAX_DEVICES
from agent.sources.host.disks import Disks
from agent.sources.host.network import Network
from agent.sources.host.procfs import psutil_at
from agent.sources.host.sampler import FEATURE_NAMES
from agent.sources.host.settings import DeviceSettings
from tests.host.fake import CPU, DISK, INTERFACE

RECEIVED = "network_receive_bytes_per_second"
APART = DeviceSettings(separate=True)


def received_by(rig, **interfaces):
    for name, size in interfaces.items():
        rig.host.interfaces[name]["rx_bytes"] += size
    return rig.tick()


@pytest.mark.parametrize(
    ("hardware", "settings", "total"),
    [
        (True, DeviceSettings(), 11),
        (False, DeviceSettings(), 111),
        (True, DeviceSettings(exclude=("eth1",)), 1),
        (True, DeviceSettings(include=("veth*", "lo")), 1100),
        (True, DeviceSettings(include=("*",), exclude=("eth?",)), 1100),
        (True, DeviceSettings(include=("absent",)), math.nan),
    ],
)
def test_choice_of_interfaces(rig, hardware, settings, total):
    for name in ("eth0", "eth1", "veth0", "lo"):
        rig.host.add_interface(name, hardware and name.startswith("eth"))
    rig.start(network=settings)
    assert received_by(rig, eth0=1, eth1=10, veth0=100, lo=1000)[RECEIVED] == pytest.approx(
        total, nan_ok=True
    )


@pytest.mark.parametrize("entry", ["device", "queue"])
def test_a_write_counts_once(rig, entry):
    layers = {"cciss/c0d0": entry, "cciss/c0d0p1": "partition", "loop0": "loop", "zram0": "queue"}
    layers |= {"md0": "md", "dm-0": "dm"} if entry == "device" else {}
    disks = [rig.host.add_disk(*layer) for layer in layers.items()]
    rig.start()
    for disk in disks:
        disk["write_sectors"] += 2048
    assert rig.tick()["disk_write_bytes_per_second"] == 2**20


def enslave(rig, name, master):
    (rig.host.sysfs / "class/net" / name / "master").symlink_to(f"../{master}")


@pytest.mark.parametrize(
    ("master", "is_card", "slaves"),
    [
        ("eth0", True, {"enP7s1": 90}),
        ("ens10", True, {"ens10nsby": 10, "ens11": 90}),
        ("bond0", False, {"eno1": 30, "eno2": 70}),
    ],
    ids=["netvsc", "net_failover", "bond, team or bridge"],
)
def test_a_card_under_a_master_counts_once(rig, master, is_card, slaves):
    """Checked against Linux's netvsc_drv.c, net_failover.c and failover.c.

    Those masters have a parent device, and link their slaves with netdev_master_upper_dev_link.
    netvsc adds the function's bytes to its own.
    """
    rig.host.add_interface(master, is_card)
    (rig.host.sysfs / "class/net" / master).mkdir(parents=True, exist_ok=True)
    for name in slaves:
        rig.host.add_interface(name)
        enslave(rig, name, master)
    rig.start(network=APART)
    row = received_by(rig, **{master: 100}, **slaves)
    assert row[RECEIVED] == 100
    assert (f"{master}:{RECEIVED}" in row) == is_card


def test_a_function_that_is_seen_before_it_joins_never_counts(rig):
    rig.host.add_interface("eth0")
    rig.start()
    rig.host.add_interface("eth1")
    received_by(rig, eth0=100)
    enslave(rig, "eth1", "eth0")
    assert [received_by(rig, eth0=100, eth1=90)[RECEIVED] for _ in range(3)] == [100] * 3


@pytest.mark.parametrize(
    ("attribute", "text", "total"),
    [
        ("uevent", "DEVTYPE=dsa\nINTERFACE=other", 100),
        ("phys_port_name", "pf0vf12", 100),
        ("phys_port_name", "c1pf0sf3", 100),
        ("phys_port_name", "p1", 107),
        ("uevent", "DEVTYPE=wlan\nINTERFACE=other", 107),
        ("parent", "eth0", 107),
    ],
)
def test_ports_behind_a_card_do_not_count(rig, attribute, text, total):
    """Checked against Linux's net/dsa/user.c, devlink's port names and networking/representors.rst.

    An InfiniBand child, which has a `parent`, counts only its own traffic (ipoib_ib.c).
    """
    rig.host.add_interface("eth0")
    rig.host.add_interface("other")
    (rig.host.sysfs / "class/net/other" / attribute).write_text(f"{text}\n")
    rig.start()
    assert received_by(rig, eth0=100, other=7)[RECEIVED] == total


@pytest.mark.parametrize("disk_counts", [True, False], ids=["Linux 6.2", "Linux 6.1"])
@pytest.mark.parametrize("include", [(), ("nvme?n?",)])
def test_an_nvme_disk_with_paths_counts_once(rig, disk_counts, include):
    """Checked against Linux's nvme/host/core.c, which names the paths, and multipath.c.

    The disk itself has counted since "nvme-multipath: support io stats on the mpath device".
    """
    sectors = {"nvme1n2": 30 * disk_counts, "nvme1c1n2": 10, "nvme1c4n2": 20, "nvme1n1": 0, "nvme0n1": 5}
    for name in sectors:
        rig.host.add_disk(name)
    rig.start(disks=DeviceSettings(include, separate=True))
    for name, count in sectors.items():
        rig.host.disks[name]["write_sectors"] += count
    row = rig.tick()
    written = {name.partition("disk_")[0]: row[name] / 512 for name in row if "disk_write_bytes" in name}
    assert written == {"": 35, "nvme0n1:": 5, "nvme1n1:": 0, "nvme1n2:": 30}


def test_busy_time_is_the_worst_disks_and_latency_the_average_operations(rig):
    slow, quick = rig.host.add_disk("sda"), rig.host.add_disk("sdb")
    rig.start(disks=APART)
    slow.update(reads=1, read_ms=910, busy_ms=900)
    quick.update(writes=9, write_ms=90, busy_ms=50)
    row = rig.tick()
    assert (row["disk_busy_ratio"], row["disk_latency_seconds"]) == pytest.approx((0.9, 0.1))
    assert (row["sdb:disk_busy_ratio"], row["sdb:disk_latency_seconds"]) == pytest.approx((0.05, 0.01))
    assert math.isnan(rig.tick()["disk_latency_seconds"])


def test_a_device_comes_and_goes(rig):
    rig.host.add_interface("eth0")
    assert math.isnan(rig.start(network=APART)[f"eth0:{RECEIVED}"])
    rig.host.add_interface("eth1")["rx_bytes"] = 10**12
    assert received_by(rig, eth0=5)[RECEIVED] == 5
    names = rig.names
    row = received_by(rig, eth0=5, eth1=7)
    assert (row[RECEIVED], row[f"eth1:{RECEIVED}"]) == (12, 7)

    del rig.host.interfaces["eth1"]
    row = received_by(rig, eth0=5)
    assert row[RECEIVED] == 5
    assert math.isnan(row[f"eth1:{RECEIVED}"])
    assert rig.names is names
    assert f"eth1:{RECEIVED}" not in rig.tick(KEPT_FOR + 1)


def test_virtual_interfaces_do_not_stand_in_for_a_lost_card(rig):
    rig.host.add_interface("eth0")
    rig.host.add_interface("veth0", hardware=False)
    rig.start()
    del rig.host.interfaces["eth0"]
    assert all(math.isnan(received_by(rig, veth0=10**9)[RECEIVED]) for _ in range(3))


@pytest.mark.parametrize("seed", range(10))
def test_no_mishap_of_a_counter_gives_a_spike(rig, seed):
    chance, true_count, rates = random.Random(seed), 10**9, []
    rig.host.add_interface("idle0")
    rig.host.add_interface("eth0")["rx_bytes"] = true_count
    rig.start()
    while len(rates) < 60:
        mishap = chance.choice(["none", "none", "reset", "step back", "reads 0", "vanishes"])
        for _ in range(chance.randint(1, 3)):
            true_count = {"reset": 7, "step back": true_count - 1}.get(mishap, true_count + 100)
            rig.host.add_interface("eth0")["rx_bytes"] = 0 if mishap == "reads 0" else true_count
            if mishap == "vanishes":
                del rig.host.interfaces["eth0"]
            rates.append(rig.tick()[RECEIVED])
    assert {rate for rate in rates if not math.isnan(rate)} <= {0, 100}
    assert 100 in rates


def test_names_are_valid_utf8(rig):
    rig.host.add_interface(os.fsdecode(b"caf\xe9"))
    assert rf"caf\xe9:{RECEIVED}" in rig.start(network=APART)


def test_the_most_devices_fit_the_pipeline(rig, caplog):
    for number in range(MAX_DEVICES + 1):
        rig.host.add_interface(f"eth{number}")
        rig.host.add_disk(f"sd{number}")
        rig.host.add_mount(f"/absent/{number}", f"/dev/sd{number}")
    rig.start(network=APART, disks=APART, filesystems=APART)
    assert len(rig.names) == len(FEATURE_NAMES) + MAX_DEVICES * (6 + 6 + 2)
    assert set(FeatureSet(rig.names, {}, {}).names) >= set(rig.names)
    assert caplog.text.count("are kept apart") == 3


def test_ten_thousand_short_lived_interfaces_leave_memory_flat(rig):
    def churn(first, count):
        for start in range(first, first + count, 100):
            rig.host.interfaces = {"eth0": eth0}
            for number in range(start, start + 100):
                rig.host.add_interface(f"veth{number}", hardware=False)["rx_bytes"] = 9
            rig.tick()
            for counters in rig.host.interfaces.values():
                counters["rx_bytes"] = 0
            rig.tick()
        gc.collect()
        readers = [tracemalloc.Filter(True, f"*/{package}/*") for package in ("agent", "psutil")]
        traces = tracemalloc.take_snapshot().filter_traces(readers).traces
        return sum(trace.size for trace in traces), len(rig.names)

    eth0 = rig.host.add_interface("eth0")
    rig.start(network=DeviceSettings(include=("*",), separate=True))
    tracemalloc.start()
    try:
        (early_bytes, early_names), (late_bytes, late_names) = churn(0, 1000), churn(1000, 9000)
    finally:
        tracemalloc.stop()
    assert late_names == early_names
    assert late_bytes < early_bytes + 20_000
    assert f"eth0:{RECEIVED}" in rig.names


def test_disks_and_processors_are_read_as_psutil_reads_them(rig):
    psutil = psutil_at(rig.host.procfs)
    counters = rig.host.add_disk("sdz")
    rig.start()
    counters.update({name: 2**number for number, name in enumerate(DISK)})
    before = psutil.cpu_times()
    rig.host.cpu.update({name: 2**number for number, name in enumerate(CPU)})
    row, io = rig.tick(), psutil.disk_io_counters(perdisk=True, nowrap=False)["sdz"]
    latency = (io.read_time + io.write_time) / (io.read_count + io.write_count) / 1000
    expected = io.read_bytes, io.write_bytes, io.read_count, io.write_count, latency, io.busy_time / 1000
    assert tuple(row[name] for name in Disks.FEATURES) == pytest.approx(expected)
    spent = {name: now - getattr(before, name) for name, now in psutil.cpu_times()._asdict().items()}
    total = sum(seconds for name, seconds in spent.items() if not name.startswith("guest"))
    for mode in ("iowait", "steal"):
        assert row[f"cpu_{mode}_ratio"] == pytest.approx(spent[mode] / total)


def test_interfaces_are_read_as_psutil_reads_them(rig):
    psutil = psutil_at(rig.host.procfs)
    counters = rig.host.add_interface("a-long-name.100")
    rig.start()
    counters.update({name: 10**12 + 2**number for number, name in enumerate(INTERFACE)})
    row = rig.tick()
    io = psutil.net_io_counters(nowrap=False)
    expected = io.bytes_recv, io.bytes_sent, io.packets_recv, io.packets_sent
    expected += io.errin + io.errout, io.dropin + io.dropout
    assert tuple(row[name] for name in Network.FEATURES) == expected
