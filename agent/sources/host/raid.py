"""Software RAID."""

import os
import re
from math import nan

from agent.sources.host.collector import Context, Reading
from agent.sources.host.procfs import ProcFile

# An array's name, and on its next line the disks that it should have and those that work: [2/1] [U_].
ARRAY = re.compile(rb"^(md\S*) : .*\n.*\[(\d+)/(\d+)\]", re.MULTILINE)


class Raid:
    FEATURES = ("raid_missing_disks",)
    APART_ABOVE = (0,)

    def __init__(self, context: Context) -> None:
        self._file = ProcFile(context.settings.procfs / "mdstat")

    def collect(self) -> Reading:
        rows = ARRAY.findall(self._file.read_if_offered())
        arrays = {os.fsdecode(name): (int(wanted) - int(working),) for name, wanted, working in rows}
        return Reading(max(arrays.values(), default=(nan,)), arrays)
