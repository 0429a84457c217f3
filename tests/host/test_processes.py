"""The account on a host without cgroup v2 controllers."""

import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from agent.incidents.cause import Cause
from agent.sources.host.services.census import Census
from tests.host.cgroups import FakeCgroups
from tests.host.fake import PAGE
from tests.programs import wait_until

POOL = "3:cpu:/x\n1:name=systemd:/system.slice/pool.service\n0::/"


@pytest.fixture
def host(rig):
    rig.host.memory["MemTotal"] = 1000 * PAGE // 1024
    rig.host.put_process(1, "init", parent=0)
    rig.host.write()
    return rig.host


@pytest.fixture
def read(rig, host):
    def read(resource=""):
        rig.now += 1
        amounts = read.census.take()[0].amounts
        return {
            name: round(value, 3)
            for (of, name), value in amounts.items()
            if of == resource and name and value
        }

    read.census = Census(host.procfs, host.sysfs, lambda: rig.now)
    return read


def test_workers_count_together_and_the_past_does_not(host, read):
    host.put_process(10, "single", own=1000)
    host.put_process(11, "once busy", own=10**6)
    host.put_process(20, "worker", cgroup=POOL)
    read()
    host.put_process(10, "single", own=1050)
    for pid, own in ((20, 20), (21, 40), (22, 30)):
        host.put_process(pid, "worker", own=own, cgroup=POOL)
    assert read("cpu") == {"pool.service (worker)": 0.9, "single": 0.5}


def test_short_processes_count_for_their_parent_but_a_long_life_does_not(host, read):
    host.put_process(10, "make")
    host.put_process(20, "cron")
    host.put_process(21, "sh", parent=20)
    host.put_process(22, "backup", own=50_000, parent=21)
    read()
    host.put_process(10, "make", reaped=100)
    host.end_process(21)
    host.end_process(22)
    host.put_process(20, "cron", reaped=50_000)
    assert read("cpu") == {"make": 1}


def test_shared_pages_count_for_none_and_odd_names_stay_text(host, read):
    for pid in range(10, 20):
        host.put_process(pid, "postgres", pages=510, shared=500)
    host.put_process(30, os.fsdecode(b"a) \xff\n"), pages=300)
    host.put_process(2, "kswapd0", pages=9, flags=0x200040)
    read()
    assert read("memory") == {"postgres": 100 * PAGE, "a) \\xff\n": 300 * PAGE}


@pytest.mark.parametrize(("pages", "victims"), [(400, {"big": 1}), (10, {})])
def test_only_a_large_process_that_has_gone_is_taken_for_the_victim(host, read, pages, victims):
    host.put_process(10, "big", pages=pages)
    host.put_process(11, "small", pages=1)
    read()
    host.end_process(10)
    host.end_process(11)
    host.counters["oom_kill"] += 1
    host.write()
    assert read("kills") == victims


def test_with_cgroups_only_processes_outside_them_are_counted_by_name(rig, host):
    tree = FakeCgroups(host.sysfs)
    tree["session-1.scope"].update(anon=5)
    tree.write()
    for pid, name, pages in ((10, "loose", 1), (11, "bash", 2), (12, "ffmpeg", 30)):
        host.put_process(pid, name, pages=pages)
    (tree.root / "cgroup.procs").write_text("10\n")
    (tree.root / "session-1.scope/cgroup.procs").write_text("11\n12\n")
    census = Census(host.procfs, host.sysfs, lambda: rig.now)
    assert {name for resource, name in census.take()[0].amounts if resource == "memory"} == {
        "",
        "loose",
        "session-1.scope",
    }


@pytest.mark.parametrize(
    ("pages", "started", "program"),
    [(5, 5, "postgres"), (100, 99_900_000, "ffmpeg"), (100, 5, None)],
    ids=["the only one that is large enough", "the one that is new", "either"],
)
def test_the_main_process_is_the_one_that_can_have_made_the_change(rig, host, pages, started, program):
    tree = FakeCgroups(host.sysfs)
    tree["a.scope"].update(anon=5)
    tree.write()
    host.put_process(11, "postgres", pages=500)
    host.put_process(12, "ffmpeg", pages=pages, started=started)
    (tree.root / "a.scope/cgroup.procs").write_text("11\n12\n")
    census = Census(host.procfs, host.sysfs, lambda: rig.now)
    census.take()
    found = census.main_program(Cause("", "", "memory", "rose", "a.scope", 100 * PAGE, seconds=1000))
    assert (found and found.name) == program


def test_a_container_that_sees_only_its_own_cgroup_counts_processes(rig, host):
    (FakeCgroups(host.sysfs).root / "cgroup.type").write_text("domain\n")
    assert ("tasks", "init") in Census(host.procfs, host.sysfs, lambda: rig.now).take()[0].amounts


def test_a_real_hog_is_counted(tmp_path):
    (tmp_path / "test-hog").symlink_to(shutil.which("bash"))
    census = Census(Path("/proc"), tmp_path, time.monotonic)

    def hog_at_work():
        return [
            name for resource, name in census.take()[0].amounts if resource == "cpu" and "test-hog" in name
        ]

    with subprocess.Popen([tmp_path / "test-hog", "-c", "while ((SECONDS < 60)); do :; done"]) as hog:
        try:
            [group] = wait_until(hog_at_work, "the hog's CPU time")
            assert census.main_program(Cause("", "", "cpu", "rose", group, 0.1))[:2] == ("test-hog", hog.pid)
        finally:
            hog.kill()
