import os
import shutil
import subprocess
from contextlib import contextmanager
from types import SimpleNamespace

import psutil
import pytest

from agent.sources.host import processes
from agent.sources.host.processes import top_processes

PAGE = os.sysconf("SC_PAGE_SIZE")


@pytest.fixture
def proc(rig, monkeypatch):
    """Writes fake processes. `meanwhile` stands for the watch, which lasts 1 s on a host with 2 CPUs."""
    rig.host.memory["MemTotal"] = 1000 * PAGE // 1024
    rig.host.write()
    monkeypatch.setattr(psutil, "PROCFS_PATH", str(rig.host.procfs))
    monkeypatch.setattr(psutil, "cpu_count", lambda: 2)

    def put(pid, name, own=0, reaped=0, parent=1, pages=0, shared=0, cgroup="0::/"):
        (folder := rig.host.procfs / str(pid)).mkdir(exist_ok=True)
        stat = f"{pid} ({name}) R {parent} {'0 ' * 9}{own} 0 {reaped} 0 {'0 ' * 35}"
        files = {"stat": stat, "comm": name, "statm": f"9999 {pages} {shared} 0 0 0 0", "cgroup": cgroup}
        for file, text in files.items():
            (folder / file).write_bytes(os.fsencode(f"{text}\n"))

    def sleep(_):
        rig.now += 1
        fake.meanwhile()

    monkeypatch.setattr(processes, "time", SimpleNamespace(monotonic=lambda: rig.now, sleep=sleep))
    fake = SimpleNamespace(put=put, end=lambda pid: shutil.rmtree(rig.host.procfs / str(pid)))
    put(1, "init", parent=0)
    return fake


def top(resource):
    return [(p.name, p.pid, p.unit, round(p.share, 3)) for p in top_processes(resource)]


def test_workers_count_together_and_the_past_does_not(proc):
    pool = "0::/system.slice/pool.service"

    def meanwhile():
        proc.put(10, "single", own=1050)
        for pid, own in ((20, 20), (21, 40), (22, 30)):
            proc.put(pid, "worker", own=own, cgroup=pool)

    proc.put(10, "single", own=1000)
    proc.put(11, "once busy", own=10**6)
    proc.put(20, "worker", cgroup=pool)
    proc.meanwhile = meanwhile
    assert top("cpu") == [("worker", 21, "pool.service", 0.45), ("single", 10, None, 0.25)]


def test_the_agent_does_not_blame_its_own_look(proc):
    proc.meanwhile = lambda: (proc.put(os.getpid(), "hostsigma", own=90), proc.put(10, "dpkg", own=50))
    assert top("cpu") == [("dpkg", 10, None, 0.25)]


def test_short_processes_count_for_their_parent_but_a_long_life_does_not(proc):
    def meanwhile():
        proc.put(10, "make", reaped=100)
        proc.end(21)
        proc.end(22)
        proc.put(20, "cron", reaped=50_000)

    proc.put(10, "make")
    proc.put(20, "cron")
    proc.put(21, "sh", parent=20)
    proc.put(22, "backup", own=50_000, parent=21)
    proc.meanwhile = meanwhile
    assert top("cpu") == [("make", 10, None, 0.5)]


def test_memory_names_three_and_counts_shared_pages_for_none(proc):
    for pid in range(10, 20):
        proc.put(
            pid, "postgres", pages=510, shared=500, cgroup="3:cpu:/x\n1:name=systemd:/a.slice/db.service"
        )
    proc.put(30, os.fsdecode(b"a) \xff"), pages=300, cgroup="0::/user@1.service/app.slice/tab.scope/sub")
    proc.put(31, "third", pages=50)
    proc.put(32, "fourth", pages=40)
    first, second, third = top("memory")
    assert first == (r"a) \xff", 30, "tab.scope", 0.3)
    assert (second[0], *second[2:]) == ("postgres", "db.service", 0.1)
    assert third == ("third", 31, None, 0.05)


@pytest.mark.parametrize("resource", ["cpu", "memory"])
@pytest.mark.parametrize("procfs", ["proc", "proc/net", "absent"])
def test_a_procfs_without_processes_names_none(rig, proc, monkeypatch, resource, procfs):
    proc.end(1)
    proc.meanwhile = lambda: None
    monkeypatch.setattr(psutil, "PROCFS_PATH", str(rig.host.root / procfs))
    assert top(resource) == []


@contextmanager
def spinning(folder):
    (folder / "test-hog").symlink_to(shutil.which("bash"))
    with subprocess.Popen([folder / "test-hog", "-c", "while ((SECONDS < 60)); do :; done"]) as hog:
        try:
            yield hog
        finally:
            hog.kill()


def test_a_real_hog_is_found(tmp_path, monkeypatch):
    monkeypatch.setattr(processes, "COUNT", 1000)  # Other tests are hogs too.
    with spinning(tmp_path) as hog:
        assert ("test-hog", hog.pid) in [(process.name, process.pid) for process in top_processes("cpu")]
