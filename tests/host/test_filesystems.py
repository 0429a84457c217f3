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
        return SimpleNamespace(f_blocks=105, f_bfree=105 - state, f_bavail=100 - state, f_files=0, f_ffree=0)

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
