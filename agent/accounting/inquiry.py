"""One topic's causes, as the ledger has them now."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from agent.accounting.concerns import NEAR_TOP, Concern
from agent.accounting.falls import dead_services
from agent.accounting.ledger import FEATURE, Curve, Ledger
from agent.accounting.rises import LATELY, Rise, largest_user, rise_in_space, rise_in_use, seconds_at_it
from agent.accounting.stretch import Stretch, find_stretch
from agent.accounting.suspects import MOST_NAMED
from agent.accounting.usage import HOST, LEVELS, Usage, Volume
from agent.features.built_in import service_of
from agent.features.settings import Resource, split_name
from agent.incidents.cause import TOPICS, Cause, Change
from agent.schema import MINUTE

LEAD_TIME = 30 * MINUTE  # Longer than any feature takes to open an incident. An older rise is another story.
EBBING = 0.8  # Of a peak.
KILLS_COUNT_FOR = 10 * MINUTE


class Inquiry:
    """The first concern says what to look at. `known_since` is where its harm was found to begin."""

    def __init__(
        self,
        start: float,
        ledger: Ledger,
        host: Usage,
        concerns: Sequence[Concern],
        known_since: float | None,
    ) -> None:
        self._ledger, self._host, self._known_since = ledger, host, known_since
        self._concerns, self._first, self._resources = concerns, concerns[0], concerns[0].resources
        self._now = ledger.ends.item(-1)
        self._start = min(start, self._now)  # The clock may have been set back.

    def run(self) -> tuple[list[Cause], bool]:
        """The causes, of which there is at least one, and whether the change still goes on."""
        if service := service_of(self._first.feature):
            return self._at_its_limit(service)
        if self._resources[:1] == ("kills",):
            victims = self._victims()
            return victims or [self._cause("unexplained")], bool(victims) or self._first.is_lasting_harm
        if not (stretches := list(filter(None, map(self._stretch, self._concerns)))):
            return [self._cause("unexplained")], False
        stretch, goes_on = stretches[0], stretches[0].until == self._now
        if not self._resources:
            return self._fallen(stretch), goes_on
        goes_on = goes_on and not self._is_ebbing()
        if self._was_the_last_straw(stretch):
            stretch = stretch._replace(since=min(each.since for each in stretches))
        if self._known_since and self._resources[0] in (*LEVELS, "space"):  # What was taken is still held.
            stretch = stretch._replace(since=min(stretch.since, self._known_since))
        return [replace(cause, harm_since=stretch.since) for cause in self._risen(stretch)], goes_on

    def _stretch(self, concern: Concern) -> Stretch | None:
        curve, away_at = self._ledger.curve((FEATURE, concern.feature)), concern.away_at
        if not concern.resources:
            curve, away_at = curve._replace(values=-curve.values), -away_at
        stretch = find_stretch(curve, away_at, concern.pace)
        if not stretch or stretch.until < self._start - LEAD_TIME:
            return None
        if concern.resources and concern.resources[0] in LEVELS and not concern.settings.ceiling:
            return self._stretch_of_level(concern.resources[0], stretch)
        return stretch

    def _stretch_of_level(self, resource: str, of_symptom: Stretch) -> Stretch | None:
        """Stalls and swapping begin only once the memory has been taken."""
        curve = self._ledger.curve((resource, HOST))
        top = curve.values[curve.ends >= of_symptom.since].max()
        margin = NEAR_TOP * (self._host.memory_bytes if resource == "memory" else top)
        stretch = find_stretch(Curve(*(part[curve.ends <= of_symptom.until] for part in curve)), top - margin)
        was_taken_lately = np.interp(of_symptom.since - LEAD_TIME, curve.ends, curve.values) <= top - margin
        return stretch if was_taken_lately or not of_symptom.has_past else None

    def _is_ebbing(self) -> bool:
        """The load average lags. Meanwhile those who were held up catch up, and would look like culprits."""
        if not (harm := self._first.harm) or harm.kind != "saturation":
            return False
        curve = self._ledger.curve((FEATURE, harm.feature))
        return bool(curve.values[-1] < EBBING * curve.values[curve.ends >= curve.ends[-1] - LATELY].max())

    def _was_the_last_straw(self, stretch: Stretch) -> bool:
        """A small step to the top. Whoever surprised before it has brought the load."""
        if not (harm := self._first.harm) or harm.kind != "exhaustion" or harm.seconds_left is not None:
            return False
        curve = self._ledger.curve((FEATURE, harm.feature))
        rise = harm.seen - np.interp(stretch.since, curve.ends, curve.values)
        return bool(rise < 2 * NEAR_TOP * harm.limit)

    def _risen(self, stretch: Stretch) -> list[Cause]:
        ledger, resource, seconds = self._ledger, self._resources[0], stretch.reached - stretch.since
        if TOPICS[resource] in ("disk I/O", "disk space") and not self._host.sees_io:
            return [self._cause("unseen")]
        if resource == "space":
            volume = self._volume()
            rise = rise_in_space(ledger, self._first.feature, volume, stretch) if volume else Rise(0, [])
            return self._named("rose", resource, rise, seconds)
        rises = [(each, rise_in_use(ledger, self._host, each, stretch)) for each in self._resources]
        resource, rise = next((pair for pair in rises if pair[1].suspects), rises[0])
        if not (rise.suspects or stretch.has_past) and self._first.harm and resource in ("cpu", "memory"):
            return self._named("largest", resource, largest_user(ledger, resource, stretch.until), 0)
        if resource not in LEVELS and rise.suspects:
            seconds = seconds_at_it(ledger, resource, rise.suspects[0], stretch)
        return self._named("rose", resource, rise, seconds)

    def _fallen(self, stretch: Stretch) -> list[Cause]:
        demand = self._first.settings.work or ()
        dead = dead_services(self._ledger, stretch, demand) if stretch.has_past else []
        return [self._cause(change, service=name) for name, change in dead] or [self._cause("unexplained")]

    def _victims(self) -> list[Cause]:
        names, rates = self._ledger.services("kills")
        rows = self._ledger.ends > max(self._now - KILLS_COUNT_FOR, self._start - MINUTE)
        kills = (self._ledger.spans[rows, 1] @ rates[rows]).round().tolist()
        ranked = sorted(zip(kills, names, strict=True), reverse=True)[:MOST_NAMED]
        return [self._cause("killed", service=name, amount=count) for count, name in ranked if count]

    def _at_its_limit(self, service: str) -> tuple[list[Cause], bool]:
        curve = self._ledger.curve(("memory", service))
        # A slice's own column has only what its units do not explain.
        if self._resources == ("memory",) and len(curve.ends) and not service.endswith(".slice"):
            top = curve.values.item(-1)
            stretch = find_stretch(curve, (1 - NEAR_TOP) * top, pace=0)
            if stretch and stretch.has_past:
                growth = top - curve.values[curve.ends == stretch.since].item(0)
                figures = {"amount": growth, "level": top, "seconds": stretch.reached - stretch.since}
                return [self._cause("rose", service=service, **figures)], self._is_still_away()
        return [self._cause("limited", service=service)], False

    def _is_still_away(self) -> bool:
        return bool(
            self._ledger.column((FEATURE, split_name(self._first.feature)[1]))[-1] > self._first.away_at
        )

    def _volume(self) -> Volume | None:
        """Without a mount in the feature's name, the fullest."""
        known = {point: volume for point, volume in self._host.volumes.items() if volume.used_ratio > 0}
        point = split_name(self._first.feature)[0]
        return known.get(point) if point else max(known.values(), key=lambda v: v.used_ratio, default=None)

    def _named(self, change: Change, resource: Resource, rise: Rise, seconds: float) -> list[Cause]:
        whole = max(rise.whole, sum(suspect.change for suspect in rise.suspects), 0)
        common = replace(self._cause(change), resource=resource, seconds=seconds, host_rise=whole)
        named = [
            replace(common, service=service, amount=amount, share=amount / whole, level=level)
            for service, amount, level in rise.suspects
        ]
        return named or [self._cause("unexplained", host_rise=whole)]

    def _cause(self, change: Change, **fields: Any) -> Cause:
        resource = self._resources[0] if self._resources else None
        return Cause(self._first.feature, self._first.topic, resource, change, **fields)
