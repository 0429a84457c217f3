"""A simulated web tier, one row a minute. It is far from Gaussian, on purpose.

Hosts differ for good in their share of the traffic, their CPU's speed and their memory. The load has a daily
wave, the noise has heavy tails, most error rates are exactly 0, and each host runs a few short jobs a day.
"""

import numpy as np

from agent.fleet.peers import Table, compare, peer_features
from agent.fleet.settings import FleetConfig, FleetSettings
from agent.fleet.tracker import PeerTracker


def simulate(hosts, minutes, seed=0, load_spread=0.3, surge=1.0, extra_cpu=0.0):
    """Each feature's minutes × hosts. `surge` multiplies the traffic, and `extra_cpu` is work without any."""
    rng, shape = np.random.default_rng(seed), (minutes, hosts)

    def trait(spread):
        return rng.lognormal(0, spread, hosts)

    def noise(spread):
        return np.exp(spread * rng.standard_t(4, shape).clip(-8, 8))

    def bursts(a_day, longest):
        active = np.zeros(shape)
        for minute, host in np.argwhere(rng.random(shape) < a_day / 1440):
            active[minute : minute + rng.integers(1, longest + 1), host] = rng.uniform(0.3, 1)
        return active

    wave = 1 + 0.4 * np.sin(np.arange(minutes) / 1440 * 2 * np.pi)[:, None]
    load, job = wave * surge * trait(load_spread) * noise(0.05), bursts(4, 6)
    demand = 0.02 + 0.2 * load * trait(0.08) * noise(0.04) + 0.5 * job + extra_cpu
    busy, written = np.minimum(demand, 1), 2e6 * load * noise(0.2) + 8e7 * job
    return {
        "cpu_busy_ratio": busy,
        "cpu_system_ratio": 0.2 * busy * noise(0.05),
        "cpu_iowait_ratio": 0.003 * noise(0.4) + 0.2 * job,
        "load_per_core_ratio": 1.1 * demand * noise(0.15),
        "context_switches_per_second": 2e4 * load * trait(0.1) * noise(0.05),
        "memory_used_ratio": np.minimum(0.45 * trait(0.08) * noise(0.005) + 0.03 * load, 1),
        "major_faults_per_second": 800 * bursts(2, 3),
        "network_receive_bytes_per_second": 4e6 * load * noise(0.04),
        "network_transmit_bytes_per_second": 2e7 * load * trait(0.05) * noise(0.06),
        "network_errors_per_second": 5 * bursts(1, 2),
        "tcp_retransmits_per_second": 3 * load * trait(0.5) * noise(0.5),
        "disk_write_bytes_per_second": written,
        "disk_latency_seconds": 0.002 * trait(0.3) * noise(0.3) * (1 + 10 * job),
        "disk_busy_ratio": np.minimum(written / 2e8 * noise(0.1), 1),
        "filesystem_used_ratio": np.minimum(0.4 * trait(0.15), 1) + np.zeros(shape),
    }


def flags_raised(features, settings=None, **config):
    """Judge a simulation minute by minute. Returns each flag as it rose, and the hosts' final ranking."""
    settings, tracker, raised = settings or FleetSettings(), PeerTracker(), []
    judged, values = (
        peer_features(tuple(features), FleetConfig(**config)),
        np.stack(list(features.values()), -1),
    )
    hosts, window = [f"host{i}" for i in range(values.shape[1])], round(settings.window / 60)
    for minute in range(len(values)):
        table = Table(hosts, values[max(0, minute + 1 - window) : minute + 1].mean(0))
        tracker.update(minute * 60, {"web": compare(judged, table, settings)}, settings)
        raised += [peer for peer in tracker.peers.values() if peer.flagged_since == minute * 60]
    return raised, tracker
