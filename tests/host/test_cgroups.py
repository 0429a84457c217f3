import math
import threading

import pytest

from agent.sources.host import columns
from agent.sources.host.services import changes, collector
from agent.sources.host.services.census import Census
from agent.sources.host.services.names import owner_of
from tests.host.cgroups import DISK, VOLUME, FakeCgroups

MB = 10**6
WEB, DB, JOB = (f"system.slice/{name}.service" for name in ("web", "db", "job"))
ID, UID = "3f2a9c1b7d4e" + "0" * 52, "1a2b3c4d-0000-4000-8000-00000000abcd"
POD = f"kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod{UID.replace('-', '_')}.slice"
MEMORY, THROTTLED = "service_memory_used_ratio", "service_throttled_ratio"


@pytest.fixture
def tree(rig):
    rig.host.memory |= {"MemTotal": 4 * MB, "MemAvailable": 2 * MB, "SwapTotal": 0, "SwapFree": 0}
    rig.host.write()
    tree = FakeCgroups(rig.host.sysfs, has_io=lambda path: not path.startswith("user.slice/"))
    tree[DB].update(anon=800 * MB, usec=10**9, written=10**12)
    tree[WEB].update(anon=10 * MB)
    return tree


@pytest.fixture
def read(rig, tree):
    """The services' amounts of one resource, 10 s after the last reading."""
    census = Census(rig.host.procfs, rig.host.sysfs, lambda: rig.now)

    def read(resource="", seconds=10):
        tree.write()
        rig.now += seconds
        read.usage, read.limits = census.take()
        return {name: amount for (of, name), amount in read.usage.amounts.items() if of == resource and name}

    read()
    yield read
    census.close()


@pytest.mark.parametrize(
    ("path", "name"),
    [
        ("/system.slice/system-getty.slice/getty@tty1.service", "getty@tty1.service"),
        ("/system.slice/systemd-udevd.service/udev", "systemd-udevd.service"),
        ("/user.slice/user-1000.slice/session-3.scope", "session-3.scope"),
        ("/user.slice/user-7.slice/user@7.service/app.slice/dbus.service", "dbus.service of user 7"),
        (f"/system.slice/docker-{ID}.scope", "docker container 3f2a9c1b7d4e"),
        (f"/docker/{ID}", "docker container 3f2a9c1b7d4e"),
        (f"/machine.slice/libpod-{ID}.scope/container", "podman container 3f2a9c1b7d4e"),
        (f"/machine.slice/libpod-conmon-{ID}.scope", "podman container 3f2a9c1b7d4e"),
        (f"/{POD}/cri-containerd-{ID}.scope", f"pod {UID}"),
        (f"/kubepods/besteffort/pod{UID}/{ID}", f"pod {UID}"),
        ("/lxc.payload.mail/system.slice/postfix.service", "lxc container mail"),
        ("/lxc/104/ns/init.scope", "lxc container 104"),
        (r"/machine.slice/machine-qemu\x2d1\x2dweb.scope/libvirt/vcpu0", "machine qemu-1-web"),
        ("/system.slice/\udcff.service", r"\xff.service"),
        ("/system.slice", None),
    ],
)
def test_a_cgroup_has_the_name_that_an_operator_would_use(path, name):
    assert owner_of(path) == name


def test_use_is_counted_since_the_last_reading_and_once(tree, read):
    tree[WEB].update(usec=5 * 10**6, written=20 * MB, read=MB, ios=70)
    assert read("cpu") == {"web.service": 0.5}
    assert {key[0]: amount for key, amount in read.usage.amounts.items() if key[1] == "web.service"} == {
        "cpu": 0.5,
        "memory": 10 * MB,
        "reads": 0.1 * MB,
        "writes": 2 * MB,
        "operations": 7,
        **{f"space {disk}": 2 * MB for disk in (DISK, VOLUME)},
    }
    assert read.usage.sees_io


def test_memory_is_what_a_service_holds_and_not_the_files_that_it_has_written(rig, tree, read):
    rig.host.memory |= {"SwapTotal": MB, "SwapFree": MB}
    rig.host.write()
    tree[WEB].update(usec=1, cache=900 * MB, shmem=5 * MB, swap=2 * MB)
    assert read("memory") == {"db.service": 800 * MB, "web.service": 17 * MB}


def test_a_slice_answers_for_what_its_units_do_not(tree, read):
    tree["user.slice/user-0.slice/session-1.scope"].update(written=30 * MB)
    tree[JOB].update(usec=10**7)
    tree.write()
    tree.remove(JOB)
    assert read("cpu") == {"system.slice": 1}
    assert read.usage.amounts["writes", "user.slice"] == 3 * MB


def test_a_restarted_unit_counts_from_zero(tree, read):
    tree.remove(DB)
    tree[DB].update(usec=10**6)
    assert read("cpu") == {"db.service": 0.1}


def test_a_pod_is_one_and_as_full_as_its_fullest_container(tree, read):
    for container, used in (("a", 90), ("b", 10)):
        tree[path := f"{POD}/cri-containerd-{container * 64}.scope"].update(anon=used * MB)
        tree.limits[path]["memory.max"] = 100 * MB
    tree.limits[POD]["memory.max"] = 200 * MB
    assert read("memory")[f"pod {UID}"] == 100 * MB
    assert read.limits[f"pod {UID}"][0] == 0.9


def test_what_an_idle_service_does_is_seen_within_two_minutes(tree, read):
    read(seconds=50)
    tree[WEB].update(anon=MB)
    tree.limits[WEB]["memory.high"] = 22 * MB
    assert read("memory", seconds=70)["web.service"] == 11 * MB
    assert read.limits["web.service"][0] == 0.5


