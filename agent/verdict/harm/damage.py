"""A part is broken. No work is lost yet, but someone must mend it."""

from collections.abc import Sequence
from math import isnan

from agent.frame import Array
from agent.verdict.harm.gauge import Finding, Gauge, tier_of


class Damage(Gauge):
    """Catches a count of faults that is above its limit, at once. It is a state, so it need not last."""

    kind = "damage"

    def is_suspect(self, lows: Sequence[float], highs: Sequence[float]) -> bool:
        return highs[self.place] > min(self.warning_above, self.critical_above)

    def assess(self, ticks: Array, before: Finding | None) -> Finding | None:
        if isnan(count := ticks.item(-1, self.place)):
            return before
        is_critical = count > self.critical_above
        if not (tier := tier_of(count > self.warning_above, is_critical)):
            return None
        worst = max(count, before.seen) if before else count
        return Finding(tier, worst, self.critical_above if is_critical else self.warning_above)
