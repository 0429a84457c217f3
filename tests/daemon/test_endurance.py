"""What happens to a host in months: jumps in time, reboots, and devices without end."""

import gc
import sys

import numpy as np
import pytest

from agent.config.settings import Config
from agent.schema import DAY, HOUR
from agent.sources.host.settings import DeviceSettings, SamplingSettings
from tests.daemon.simulation import CPU, TRAFFIC, Simulation
from tests.host.cgroups import FakeCgroups


def test_clock_steps_a_freeze_and_reboots_open_no_incident_and_poison_nothing(tmp_path, monkeypatch):
    world = Simulation(tmp_path, monkeypatch, lambda **places: Config(sampling=SamplingSettings(**places)))

    def set_clock(by):
        world.booted_at += by

    world.run(600)
    for fault, seconds in [
        (set_clock, HOUR),
        (set_clock, -HOUR),
        (world.work, 600),
        (world.reboot, 60),
        (world.reboot, 600),
    ]:
        fault(seconds)
        world.run(660 if fault == world.reboot else 300)
        view = world.monitor.snapshot()
        assert not view.incidents, (fault.__name__, seconds, view.incidents[0].explain())
        assert view.latest.verdict.score[-1] < 1
        place = view.latest.frame.names.index("network_receive_bytes_per_second")
        uniform = [TRAFFIC["rx_bytes"], TRAFFIC["rx_bytes"] * 0.2 / 12**0.5]
        assert [view.mean[place], view.stddev[place]] == pytest.approx(uniform, rel=0.05)

    monkeypatch.setitem(CPU, "user", 175)
    monkeypatch.setitem(CPU, "idle", 6)
    world.run(120)
    assert "cpu_busy_ratio" in world.monitor.snapshot().open_incident.explain()


@pytest.mark.parametrize("separate", [False, True])
def test_90_days_with_10000_interfaces_leave_memory_state_and_series_flat(tmp_path, monkeypatch, separate):
    def configure(**places):
        network = DeviceSettings(include=("*",), separate=separate)
        return Config(sampling=SamplingSettings(interval=3 * HOUR, network=network, **places))

    monkeypatch.setattr("agent.sources.host.columns.MAX_DEVICES", 8)  # Reached at once either way.
    monkeypatch.setattr("agent.daemon.records.recent.KEPT_POINTS", 60)
    world, sizes = Simulation(tmp_path, monkeypatch, configure), []
    for day in range(90):
        for name in (names := [f"veth{day}x{number}" for number in range(112)]):
            world.host.add_interface(name, hardware=False)
        world.run(DAY / 2, block_rows=1)
        series = world.scrape().count("\nhostsigma_")
        for name in names:
            del world.host.interfaces[name]
        world.run(DAY / 2, block_rows=1)
        if day % 30 == 29:
            state = world.monitor.state()
            gc.collect()
            sizes.append([series, sum(a.nbytes for a in state.arrays.values()), sys.getallocatedblocks()])
    assert any(name.startswith("veth89") for name in state.features) == separate
    series, state_bytes, objects = np.ptp(sizes, axis=0)
    assert series <= 15  # An open incident has that many of its own.
    assert state_bytes < 0.01 * sizes[0][1]
    assert objects < 3000  # Under half an object for each interface since the first month.

    world.reboot(60)
    assert world.folder.load_succeeded


def test_endless_containers_leave_memory_state_and_series_flat(tmp_path, monkeypatch):
    monkeypatch.setattr("agent.sources.host.columns.MAX_DEVICES", 8)
    monkeypatch.setattr("agent.accounting.ledger.MOST_SERVICES", 8)
    monkeypatch.setattr("agent.accounting.ledger.SPARE_COLUMNS", 8)
    monkeypatch.setattr("agent.daemon.records.recent.KEPT_POINTS", 60)
    tree, sizes = FakeCgroups(tmp_path / "host/sys"), []
    world = Simulation(tmp_path, monkeypatch, lambda **at: Config(sampling=SamplingSettings(HOUR, **at)))
    for hour in range(600):
        paths = [f"system.slice/docker-{hour:08}{number:056}.scope" for number in range(1, 4)]
        for path in paths:
            tree[path].update(anon=5 * 10**7, usec=10**9, written=10**9)
            tree.limits[path] |= {"memory.max": 10**8, "memory.swap.max": 0}
        tree.write()
        world.run(HOUR, block_rows=1)
        for path in paths:
            tree.remove(path)
        if hour % 200 == 199:
            series, state = world.scrape().count("\nhostsigma_"), world.monitor.state()
            gc.collect()
            sizes.append([series, len(state.features), len(state.ledger.keys), sys.getallocatedblocks()])
    assert any("docker" in name for name in state.features)
    assert (np.ptp(sizes, axis=0) <= [15, 0, 16, 6000]).all(), sizes