def test_swap_that_a_service_may_use_raises_its_limit(rig, tree, read):
    rig.host.memory |= {"SwapTotal": MB, "SwapFree": MB}
    rig.host.write()
    tree[JOB].update(anon=100 * MB, swap=20 * MB)
    tree.limits[JOB] |= {"memory.max": 100 * MB, "memory.swap.max": 100 * MB}
    read()
    assert read.limits["job.service"][0] == 0.6


def test_swap_that_is_full_does_not(rig, tree, read):
    rig.host.memory |= {"SwapTotal": MB, "SwapFree": 0}
    rig.host.write()
    tree[JOB].update(anon=90 * MB)
    tree.limits[JOB]["memory.max"] = 100 * MB
    read()
    assert read.limits["job.service"][0] == 0.9


def test_throttling_is_a_share_of_the_time(tree, read):
    tree[JOB].update(usec=1, throttled=80)
    tree.limits[JOB]["cpu.max"] = "10000 100000"
    read()
    assert read.limits == {"job.service": (pytest.approx(math.nan, nan_ok=True), pytest.approx(0.8))}


def kill(tree, path, at_a_limit=True):
    tree[path].update(usec=1, kills=1, oom=int(at_a_limit))
    tree.write()
    tree.remove(path)


def test_a_victim_that_lives_on_is_named(tree, read):
    tree[DB].update(usec=1, kills=1)
    assert read("kills") == {"db.service": 0.1}
    assert read("kills") == {}


def test_a_victim_that_is_gone_is_told_from_a_unit_that_merely_ended(tree, read):
    tree[JOB].update(anon=MB)
    tree.limits[JOB]["memory.max"] = 50 * MB
    read()
    kill(tree, JOB)
    tree.remove(DB)
    assert read("kills") == {"job.service": 0.1}


def test_the_hosts_killer_took_the_large_one(tree, read):
    kill(tree, DB, at_a_limit=False)
    tree.remove(WEB)
    assert read("kills") == {"db.service": 0.1}


def test_a_victim_that_lived_between_two_readings_is_named(tree, read):
    kill(tree, JOB)
    assert read("kills") == {"job.service": 0.1}


def test_where_it_could_be_either_only_the_slice_is_named(tree, read):
    tree["system.slice/timer.service"].update(usec=1)
    kill(tree, JOB)
    tree.remove("system.slice/timer.service")
    assert read("kills") == {"system.slice": 0.1}


def test_a_kill_that_shows_in_a_unit_before_its_slice_counts_once(tree, read):
    tree[DB].update(usec=1, kills=1)
    tree["system.slice"]["kills"] = -1
    assert read("kills") == {"db.service": 0.1}
    tree["system.slice"]["kills"] = 0
    tree.remove(WEB)
    assert read("kills") == {}


def test_without_inotify_units_are_still_found(rig, tree, monkeypatch):
    def refuse(**_):
        raise OSError(24, "Too many open files")

    monkeypatch.setattr(changes, "INotify", refuse)
    tree.write()
    rig.start()
    tree[JOB].update(anon=60 * MB)
    tree.limits[JOB]["memory.max"] = 100 * MB
    tree.write()
    assert rig.tick(15)[f"job.service:{MEMORY}"] == 0.6


def test_only_services_near_a_limit_have_features_and_the_fullest_win(rig, tree, monkeypatch):
    monkeypatch.setattr(columns, "MAX_DEVICES", 3)
    for percent in (10, 30, 50, 70, 90):
        tree[f"system.slice/{percent}.service"].update(anon=percent * MB)
        tree.limits[f"system.slice/{percent}.service"]["memory.max"] = 100 * MB
    tree.write()

    def apart(row):
        return {name.partition(".")[0]: value for name, value in row.items() if ":service_" in name}

    assert apart(row := rig.start()) == {"50": 0.5, "70": 0.7, "90": 0.9}
    assert row[MEMORY] == 0.9
    tree.remove("system.slice/90.service")
    assert apart(rig.tick(15)) == {"50": 0.5, "70": 0.7, "90": 0}
    assert apart(rig.tick(900)) == {"30": 0.3, "50": 0.5, "70": 0.7}


def test_a_service_that_grows_gets_a_place_among_fuller_ones(rig, tree, monkeypatch):
    monkeypatch.setattr(columns, "MAX_DEVICES", 1)
    tree[WEB].update(anon=20 * MB)
    tree.limits[DB]["memory.max"], tree.limits[WEB]["memory.max"] = 1000 * MB, 100 * MB
    tree.write()
    assert f"db.service:{MEMORY}" in rig.start()
    tree[WEB].update(anon=20 * MB, usec=1)
    tree.write()
    assert rig.tick(15)[f"web.service:{MEMORY}"] == 0.5


def test_a_service_that_is_not_up_yet_keeps_its_feature_through_a_restart(rig, tree):
    tree.write()
    row = rig.start(known=(f"late.service:{MEMORY}", "eth9:network_errors_per_second", MEMORY))
    assert [name for name in row if ":" in name] == [f"late.service:{MEMORY}"]


def test_a_reading_that_hangs_holds_up_nothing_and_is_told(rig, tree, monkeypatch):
    monkeypatch.setattr(collector, "PATIENCE", 0.01)
    release = threading.Event()
    monkeypatch.setattr(Census, "take", lambda *_: release.wait(60))
    try:
        rig.start()
        assert [rig.tick(10) for _ in range(7)][-1]["memory_used_ratio"] == 0.5
        assert not rig.sampler.collector_success["services"]
        assert rig.sampler.services.take_usages(up_to_now=True) == []
    finally:
        release.set()
