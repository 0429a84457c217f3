import math
import os
import subprocess
import sys
import threading
from types import SimpleNamespace

import pytest

from agent.config.reader import load
from agent.config.settings import Config
from agent.sources.host.settings import DeviceSettings

USED, INODES = "filesystem_used_ratio", "filesystem_inodes_used_ratio"
ROUND = 15
APART = DeviceSettings(separate=True)


@pytest.fixture
def mounts(rig, monkeypatch):
    """Each mount's percentage of use, or an error to raise, or "hangs"."""
    states, release = {}, threading.Event()

    def statvfs(path):
        if (state := states[path]) == "hangs":
            rig.stuck_threads.add(threading.current_thread())
            release.wait()
            state = OSError()
        if isinstance(state, OSError):
            raise state
        blocks = {"f_blocks": 105, "f_bfree": 105 - state, "f_bavail": 100 - state, "f_frsize": 4096}
        return SimpleNamespace(**blocks, f_files=0, f_ffree=0)

    monkeypatch.setattr(os, "statvfs", statvfs)
    yield states
    release.set()


def mount(rig, mounts, states):
    mounts.update(states)
    for number, path in enumerate(states):
        rig.host.add_mount(path, f"/dev/sd{number}")


def apart(row):
    return {name.removesuffix(f":{USED}") for name in row if name.endswith(f":{USED}")}


def test_agrees_with_df(rig):
    rig.host.add_mount(rig.host.root, "/dev/sda1")
    rig.start()
    row = rig.tick()
    table = subprocess.check_output(["df", "--output=used,avail,iused,itotal", rig.host.root], text=True)
    used, free, inodes_used, inodes = map(int, table.split()[-4:])
    assert row[USED] == pytest.approx(used / (used + free), abs=0.01)
    assert row[INODES] == pytest.approx(inodes_used / inodes if inodes else math.nan, abs=0.01, nan_ok=True)


@pytest.mark.parametrize(
    ("choice", "chosen"),
    [
        ({}, {"/", "/my data", "/tank"}),
        ({"exclude": ("/my*",)}, {"/", "/tank", "/srv/bound/again"}),
        ({"include": ("/", "/net/*")}, {"/", "/net/home"}),
    ],
)
def test_choice_of_mounts(rig, mounts, choice, chosen):
    for path, *source in [
        ("/", "overlay", "overlay"),
        ("/srv/bound/again", "/dev/sdb", "xfs"),
        ("/my data", "/dev/sdb", "xfs"),
        ("/tank", "tank", "zfs"),
        ("/snap/core", "/dev/loop0", "squashfs"),
        ("/net/home", "server:/home", "nfs4"),
        ("/run", "tmpfs", "tmpfs"),
    ]:
        rig.host.add_mount(path, *source)
        mounts[path] = 10
    assert apart(rig.start(filesystems=DeviceSettings(**choice, separate=True))) == chosen


@pytest.mark.parametrize(
    ("keys", "chosen"),
    [("", {"/", "/var"}), ("include: /var", {"/var"}), ("exclude: /var", {"/"}), ("separate: false", set())],
)
def test_mounts_are_kept_apart_unless_the_config_says_no(rig, mounts, tmp_path, keys, chosen):
    mount(rig, mounts, {"/": 20, "/var": 20})
    (path := tmp_path / "config.yaml").write_text(f"sampling: {{filesystems: {{{keys}}}}}")
    rig.start(filesystems=load(path, Config).sampling.filesystems)
    row = rig.tick()
    assert (apart(row), row[USED]) == (chosen, 0.2)


@pytest.mark.parametrize("choice", [{}, {"include": ("*",)}])
@pytest.mark.parametrize("flags", ["rw", "ro"], ids=["plain", "ProtectSystem=strict"])
def test_what_cannot_fill_is_not_full(rig, mounts, choice, flags):
    rig.host.add_mount("/", "composefs", "overlay", "ro", superblock="ro")
    rig.host.add_mount("/archive", "/dev/sdb", "xfs", "ro", superblock="ro")
    rig.host.add_mount("/tank/.zfs/snapshot/monday", "tank@monday", "zfs", "ro", superblock="ro")
    rig.host.add_mount("/var", "/dev/sda4", "xfs", flags)
    mounts.update({"/": 100, "/archive": 100, "/tank/.zfs/snapshot/monday": 100, "/var": 50})
    rig.start(filesystems=DeviceSettings(**choice, separate=True))
    row = rig.tick()
    assert (row[USED], apart(row)) == (0.5, {"/var"})


