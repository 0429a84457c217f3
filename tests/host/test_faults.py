"""Broken filesystems and arrays. The files are as Linux 6.1 has them after such faults."""

import errno
import math
from pathlib import Path

import pytest

BOOTED = 1700000000
ERRORS, READ_ONLY, FAILED = "filesystem_errors", "filesystem_read_only", "filesystem_failed"


def faults(row):
    return {
        name.rpartition("/")[2]: value for name, value in row.items() if ":" in name and "_ratio" not in name
    }


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"{text}\n")


def mount(rig, **keys):
    (rig.host.root / "srv").mkdir(exist_ok=True)
    rig.host.mounts.clear()
    rig.host.add_mount(rig.host.root / "srv", "/dev/sdb1", **keys)


@pytest.mark.parametrize(
    ("count", "when", "policy", "expected"),
    [
        (0, 0, "remount-ro", {}),
        (2, BOOTED + 9, "continue", {f"srv:{ERRORS}": 2}),
        (2, BOOTED - 9, "remount-ro", {f"srv:{ERRORS}": 2}),
        (2, BOOTED + 9, "remount-ro", {f"srv:{ERRORS}": 2, f"srv:{FAILED}": 1}),
    ],
)
def test_ext4_has_failed_if_it_stops_at_errors_and_had_one_since_the_boot(rig, count, when, policy, expected):
    mount(rig)
    put(rig.host.sysfs / "fs/ext4/sdb1/errors_count", count)
    put(rig.host.sysfs / "fs/ext4/sdb1/last_error_time", when)
    put(rig.host.procfs / "fs/ext4/sdb1/options", f"rw\nerrors={policy}")
    assert faults(row := rig.start()) == expected
    assert (row[ERRORS], row[READ_ONLY]) == (count, 0)


@pytest.mark.parametrize(("flags", "feature"), [("rw", FAILED), ("ro", READ_ONLY)])
def test_the_kernels_turn_to_read_only_is_told_from_an_operators(rig, flags, feature):
    def remount(**keys):
        mount(rig, kind="btrfs", **keys)
        put(rig.host.procfs / "1/mountinfo", rig.host.mounts[0]["mountinfo"])

    remount()
    assert faults(rig.start()) == {}
    remount(superblock="ro", flags=flags)
    assert faults(rig.tick(15)) == {f"srv:{feature}": 1}
    remount()
    assert faults(rig.tick(15)) == {f"srv:{feature}": 0}


def test_what_is_writable_only_for_an_upgrade_is_no_fault(rig):
    mount(rig, superblock="ro", flags="ro")
    rig.start()
    for state in ("rw", "ro"):
        mount(rig, superblock=state, flags=state)
        assert faults(rig.tick(15)) == {}


def test_an_xfs_that_has_shut_down_has_failed(rig, monkeypatch):
    real_stat = Path.stat

    def stat(path, **keys):
        if path.name == "srv":
            raise OSError(errno.EIO, "Input/output error")
        return real_stat(path, **keys)

    mount(rig, kind="xfs")
    monkeypatch.setattr(Path, "stat", stat)
    rig.start()
    assert faults(rig.run(15)) == {f"srv:{FAILED}": 1}


def test_a_degraded_array_is_named(rig):
    assert math.isnan(rig.start()["raid_missing_disks"])
    arrays = """Personalities : [raid1] [raid6] [raid0]
md127 : active raid6 sda[0] sdb[1](F) sdc[2]
      2093056 blocks super 1.2 level 6, 512k chunk, algorithm 2 [4/2] [U_U_]
      [=>...................]  recovery =  5.0% (52/1046) finish=1.0min speed=9K/sec

md1 : active raid0 sdd[0] sde[1]
      2093056 blocks super 1.2 512k chunks

md0 : active (auto-read-only) raid1 sdf[0] sdg[1]
      1046528 blocks super 1.2 [2/2] [UU]
      bitmap: 0/1 pages [0KB], 65536KB chunk
"""
    put(rig.host.procfs / "mdstat", arrays)
    assert faults(row := rig.tick(60)) == {"md127:raid_missing_disks": 2}
    assert row["raid_missing_disks"] == 2
