"""One score from the surprise, and from any rules that the user counts in."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from agent.frame import Array
from agent.rules.ruleset import PendingRules
from agent.rules.runner import RuleResult

MAX_SCORE = 1000  # To a rule, any change in a constant feature is infinitely far.


class Weights(NamedTuple):
    """The user's sensitivity is in each of them."""

    surprise: float
    rules: Mapping[str, float]

    def score(self, surprise: Array, pending: PendingRules, rows: slice) -> Array:
        """The highest counts. A rule can pass 1 only while its flag is up."""
        score = surprise * self.surprise
        results = pending[rows].run() if self.rules else {}
        for name, weight in self.rules.items():
            counted = np.minimum(results[name].evidence.score * weight, MAX_SCORE)
            score = np.fmax(score, np.where(results[name].flag, counted, np.minimum(counted, 1)))
        return score

    def feature_shares(self, name: str, result: RuleResult, row: int) -> Array | None:
        """If a flagged rule alarms by itself: its score for its worst feature, and less for those near it."""
        counted = min(result.evidence.score[row] * self.rules.get(name, 0), MAX_SCORE)
        if not counted > 1:
            return None
        shares = np.fmax(result.evidence.feature_scores[row], 0) + 1e-300
        return np.where(shares >= shares.max() / 2, shares / shares.max() * counted, 0)
