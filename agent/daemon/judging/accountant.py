"""Keep the ledger, and find the open incident's causes in it."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from agent.accounting.causes import causes_of
from agent.accounting.ledger import FEATURE, Ledger
from agent.accounting.usage import Usage
from agent.features.built_in import without_services
from agent.features.settings import FeatureSettings
from agent.frame import Frame
from agent.incidents.cause import Cause
from agent.incidents.incident import Incident, Process
from agent.sources.host.services.collector import Services
from agent.stats.windows import mean

MOST_WAITING = 100  # Blocks of samples, should no reading come.
TICK_JITTER = 0.5  # Seconds by which a reading may seem to precede the sample of its own tick.
CLOCK_STEP = 5  # Seconds by which the clock and the readings may disagree before it was set.


class Accountant:
    def __init__(self, ledger: Ledger | None) -> None:
        self.ledger = ledger or Ledger()
        self._waiting: list[Frame] = []
        self._host: Usage | None = None

    def note(self, features: Frame, usages: list[tuple[float, Usage]]) -> None:
        """Each usage comes with its age at the last row, and gets a row with the features' means."""
        features = without_services(features)
        if self._waiting and self._waiting[-1].names != features.names:
            self._waiting = []
        self._waiting = [*self._waiting[1 - MOST_WAITING :], features]
        for age, usage in usages:
            end = features.times.item(-1) - age
            means = self._take_means(end + TICK_JITTER) or features.values[-1].tolist()
            self._follow_clock(end, usage.seconds)
            amounts = {(FEATURE, name): value for name, value in zip(features.names, means, strict=True)}
            self.ledger.add(end, usage.seconds, {**amounts, **usage.amounts})
            self._host = usage

    def blame(
        self, incident: Incident, features: Mapping[str, FeatureSettings], services: Services
    ) -> tuple[tuple[Cause, ...], tuple[Process, ...]]:
        if not (host := self._host):
            return incident.causes, incident.processes
        with np.errstate(all="ignore"):
            found = causes_of(incident, self.ledger, host, features)
        earlier = {(cause.topic, cause.service): cause for cause in incident.causes}
        causes = tuple(_with_program(c, earlier.get((c.topic, c.service)), services) for c in found)
        return causes, tuple(filter(None, (_process_of(cause, host) for cause in causes)))

    def _take_means(self, end: float) -> list[float] | None:
        """Of the rows that wait, up to that time."""
        blocks = self._waiting
        self._waiting = [block[block.times > end] for block in blocks if block.times.item(-1) > end]
        rows = [
            block.values if block.times.item(-1) <= end else block.values[block.times <= end]
            for block in blocks
        ]
        if not sum(map(len, rows)):
            return None
        with np.errstate(all="ignore"):
            return mean(np.concatenate(rows)).astype(np.float32).tolist()

    def _follow_clock(self, end: float, seconds: float) -> None:
        """After a restart a gap is the agent's absence, but an overlap is still the clock's."""
        gap = end - seconds - self.ledger.ends.item(-1) if len(self.ledger.ends) else 0
        if gap < -min(CLOCK_STEP, seconds / 2) or (gap > CLOCK_STEP and self._host):
            self.ledger.shift(gap)


def _with_program(cause: Cause, earlier: Cause | None, services: Services) -> Cause:
    """It is looked for while the service is at its deed, until it is found."""
    if earlier and earlier.change == cause.change and (earlier.pid or earlier.amount == cause.amount):
        return replace(cause, program=earlier.program, pid=earlier.pid, unit=earlier.unit)
    is_running = cause.service and cause.change not in ("killed", "stopped")
    if is_running and (program := services.main_program(cause)):
        return replace(cause, program=program.name, pid=program.pid, unit=program.unit)
    return cause


def _process_of(cause: Cause, host: Usage) -> Process | None:
    if not (cause.pid and cause.level and cause.resource in ("memory", "cpu", "core")):
        return None
    is_memory = cause.resource == "memory"
    share = min(cause.level / (host.memory_bytes if is_memory else host.cores), 1)
    return Process(cause.program, cause.pid, cause.unit, "memory" if is_memory else "cpu", share)