def test_a_volume_is_watched_once_it_is_writable(rig, mounts):
    rig.host.add_mount("/data", "/dev/sdb", flags="ro", superblock="ro")
    mounts["/data"] = 70
    rig.start(filesystems=APART)
    assert math.isnan(rig.tick()[USED])
    rig.host.mounts.clear()
    rig.host.add_mount("/data", "/dev/sdb")
    assert rig.run(ROUND + 1)[f"/data:{USED}"] == 0.7


@pytest.mark.parametrize(("below", "above", "chosen"), [("rw", "ro", set()), ("ro", "rw", {"/data"})])
@pytest.mark.parametrize("is_moved", [False, True])
def test_of_mounts_on_one_point_the_top_one_counts(rig, mounts, below, above, chosen, is_moved):
    lower = rig.host.add_mount("/data", "/dev/sdb", superblock=below)
    rig.host.add_mount("/data", "/dev/sdc", superblock=above, parent=lower)
    if is_moved:
        rig.host.mounts.reverse()
    mounts["/data"] = 100
    assert apart(rig.start(filesystems=APART)) == chosen


def test_a_covered_disk_is_watched_where_it_shows(rig, mounts):
    rig.host.add_mount("/a/b", "/dev/sdb")
    cover = rig.host.add_mount("/a", "/dev/sdc")
    rig.host.add_mount("/a/b/c", "/dev/sdd", parent=cover)
    rig.host.add_mount("/bound/again", "/dev/sdb")
    rig.host.add_mount("/late/moved", "/dev/sde", parent=rig.host.add_mount("/late", "/dev/sdf"))
    rig.host.mounts[-2:] = reversed(rig.host.mounts[-2:])
    mounts.update(dict.fromkeys(["/a", "/a/b/c", "/bound/again", "/late", "/late/moved"], 10))
    assert apart(rig.start(filesystems=APART)) == set(mounts)


@pytest.mark.parametrize("absent", ["mounts", "mountinfo"])
def test_odd_mount_points_are_found_in_either_table(rig, mounts, absent):
    mount(rig, mounts, dict.fromkeys(["/a - b", "/tab\t", "/new\nline", "/back\\040slash", "/é\x1c"], 30))
    rig.host.write()
    (rig.host.procfs / "self" / absent).unlink()
    rig.host.write = lambda: None
    rig.start(filesystems=APART)
    row = rig.tick()
    assert {point: row[f"{point}:{USED}"] for point in apart(row)} == dict.fromkeys(mounts, 0.3)


def test_the_fullest_mount_counts_and_a_private_one_is_no_fault(rig, mounts):
    mount(rig, mounts, {"/": 20, "/private/volume": PermissionError(), "/var": 90})
    rig.start()
    row = rig.tick()
    assert (row[USED], row[f"/:{USED}"]) == (0.9, 0.2)
    assert math.isnan(row[INODES])
    assert rig.sampler.collector_success["filesystems"]


def test_hanging_mounts_cost_only_themselves_and_one_thread_each(rig, mounts):
    mount(rig, mounts, {f"/dead{number}": "hangs" for number in range(10)} | {"/var": 40})
    rig.start()
    row = rig.run(3)
    assert row[USED] == row[f"/var:{USED}"] == 0.4
    assert math.isnan(row[f"/dead0:{USED}"])
    assert not rig.sampler.collector_success["filesystems"]
    mounts["/var"] = 50
    assert rig.run(5 * ROUND)[USED] == 0.5
    assert len(rig.stuck_threads) == 10


@pytest.mark.parametrize("trouble", ["hangs", OSError("stale file handle")])
def test_losing_the_fullest_mount_is_no_dip(rig, mounts, trouble):
    mount(rig, mounts, {"/": 20, "/var": 80})
    rig.start()
    assert rig.run(5)[USED] == 0.8
    mounts["/var"] = trouble
    assert math.isnan(rig.run(ROUND)[USED])
    mounts["/"] = 95
    assert rig.run(ROUND)[USED] == 0.95


def test_a_hanging_mount_does_not_block_the_exit():
    script = """
import os, threading
from agent.sources.host.sampler import HostSampler, SamplingSettings
stuck = threading.Event()
os.statvfs = lambda path: (stuck.set(), threading.Event().wait())
sampler = HostSampler(SamplingSettings())
sampler.sample()
assert stuck.wait(30)
sampler.close()
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=60)
