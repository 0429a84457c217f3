import os

import pytest

USED, KIB = "memory_used_ratio", 1024


@pytest.mark.parametrize(("size", "used"), [(530, 0.25), (30, 0.75), (10, 0.75), (800, 0)])
def test_the_arc_above_its_minimum_is_free(rig, size, used):
    """Checked against arc_evictable_memory, in OpenZFS's arc_os.c."""
    rig.host.memory["MemAvailable"] = 250
    rig.host.add_arc(c_min=30 * KIB, size=size * KIB)
    assert rig.start()[USED] == used


def test_a_cache_that_grows_once_zfs_is_loaded_is_no_leak(rig):
    assert rig.start()[USED] == 0.25
    for size in (200, 600):
        rig.host.memory["MemAvailable"] = 750 - size
        rig.host.add_arc(c_min=0, size=size * KIB)
        assert rig.run(5)[USED] == 0.25


@pytest.mark.parametrize(
    "pool",
    [
        {"HugePages_Total": 5, "HugePages_Free": 5, "Hugepagesize": 20, "Hugetlb": 900},
        {"HugePages_Total": 45, "HugePages_Free": 1, "Hugepagesize": 20},
    ],
    ids=["of several sizes", "Linux 4.15"],
)
@pytest.mark.parametrize(("available", "used"), [(40, 0.6), (1, 0.99)])
def test_huge_pages_are_neither_used_nor_free(rig, pool, available, used):
    """Checked against Linux's admin-guide/mm/hugetlbpage.rst."""
    rig.host.memory.update(pool, MemAvailable=available)
    assert rig.start()[USED] == pytest.approx(used)


def test_a_containers_own_figures_are_not_mixed_with_the_hosts(rig, monkeypatch):
    monkeypatch.setattr(os.path, "ismount", lambda path: path == rig.host.procfs / "meminfo")
    rig.host.memory.update(MemAvailable=250, Hugetlb=5000)
    rig.host.add_arc(c_min=0, size=600 * KIB)
    assert rig.start()[USED] == 0.75
