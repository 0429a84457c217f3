"""A healthy web host under the features' own names, to which tests add trouble."""

import numpy as np

from agent.frame import joined
from agent.incidents.incident import Tier
from agent.pipeline import Pipeline
from agent.schema import DAY, HOUR
from tests.verdict.hosts import Host, settings

MEMORY, DISK = "memory_used_ratio", "/srv:filesystem_used_ratio"
LOAD, IO_STALL, MEMORY_STALL = "load_per_core_ratio", "pressure_io_ratio", "pressure_memory_ratio"
SENT, PACKETS = "network_transmit_bytes_per_second", "network_transmit_packets_per_second"
READ, KILLS, RETRANSMITS = "disk_read_bytes_per_second", "oom_kills_per_second", "tcp_retransmits_per_second"

RAID = "md0:raid_missing_disks"


class Server(Host):
    """Its demand is five times as high by day as by night. `only` leaves out the other features."""

    def __init__(self, seconds, step=60, seed=0, only=None):
        super().__init__(seconds, step, seed)
        self.daytime = np.interp(self.age % DAY / HOUR, [6, 9, 18, 23], [0, 1, 1, 0])
        demand = 0.2 + 0.8 * self.daytime
        columns = {
            MEMORY: 0.45 + 0.002 * self.noise(),
            DISK: 0.5 + 0 * demand,
            LOAD: 0.4 * demand * self.wobble(),
            IO_STALL: 0.02 * self.wobble(),
            MEMORY_STALL: 0 * demand,
            SENT: 5e5 * demand * self.wobble(),
            PACKETS: 600 * demand * self.wobble(),
            READ: 2e6 * demand * self.wobble(),
            KILLS: 0 * demand,
            RETRANSMITS: 0.3 * demand * self.wobble(),
            RAID: 0 * demand,
        }
        self.columns = {name: columns[name] for name in only or columns}

    def noise(self):
        return self.rng.standard_normal(len(self.age))

    def wobble(self):
        return np.exp(0.1 * self.noise())

    def ramp(self, start, length):
        return np.clip((self.age - start) / length, 0, 1)

    def run(self, **options):
        self.pipeline, frame = Pipeline(settings(**options), self.step), self.frame()
        judgements = [self.pipeline.process(frame[at : at + 5000]) for at in range(0, len(frame), 5000)]
        self.verdict = joined([judgement.verdict for judgement in judgements])
        self.events = joined([judgement.events for judgement in judgements])
        return self.verdict

    def first(self, tier=Tier.CRITICAL):
        """When the last run first reached the tier."""
        reached = self.verdict.tier >= tier
        return self.age[reached.argmax()] if reached.any() else np.inf

    def harms_at(self, time):
        return self.verdict.harms[int(np.searchsorted(self.age, time))]

    def drop(self, start, length):
        kept = ~self.during(start, length)
        self.age, self.columns = self.age[kept], {name: values[kept] for name, values in self.columns.items()}
