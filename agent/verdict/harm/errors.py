"""Work is lost."""

from collections.abc import Sequence
from dataclasses import replace
from math import nan

import numpy as np

from agent.frame import Array
from agent.incidents.harm import Harm, roughly
from agent.incidents.incident import Tier
from agent.stats.windows import mean
from agent.text import figure
from agent.verdict.harm.gauge import Finding, Gauge, tier_of

CALM = 0.5  # A harm ends at this share of the limit that began it.


class Errors(Gauge):
    """Catches losses whose mean over `lasting` is too high: a second, or as a share of the `work`."""

    kind = "errors"

    def is_suspect(self, lows: Sequence[float], highs: Sequence[float]) -> bool:
        return highs[self.place] > min(self.warning_above, self.critical_above) * self._work(lows)

    def assess(self, ticks: Array, before: Finding | None) -> Finding | None:
        # What is unknown counts as nothing lost, so that one sample cannot speak for the whole window.
        window = ticks[-self.window :]
        lost, work = float(np.nansum(window[:, self.place])) / len(window), self._work(mean(window).tolist())

        def holds(limit: float, tier: Tier) -> bool:
            return lost > limit * work * (CALM if before and before.tier >= tier else 1)

        tier = tier_of(holds(self.warning_above, Tier.WARNING), holds(self.critical_above, Tier.CRITICAL))
        if not tier:
            return None
        if before and before.tier == tier and before.seen > lost:
            return before
        limit = self.critical_above if tier == Tier.CRITICAL else self.warning_above
        return Finding(tier, lost, limit * work, work)

    def describe(self, found: Finding) -> Harm:
        seconds = self.window * self.timeline.tick_seconds
        if not self.settings.lasting:  # A state, which has no extent.
            return super().describe(found)
        if self.settings.work:
            return replace(super().describe(found), extent=f"{min(found.seen / found.usual, 1):.1%} of it")
        return replace(
            super().describe(found), extent=f"{figure(found.seen * seconds)} in {roughly(seconds)}"
        )

    def _work(self, levels: Sequence[float]) -> float:
        """NaN if it is unknown, and then so is the share."""
        if not self.settings.work:
            return 1
        return max(
            sum(levels[place] for place in self.work) if self.work else nan, self.settings.idle_below or 1e-9
        )
