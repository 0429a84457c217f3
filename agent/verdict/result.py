"""What the verdict gives for some rows."""

from dataclasses import dataclass

import numpy as np

from agent.frame import Array, Counts, Mask
from agent.incidents.harm import Harm
from agent.incidents.incident import Tier


@dataclass(frozen=True, slots=True)
class VerdictResult:
    score: Array  # n; of surprise. Above 1 opens an incident or keeps it open, and NaN means not ready.
    tier: Counts
    leading: list[tuple[str, ...]]  # For each row, the open incident's features: the highest tier's first.
    harms: list[tuple[Harm, ...]]  # For each row, those that last, the gravest first.
    feature_scores: Array  # n × d; how strange each feature is, where 1 is the edge of its band.
    expected: Array  # n × d, in each feature's own unit, like the band's edges.
    lower: Array
    upper: Array

    @classmethod
    def unjudged(cls, values: Array) -> VerdictResult:
        rows, unknown = len(values), np.full_like(values, np.nan)
        return cls(unknown[:, 0], np.zeros(rows, int), [()] * rows, [()] * rows, *[unknown] * 4)

    @property
    def anomaly(self) -> Mask:
        return self.tier >= Tier.ANOMALY

    @property
    def warning(self) -> Mask:
        return self.tier >= Tier.WARNING

    @property
    def critical(self) -> Mask:
        return self.tier >= Tier.CRITICAL
