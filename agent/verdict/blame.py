"""Which features are behind a score, in what order, and with which figures."""

from collections.abc import Mapping
from itertools import compress
from typing import NamedTuple

import numpy as np

from agent.frame import Array
from agent.rules.runner import RuleResult
from agent.verdict.surprise.band import BAND_LOUDNESS
from agent.verdict.surprise.evidence import counted_size, loudness_of
from agent.verdict.surprise.scorer import Scorer, Stretch
from agent.verdict.surprise.views.stack import MAIN, Readings
from agent.verdict.weights import Weights

ONSET_ROWS = 3


class Blame(NamedTuple):
    """For one row whose score is above 1. The arrays have one entry for each feature."""

    detectors: tuple[str, ...]  # The views that are loud, and the rules that are flagged.
    is_by_rule: bool  # Whether a rule with a weight alarms by itself.
    loudness: Array
    rank: Array  # The highest is blamed first.
    figures: Array  # d × 5: those of a `Lead`.
    # For the anchor. What a relation or a jitter expects is no level to hold on to.
    level: Array
    usual_level: Array
    reach: Array


class Blamer:
    def __init__(self, scorer: Scorer, weights: Weights) -> None:
        self.features, self.band, self.weights = scorer.features, scorer.band, weights
        views = scorer.views.views
        self._view_names = [view.name for view in views]
        self._anchor_view = np.array([place if v.sets_anchor else MAIN for place, v in enumerate(views)])
        # View × d.
        self._is_direct = np.outer([not view.echoes for view in views], self.features.is_direct)

    def with_onsets(self, stretch: Stretch, row: int) -> Readings:
        """The row's readings, with features that have only just moved, though they gave no evidence yet.

        Taking memory costs CPU, and the CPU's burst can be ripe seconds before the memory's.
        """
        readings, latest = stretch.measured.readings.at(row), stretch.block.window(row)[-ONSET_ROWS:]
        expected = readings.expected[MAIN]
        heard = loudness_of(counted_size(latest - expected, expected, self.features), readings.reach[MAIN])
        rising = heard.all(0) & (heard[-1] > readings.loudness[MAIN])
        seen, loudness = readings.seen.copy(), readings.loudness.copy()
        seen[MAIN, rising], loudness[MAIN, rising] = latest[-1, rising], heard[-1, rising]
        return readings._replace(seen=seen, loudness=loudness)

    def rank(self, loudness: Array) -> Array:
        """Direct loudness adds up over the views. An echo stays below 1, so it never comes before that."""
        by_view = self._counted(loudness)
        is_direct = self._is_direct if by_view.ndim == 2 else self._is_direct[:, None]
        return np.maximum((by_view * is_direct).sum(0), (by_view / (1 + by_view)).max(0))

    def blame(self, readings: Readings, floor: Array, rules: Mapping[str, RuleResult], row: int) -> Blame:
        by_view, rank = self._counted(readings.loudness), self.rank(readings.loudness)
        loudness, direct = by_view.max(0), by_view * self._is_direct
        loud_views = compress(self._view_names, by_view.max(1) >= min(1, loudness.max() or 1))
        flagged_rules = [name for name, rule in rules.items() if rule.flag[row]]
        is_by_rule = False
        for name in flagged_rules:
            if (shares := self.weights.feature_shares(name, rules[name], row)) is not None:
                is_by_rule, loudness, rank = True, np.maximum(loudness, shares), np.maximum(rank, shares)

        # Each feature is told as its loudest view saw it, and as a direct one if that is loud at all.
        view, each = np.where(direct.max(0) >= 1, direct, by_view).argmax(0), np.arange(len(rank))
        measures = np.array([readings.seen, readings.expected, readings.reach])
        seen, expected, reach = measures[:, view, each]
        edges = self.band.edges(expected, self.band.half_width(reach), np.where(expected < 0, -np.inf, floor))
        figures = np.array([seen, expected, *edges, loudness / BAND_LOUDNESS]).T
        level, usual_level, reach = measures[:, self._anchor_view[view], each]
        detectors = (*loud_views, *flagged_rules)
        return Blame(detectors, is_by_rule, loudness, rank, figures, level, usual_level, reach)

    def _counted(self, loudness: Array) -> Array:
        return loudness * bool(self.weights.surprise)
