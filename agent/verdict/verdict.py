"""The verdict: the host's surprise, and any rules that the user counts in, turned into incidents."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from agent.features.featureset import FeatureSet
from agent.frame import Array, Mask, Rows
from agent.memory import Learner, PerFeature
from agent.rules.rule import Context
from agent.rules.watch import RuleResult
from agent.verdict.ledger import Ledger
from agent.verdict.settings import VerdictSettings
from agent.verdict.surprise import Surprise, Surprises
from agent.verdict.tracker import BAND, Alarm, Tracker
from agent.verdict.views import BURST, RELATION, VIEW_NAMES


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

    def __init__(
        self,
        settings: VerdictSettings,
        context: Context,
        features: FeatureSet,
        ledger: Ledger,
        weights: dict[str, float],
    ) -> None:
        self.features, self.ledger = features, ledger
        self.own_weight = settings.sensitivity * settings.surprise_weight
        self.weights = {name: settings.sensitivity * weight for name, weight in weights.items()}
        self.surprise = Surprise(context, features, settings.sustain)
        self.tracker = Tracker(settings, context, features, ledger)
        self.floor, self.accepted = np.zeros((2, context.width))
        self._derived = np.array([name in features.derived for name in features.names])
        self._is_new = True

    def judge(self, samples: Rows, rules: Mapping[str, RuleResult]) -> VerdictResult:
        """The samples must not span one of `surprise.gaps`."""
        if self._is_new:
            self.tracker.drop_muted(float(samples.times[0]))
            self._is_new = False
        found = self.surprise.score(samples)
        score = found.score * self.own_weight
        for name, weight in self.weights.items():
            rule = rules[name]
            counted = rule.evidence.score * weight
            score = np.fmax(score, np.where(rule.flag, counted, np.minimum(counted, 1)))

        expected, half_width = found.strays.expected[:, BURST], BAND * found.reach[:, BURST]
        feature_scores = np.maximum.reduce(found.loudness, axis=1) / BAND + 0 * half_width
        anomaly, critical = np.zeros((2, len(samples)), bool)
        band = self._band(expected, half_width)
        result = VerdictResult(score, anomaly, critical, [()] * len(samples), feature_scores, expected, *band)
        if self.ledger.current or np.count_nonzero(score > 1):
            self._follow(samples.times, found, rules, result)
        return result

    def refresh(self) -> None:
        self.floor[(self.surprise.levels + self.surprise.deviations[:, BURST] < 0).any(0)] = -np.inf
        if self.accepted.any():
            self.surprise.views.accept(self.accepted > 0)
            self.accepted[:] = 0
        self.surprise.refresh()

    def _band(self, expected: Array, half_width: Array) -> tuple[Array, Array]:
        half_width = np.maximum(half_width, self.features.min_deviation)
        return np.maximum(
            expected - half_width, np.where(expected < 0, -np.inf, self.floor)
        ), expected + half_width

    def _follow(
        self, times: Array, found: Surprises, rules: Mapping[str, RuleResult], result: VerdictResult
    ) -> None:
        for row, (time, score) in enumerate(zip(times.tolist(), result.score.tolist(), strict=True)):
            seen = found.strays.seen[row, BURST]
            if (
                score > 1
                and not self.accepted[(alarm := self._alarm(row, score, found, rules)).rank.argmax()]
            ):
                self.tracker.alarm(time, alarm)
            elif self.ledger.current:
                lingering = self.own_weight * self.tracker.away(seen) / found.threshold
                result.score[row] = score = np.fmax(score, lingering)
            else:
                result.score[row] = min(score, 1)
                continue
            self.accepted += self.tracker.tick(time, seen, score > 1)
            if incident := self.ledger.current:
                result.anomaly[row], result.critical[row] = True, incident.critical
                result.leading[row] = self.tracker.leading()

    def _alarm(self, row: int, score: float, found: Surprises, rules: Mapping[str, RuleResult]) -> Alarm:
        by_view = found.loudness[row] * bool(self.own_weight)
        # A ratio or a relation only echoes a feature that is loud by itself, so that one comes first.
        direct = by_view.copy()
        direct[RELATION] = direct[:, self._derived] = 0
        rank = np.maximum(direct.max(0), by_view.max(0) / (1 + by_view.max(0)))
        cells = np.where(direct.max(0) >= 1, direct, by_view).argmax(0), np.arange(len(rank))
        loudness = by_view[cells]
        names = [name for name, loudest in zip(VIEW_NAMES, by_view.max(1), strict=True) if loudest >= 1]
        for name, rule in rules.items():
            if rule.flag[row]:
                names.append(name)
                if (counted := rule.evidence.score[row] * self.weights.get(name, 0)) > 1:
                    shares = np.fmax(rule.evidence.feature_scores[row], 0) + 1e-300
                    shares = np.where(shares >= shares.max() / 2, shares / shares.max() * counted, 0)
                    loudness, rank = np.maximum(loudness, shares), np.maximum(rank, shares)
        names = names or [VIEW_NAMES[by_view.max(1).argmax()]]
        seen, expected, reach = found.strays.seen[row], found.strays.expected[row], found.reach[row]
        shown = seen[cells], expected[cells], *self._band(expected[cells], BAND * reach[cells])
        return Alarm(score, tuple(names), loudness, rank, *shown, seen[BURST], expected[BURST], reach[BURST])
