"""Pressure stalls: the share of time in which some task waited for a resource."""

from agent.sources.host.collector import Context, Reading
from agent.sources.host.procfs import FileCounters

RESOURCES = ("cpu", "memory", "io")


class Pressure:
    FEATURES = tuple(f"pressure_{resource}_ratio" for resource in RESOURCES)

    def __init__(self, context: Context) -> None:
        patterns = {f"pressure/{resource}": [rb"some .* total=(\d+)"] for resource in RESOURCES}
        self._microseconds = FileCounters(patterns, context)

    def collect(self) -> Reading:
        return Reading([min(stalled / 1e6, 1.0) for stalled in self._microseconds.per_second()])
