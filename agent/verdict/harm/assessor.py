"""Feed the timeline, and ask each feature's gauge at each tick."""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np

from agent.features.built_in import service_of
from agent.features.featureset import FeatureSet
from agent.frame import Array, Rows
from agent.incidents.harm import Harm
from agent.saved import nested, per_feature, shared
from agent.schema import HOUR, MINUTE
from agent.verdict.context import VerdictContext
from agent.verdict.harm.damage import Damage
from agent.verdict.harm.errors import Errors
from agent.verdict.harm.exhaustion import Exhaustion
from agent.verdict.harm.gauge import Finding, Gauge
from agent.verdict.harm.saturation import Saturation
from agent.verdict.harm.silence import Silence
from agent.verdict.harm.timeline import Timeline

# To add a kind, name it here. Within a tier, the earlier is blamed first.
GAUGES: tuple[type[Gauge], ...] = (Exhaustion, Saturation, Errors, Damage, Silence)
UNSEEN_FOR = 30 * MINUTE  # A harm ends when its feature has had no value for this long.

Harms = tuple[Harm, ...]  # The gravest first.


def _watched(features: FeatureSet) -> list[tuple[type[Gauge], int]]:
    """The worst of several devices would only repeat their harm, and without a name.

    A service at its own limit comes first, since the kernel counts its waiting as the host's too.
    """
    in_order = sorted(enumerate(features.settings.items()), key=lambda each: not service_of(each[1][0]))
    return [
        (gauge, place)
        for gauge in GAUGES
        for place, (name, feature) in in_order
        if feature.harm_kind == gauge.kind and name not in features.told_apart
    ]


class Assessor:
    timeline: Timeline = nested("timeline")
    findings: Array = per_feature("findings")  # A `Finding` in each column, or NaN.
    excused: Array = per_feature("excused")  # The level at which its finding was called expected, or NaN.
    last_time: float = shared("last_time")

    def __init__(self, context: VerdictContext) -> None:
        self.features, self.step, self.timeline = context.features, context.step, Timeline(context)
        self.findings, self.last_time = np.full((len(Finding._fields), context.width), np.nan), np.nan
        self.excused = np.full(context.width, np.nan)
        self._watched = _watched(self.features) if context.settings.surprise_weight else []
        self._make_gauges()
        # What no gauge reads is kept as NaN, which takes no room on disk.
        self._unread = np.full(context.width, np.nan)
        self._unread[[place for gauge in self._gauges for place in (gauge.place, *gauge.work)]] = 0
        self._harms: Harms | None = None

    @property
    def is_watching(self) -> bool:
        return bool(self._watched)

    def standing(self, is_paused: bool) -> Harms:
        if self._harms is None:  # The findings were just adopted. Those of a muted feature would go stale.
            is_watched = np.isin(np.arange(len(self._unread)), [place for _, place in self._watched])
            self.findings[:, ~is_watched] = np.nan
            self._harms = self._describe()
        if not is_paused:
            return self._harms
        kinds = {gauge.kind for gauge in GAUGES if gauge.holds_in_maintenance}
        return tuple(harm for harm in self._harms if harm.critical and harm.kind in kinds)

    def assess(self, rows: Rows, is_paused: bool) -> list[Harms]:
        """For each row."""
        harms = [self.standing(is_paused)] * len(rows)
        if not self._watched:
            return harms
        times, hours = rows.times, rows.local_times // HOUR
        gaps = times - np.concatenate([[self.last_time], times[:-1]]) - self.step
        self.last_time = times.item(-1)
        is_gap = gaps >= self.timeline.tick_seconds / 2
        cuts = ((hours[1:] != hours[:-1]) | is_gap[1:]).nonzero()[0] + 1
        for start, stop in pairwise([0, *cuts.tolist(), len(rows)]):
            if (hour := int(hours[start])) != self.timeline.hour:
                self.timeline.begin_hour(hour, self._caps())
                self._make_gauges()
            if is_gap[start]:
                self._skip(gaps.item(start))
            self.timeline.hour_is_spoiled |= is_paused
            harms[start:stop] = self._assess_stretch(rows.raw[start:stop], is_paused)
        return harms

    def excuse(self, features: Iterable[str], undo: bool = False) -> None:
        """It holds for their present findings, and only as far as the kind of harm allows."""
        chosen = set(features)
        for gauge in self._gauges:
            if gauge.name in chosen and (found := self._finding(gauge)):
                self.excused[gauge.place] = np.nan if undo else found.seen
        self._harms = None

    def _caps(self) -> Array:
        """So that a harm cannot teach itself away."""
        caps = np.full(len(self._unread), np.inf)
        for gauge in self._gauges if self._harms else ():
            if found := self._finding(gauge):
                caps[gauge.place] = gauge.most_to_learn(found)
        return caps

    def _skip(self, seconds: float) -> None:
        self.timeline.skip(seconds)
        if seconds > max(UNSEEN_FOR, 2 * self.step):
            self.findings[:], self._harms = np.nan, ()

    def _assess_stretch(self, raw: Array, is_paused: bool) -> list[Harms]:
        """The rows lie within one hour, and have no gap."""
        harms, length = [self.standing(is_paused)] * len(raw), self.timeline.length
        ends, ticks = self.timeline.add(raw + self._unread)
        if not (ends and (gauges := self._suspects(ticks[-len(ends) - self._longest_window :]))):
            return harms
        for number, (row, next_row) in enumerate(pairwise([*ends, len(raw)]), 1):
            for gauge in gauges:
                self._ask(gauge, ticks[number : number + length])
            self._harms = self._describe()
            harms[row:next_row] = [self.standing(is_paused)] * (next_row - row)
        return harms

    def _suspects(self, ticks: Array) -> list[Gauge]:
        lows, highs = np.fmin.reduce(ticks).tolist(), np.fmax.reduce(ticks).tolist()
        tiers = self.findings[0].tolist()
        return [gauge for gauge in self._gauges if tiers[gauge.place] > 0 or gauge.is_suspect(lows, highs)]

    def _ask(self, gauge: Gauge, ticks: Array) -> None:
        before = self._finding(gauge)
        is_unseen = before and np.isnan(ticks[-self.timeline.ticks_in(UNSEEN_FOR) :, gauge.place]).all()
        self.findings[:, gauge.place] = (not is_unseen and gauge.assess(ticks, before)) or np.nan
        if not before:
            self.excused[gauge.place] = np.nan

    def _finding(self, gauge: Gauge) -> Finding | None:
        return Finding(*self.findings[:, gauge.place].tolist()) if self.findings[0, gauge.place] > 0 else None

    def _make_gauges(self) -> None:
        self._gauges = [gauge(place, self.features, self.timeline) for gauge, place in self._watched]
        self._longest_window = max((gauge.window for gauge in self._gauges), default=0)

    def _describe(self) -> Harms:
        harms = [
            gauge.describe(found)
            for gauge in self._gauges
            if (found := self._finding(gauge)) and not gauge.is_excused(found, self.excused.item(gauge.place))
        ]
        return tuple(sorted(harms, key=lambda harm: not harm.critical))
