"""What a collector is, and the wrapper that schedules one and keeps its failures to itself."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from math import inf, nan
from typing import Any, NamedTuple, Protocol

from agent.accounting.usage import Volume
from agent.sources.host.columns import DeviceColumns, Shortlist
from agent.sources.host.settings import SamplingSettings

STALE_AFTER = 30.0  # Seconds for which a held value may be overdue.

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Context:
    settings: SamplingSettings
    clock: Callable[[], float]
    period: float  # Seconds from one of this collector's readings to the next.
    volumes: dict[str, Volume] = field(default_factory=dict)  # By mount point.


class Reading(NamedTuple):
    """Values in the order of the collector's features: the host's, and those of devices kept apart."""

    values: Sequence[float]
    devices: Mapping[str, Sequence[float]] = {}
    fault: str | None = None  # Why a part is missing that should be there.
    is_pending: bool = False  # The values are on their way: keep the last ones, and ask on the next tick.


class Collector(Protocol):
    """Its class names its `FEATURES`. With a floor for each in `APART_ABOVE`, its devices are shortlisted.

    One that is due on every tick may have `fetch()`, which takes a reading for a later `collect`.
    """

    def collect(self) -> Reading:
        """Must not block. What the kernel does not offer is NaN, and no error."""


class Isolated:
    """Runs a collector on every nth tick, and holds its last values in between."""

    def __init__(
        self,
        name: str,
        collector: Collector,
        columns: DeviceColumns | Shortlist,
        context: Context,
        ticks: int,
    ) -> None:
        self.name, self.collector, self.ticks = name, collector, ticks
        self.fetch: Any = getattr(collector, "fetch", None)
        self._context, self._read_at = context, -inf
        self._missing = (nan,) * len(columns.features)
        self.values: Sequence[float] = self._missing
        self.columns = columns
        self.fault: str | None = None
        self.due = 0

    def run(self, tick: int, now: float) -> None:
        try:
            reading = self.collector.collect()
        except Exception as error:
            reading = Reading(self._missing, fault=f"{type(error).__name__}: {error}")
        values, devices, fault, is_pending = reading
        if is_pending:
            if devices and not self.columns.names:
                self.columns.update(devices, now)
            return
        # Slow collectors share their ticks, as the first read after a sleep costs the most.
        # One that was read out of turn skips a shared tick that would come too soon for a rate.
        self.due = ((tick + self.ticks // 3) // self.ticks + 1) * self.ticks
        self.values, self._read_at = values, self._context.clock()
        if devices or self.columns.names:
            self.columns.update(devices, now)
        if values is self._missing:
            self._blank()
        if fault and not self.fault:
            log.warning("the %s collector fails: %r", self.name, fault)
        elif self.fault and not fault:
            log.info("the %s collector works again", self.name)
        self.fault = fault

    def catch_up(self, now: float) -> None:
        """After a late tick the clock says what is due, as a starved agent's ticks are few."""
        overdue = now - self._read_at - self._context.period
        if overdue >= 0:
            self.due = 0
        if overdue > STALE_AFTER:
            self._blank()

    def _blank(self) -> None:
        self.values, self.columns.values = self._missing, [nan] * len(self.columns.names)
