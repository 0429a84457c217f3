"""The verdict: a sustained combination of the rules."""

from dataclasses import dataclass, replace

import numpy as np

from agent.features.featureset import FeatureSet
from agent.frame import Array, Mask, Samples
from agent.memory import Learner, PerFeature, Shared
from agent.rules.rule import Context
from agent.rules.watch import RuleResult
from agent.stats.moments import Moments
from agent.verdict.incident import Incident, Lead
from agent.verdict.ledger import Ledger
from agent.verdict.settings import VerdictSettings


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
    def silent(cls, samples: Samples) -> "VerdictResult":
        down, unknown = np.zeros(len(samples), bool), np.full_like(samples.raw, np.nan)
        return cls(unknown[:, 0], down, down, [()] * len(samples), unknown, unknown, unknown, unknown)


class Verdict(Learner):
    calm_rows: Shared[int]
    unlearned: PerFeature

    def __init__(
        self,
        settings: VerdictSettings,
        context: Context,
        features: FeatureSet,
        ledger: Ledger,
        weights: dict[str, float],
    ) -> None:
        self.settings, self.context, self.features, self.ledger = settings, context, features, ledger
        self.moments = Moments(context.width, context.half_life_rows)
        self.calm_rows, self.unlearned = 0, np.empty((0, context.width))

    @property
    def warmup_left(self) -> float:
        return max(0.0, self.context.warmup_rows - float(self.moments.count.max())) * self.context.step

    def judge(self, samples: Samples, rules: dict[str, RuleResult]) -> VerdictResult:
        mean = np.broadcast_to(self.context.warm_mean(self.moments), samples.raw.shape)
        width = np.maximum(4 * self.moments.stddev, self.features.margin(mean)) + 1e-30
        scores = np.abs(samples.raw - mean) / width * self.features.judged * self.settings.sensitivity
        result = replace(VerdictResult.silent(samples), anomaly=np.zeros(len(samples), bool))
        score = np.fmax.reduce(scores, axis=1)
        for row, time in enumerate(samples.times.tolist()):
            flagged = tuple(name for name, rule in rules.items() if rule.flag[row])
            loud = len(flagged) >= 2 and score[row] > 1
            self.calm_rows = 0 if loud else self.calm_rows + 1
            if loud and not self.ledger.current:
                j = int(np.nanargmax(scores[row]))
                usual, reach = float(mean[row, j]), float(width[row, j])
                seen, peak = float(samples.raw[row, j]), float(score[row])
                lead = Lead(self.features.names[j], seen, usual, usual - reach, usual + reach, peak)
                self.ledger.open(Incident(self.ledger.total + 1, time, peak, False, flagged, (lead,)))
            if self.calm_rows > self.context.rows(self.settings.hold):
                self.ledger.close(time, "recovered")
            if incident := self.ledger.current:
                result.anomaly[row], result.leading[row] = True, (incident.leads[0].feature,)
        if not self.context.learning.frozen:
            self.unlearned = np.concatenate([self.unlearned, samples.raw])
        return replace(
            result, score=score, feature_scores=scores, expected=mean, lower=mean - width, upper=mean + width
        )

    def refresh(self) -> None:
        self.moments.learn(self.unlearned)
        self.unlearned = self.unlearned[:0]
