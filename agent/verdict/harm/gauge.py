"""What a kind of harm is: a gauge for one feature, which gives findings."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from math import inf, isnan, nan
from typing import ClassVar, NamedTuple

import numpy as np

from agent.features.featureset import FeatureSet
from agent.features.settings import HarmKind, split_name
from agent.frame import Array
from agent.incidents.harm import Harm
from agent.incidents.incident import Tier
from agent.verdict.harm.timeline import Timeline

DEVICE = "{device}"  # Its place in a subject.


class Finding(NamedTuple):
    tier: float  # A `Tier`. All are floats, to be saved as one column.
    seen: float  # The worst so far.
    limit: float
    usual: float = nan  # The gauge's own yardstick, held from when the harm began.
    seconds_left: float = nan
    ticks_to_stand: float = nan  # Unless it is renewed.


class Gauge(ABC):
    """Made anew each hour, so it may cache what it derives from the timeline's hours."""

    kind: ClassVar[HarmKind]
    holds_in_maintenance: ClassVar[bool] = False  # If it is critical.

    def __init__(self, place: int, features: FeatureSet, timeline: Timeline) -> None:
        self.name, self.place, self.timeline = features.names[place], place, timeline
        self.settings = settings = features.settings[self.name]
        self.work = [features.names.index(name) for name in settings.work or () if name in features.settings]
        self.window = timeline.ticks_in(settings.lasting or 0)
        self.warning_above = inf if settings.warning_above is None else settings.warning_above
        self.critical_above = inf if settings.critical_above is None else settings.critical_above

    @abstractmethod
    def is_suspect(self, lows: Sequence[float], highs: Sequence[float]) -> bool:
        """A quick look at every feature's extremes over some ticks. If False, no harm begins within them."""

    @abstractmethod
    def assess(self, ticks: Array, before: Finding | None) -> Finding | None:
        """The harm as of the last of the timeline's `ticks`, given that of the tick before."""

    def is_in_grace(self, ticks: Array) -> bool:
        if not (grace := self.settings.grace):
            return False
        return int(np.count_nonzero(~np.isnan(ticks[:, self.place]))) < self.timeline.ticks_in(grace)

    def is_excused(self, found: Finding, level: float) -> bool:
        """`level` is what had been seen when the operator called it expected, or NaN."""
        return False

    def most_to_learn(self, found: Finding) -> float:
        """Of an hour that ends in this harm. NaN for nothing."""
        return inf

    def describe(self, found: Finding) -> Harm:
        device, own_name = split_name(self.name)
        subject = self.settings.subject or own_name
        if device:
            subject = subject.replace(DEVICE, device) if DEVICE in subject else f"{subject} on {device}"
        left = None if isnan(found.seconds_left) else found.seconds_left
        return Harm(self.kind, self.name, subject, found.tier == Tier.CRITICAL, found.seen, found.limit, left)


def tier_of(is_warning: bool, is_critical: bool) -> Tier:
    return Tier.CRITICAL if is_critical else Tier.WARNING if is_warning else Tier.NONE


def bridged(ticks: Array) -> Array:
    """All but the first, with single missing ones filled by the one before. A real gap stays NaN."""
    return np.where(np.isnan(ticks[1:]), ticks[:-1], ticks[1:])


def middle(values: Sequence[float] | Array) -> float:
    """The lower median."""
    return float(sorted(values)[(len(values) - 1) // 2])
