"""The verdict: the host's surprise, and any rules that the user counts in, turned into incidents."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import compress

import numpy as np

from agent.features.featureset import FeatureSet
from agent.frame import Array, Mask, Rows
from agent.incidents.log import IncidentLog
from agent.learning.context import Context
from agent.memory import Learner, PerFeature, Shared
from agent.rules.runner import RuleResult
from agent.verdict.settings import VerdictSettings
from agent.verdict.surprise import GAP, GAP_STEPS, Surprise, Surprises
from agent.verdict.tracker import BAND, Alarm, Tracker
from agent.verdict.views import BURST, DRIFT, RELATION, VIEW_NAMES

MAX_SCORE = 1000  # To a rule, any change in a constant feature is infinitely far.


@dataclass(frozen=True, slots=True)
class VerdictResult:
    score: Array  # n; 1 is the threshold, and NaN means not ready.
    anomaly: Mask
    critical: Mask
    leading: list[tuple[str, ...]]  # For each row, the open incident's features, worst first.
    feature_scores: Array  # n × d; how strange each feature is, where 1 is the edge of its band.
    expected: Array  # n × d, in each feature's own unit, like the band's edges.
    lower: Array
    upper: Array

    @classmethod
    def silent(cls, samples: Rows) -> "VerdictResult":
        down, unknown = np.zeros(len(samples), bool), np.full_like(samples.raw, np.nan)
        return cls(unknown[:, 0], down, down, [()] * len(samples), unknown, unknown, unknown, unknown)


class Verdict(Learner):
    floor: PerFeature  # 0, or −∞ once the feature has been negative.
    accepted: PerFeature  # 1 for features whose change was accepted since the last refresh.
    in_incident: Shared[Mask]  # For each row since the last refresh.

    def __init__(
        self,
        settings: VerdictSettings,
        context: Context,
        features: FeatureSet,
        ledger: IncidentLog,
        weights: dict[str, float],
    ) -> None:
        self.features, self.ledger, self.is_frozen = features, ledger, context.learning.frozen
        self.longest_outage = max(settings.accept_after, GAP_STEPS * context.step, GAP)
        self.own_weight = settings.sensitivity * settings.surprise_weight
        self.weights = {name: settings.sensitivity * weight for name, weight in weights.items()}
        self.surprise = Surprise(context, features, settings.sustain)
        self.tracker = Tracker(settings, context, features, ledger)
        self.floor, self.accepted = np.zeros((2, context.width))
        self.in_incident = np.empty(0, bool)
        self._is_direct = np.tile(
            [name not in features.derived for name in features.names], (len(VIEW_NAMES), 1)
        )
        self._is_direct[RELATION] = False
        self._is_new = True

    def judge(self, samples: Rows, rules: Mapping[str, RuleResult]) -> VerdictResult:
        """The samples must not span one of `surprise.gaps`."""
        if self._is_new:
            self.tracker.drop_muted(float(samples.times[0]))
            self._is_new = False
        if samples.times[0] - self.surprise.last_time > self.longest_outage:
            self.ledger.close(self.surprise.last_time, "dismissed")
        found = self.surprise.score(samples)
        score = found.score * self.own_weight
        for name, weight in self.weights.items():
            counted = np.minimum(rules[name].evidence.score * weight, MAX_SCORE)
            score = np.fmax(score, np.where(rules[name].flag, counted, np.minimum(counted, 1)))

        expected = found.strays.expected[BURST]
        half_width, lower, upper = self._band(expected, found.reach[BURST])
        # Within the smallest deviation a feature has no loudness, yet it is more or less strange.
        strangeness = np.minimum(np.abs(found.strays.deviation[BURST]) / (half_width + 1e-300), 1)
        strangeness = np.maximum(strangeness, found.loudest / BAND)
        anomaly, critical = np.zeros((2, len(samples)), bool)
        result = VerdictResult(
            score, anomaly, critical, [()] * len(samples), strangeness, expected, lower, upper
        )
        if self.ledger.current or np.count_nonzero(score > 1):
            self._follow(samples.times, found, rules, result)
        if not self.is_frozen:
            self.in_incident = np.concatenate([self.in_incident, anomaly])
        return result

    def pause(self, samples: Rows) -> VerdictResult:
        """Planned work may change anything, so what came before it is no guide to what follows."""
        self.ledger.close(float(samples.times[0]), "dismissed")
        self.surprise.views.forget_recent()
        return VerdictResult.silent(samples)

    def refresh(self) -> None:
        self.floor[(self.surprise.levels < 0).any(0)] = -np.inf
        if self.accepted.any():
            self.surprise.views.accept(self.accepted > 0)
            self.accepted[:] = 0
        self.surprise.refresh(self.in_incident)
        self.in_incident = self.in_incident[:0]

    def _band(self, expected: Array, reach: Array) -> tuple[Array, Array, Array]:
        half_width = np.maximum(BAND * reach, self.features.min_deviation)
        lower = np.maximum(expected - half_width, np.where(expected < 0, -np.inf, self.floor))
        return half_width, lower, expected + half_width

    def _follow(
        self, times: Array, found: Surprises, rules: Mapping[str, RuleResult], result: VerdictResult
    ) -> None:
        for row, (time, score) in enumerate(zip(times.tolist(), result.score.tolist(), strict=True)):
            if score > 1 and not self.ledger.current:
                self.surprise.add_onsets(found, row)
            seen = found.strays.seen[BURST, row]
            alarm = self._alarm(row, score, found, rules) if score > 1 else None
            if alarm and not self.accepted[alarm.rank.argmax()]:
                self.tracker.alarm(time, alarm)
            elif self.ledger.current:
                lingering = self.own_weight * self.tracker.lingering(seen) / found.threshold
                result.score[row] = score = float(np.fmax(score, lingering))
            else:
                result.score[row] = min(score, 1)
                continue
            self.tracker.grade(time, score * found.threshold)
            if self.tracker.tick(time, seen, score > 1):
                self.accepted[self.tracker.peak_rank > 0] = 1
            if self.ledger.current:
                result.anomaly[row], result.critical[row] = True, self.tracker.is_critical
                result.leading[row] = self.tracker.leading(alarm.rank if alarm else self._rank(found, row))

    def _rank(self, found: Surprises, row: int) -> Array:
        """A ratio or a relation only echoes a feature that is loud by itself, so that one comes first."""
        by_view = found.loudness[:, row] * bool(self.own_weight)
        return np.maximum((by_view * self._is_direct).sum(0), (by_view / (1 + by_view)).max(0))

    def _alarm(self, row: int, score: float, found: Surprises, rules: Mapping[str, RuleResult]) -> Alarm:
        by_view = found.loudness[:, row] * bool(self.own_weight)
        loudness, direct = by_view.max(0), by_view * self._is_direct
        rank = self._rank(found, row)
        is_loud = by_view.max(1) >= min(1, loudness.max() or 1)
        names = [*compress(VIEW_NAMES, is_loud), *(name for name, rule in rules.items() if rule.flag[row])]
        for name, weight in self.weights.items():
            if name in names and (counted := min(rules[name].evidence.score[row] * weight, MAX_SCORE)) > 1:
                shares = np.fmax(rules[name].evidence.feature_scores[row], 0) + 1e-300
                shares = np.where(shares >= shares.max() / 2, shares / shares.max() * counted, 0)
                loudness, rank = np.maximum(loudness, shares), np.maximum(rank, shares)

        view, each = np.where(direct.max(0) >= 1, direct, by_view).argmax(0), np.arange(len(rank))
        figures = np.array([found.strays.seen[:, row], found.strays.expected[:, row], found.reach[:, row]])
        seen, expected, reach = figures[:, view, each]
        shown = np.array([seen, expected, *self._band(expected, reach)[1:]])
        level, usual_level, level_reach = figures[:, np.where(view == DRIFT, DRIFT, BURST), each]
        return Alarm(score, tuple(names), loudness, rank, shown, level, usual_level, level_reach)
