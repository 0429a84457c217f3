"""How long the host has been up."""

from agent.sources.host.collector import Context, Reading
from agent.sources.host.procfs import ProcFile


class Uptime:
    FEATURES = ("uptime_seconds",)

    def __init__(self, context: Context) -> None:
        self._file = ProcFile(context.settings.procfs / "uptime")

    def collect(self) -> Reading:
        return Reading((self._file.number(),))
