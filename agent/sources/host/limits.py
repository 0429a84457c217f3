"""Tables of the kernel that refuse new entries once they are full."""

from math import nan

from agent.sources.host.collector import Context, Reading
from agent.sources.host.procfs import ProcFile


class Conntrack:
    """Its files exist only once the module is loaded."""

    FEATURES = ("conntrack_used_ratio",)

    def __init__(self, context: Context) -> None:
        folder = context.settings.procfs / "sys/net/netfilter"
        self._count, self._most = (ProcFile(folder / f"nf_conntrack_{name}") for name in ("count", "max"))

    def collect(self) -> Reading:
        return Reading(
            (self._count.number() / (self._most.number() or nan),)
        )  # A maximum of 0 sets no limit.


class Tasks:
    FEATURES = ("tasks_used_ratio",)

    def __init__(self, context: Context) -> None:
        procfs = context.settings.procfs
        self._loadavg = ProcFile(procfs / "loadavg")
        self._limits = [ProcFile(procfs / "sys/kernel" / name) for name in ("threads-max", "pid_max")]

    def collect(self) -> Reading:
        """Each thread takes a pid too, so the lower of the two limits counts."""
        limits = [limit for file in self._limits if (limit := file.number()) > 0]
        return Reading((task_count(self._loadavg) / min(limits, default=nan),))


def task_count(loadavg: ProcFile) -> int:
    return int(loadavg.read().split()[3].partition(b"/")[2])
