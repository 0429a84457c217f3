"""Run one rule: turn its lasting breaches into flags, and choose what it learns."""

from dataclasses import dataclass, replace

import numpy as np

from agent.frame import Array, Mask, Samples, appended, joined
from agent.learning.context import Context
from agent.learning.runs import Runs
from agent.rules.rule import Evidence, Rule, RuleSettings
from agent.saved import nested, parts, per_feature, shared
from agent.stats.moments import Moments
from agent.stats.streaks import streaks

# At a coarse step `sustain` is one row, and among dozens of features noise alone breaches in most hours.
# So a breach must also last for this many rows, unless its score is beyond what noise gives.
CONFIRMING_ROWS, BEYOND_DOUBT = 3, 2


@dataclass(frozen=True, slots=True)
class RuleResult:
    evidence: Evidence
    flag: Mask  # n
    feature_flags: Mask | None  # n × d, from rules that judge features one by one.

    def __getitem__(self, rows: slice) -> RuleResult:
        feature_flags = None if self.feature_flags is None else self.feature_flags[rows]
        return RuleResult(self.evidence[rows], self.flag[rows], feature_flags)

    def without_features(self) -> RuleResult:
        return RuleResult(
            replace(self.evidence, feature_scores=np.empty((len(self.flag), 0))), self.flag, None
        )


class RuleRunner:
    streak: Array = shared("streak")
    feature_streaks: Array = per_feature("feature_streaks")
    unlearned_times: Array = shared("unlearned_times")
    unlearned: Array = per_feature("unlearned")
    rule: Rule = nested("rule")
    runs: Runs = nested("runs")
    fill: Moments | None = parts("fill")  # The means that stand in for flagged values.

    def __init__(self, settings: RuleSettings, context: Context) -> None:
        self.rule, self.runs = settings.build(context), Runs(context, settings.learns_averages)
        self.sustain_rows, self.learning = context.rows(settings.sustain), context.learning
        self.confirming_rows = max(self.sustain_rows, CONFIRMING_ROWS) if settings.sustain else 1
        self.streak, self.feature_streaks = np.zeros(1), np.zeros(context.width)
        self.unlearned_times, self.unlearned = np.empty(0), np.empty((0, context.width))
        self.fill = (
            Moments(context.width, context.half_life_rows) if self.learning.flagged == "mean" else None
        )

    def judge(self, samples: Samples) -> RuleResult:
        results = []
        for rows, ends_run in self.runs.cut(0, len(samples)):
            results.append(self._judge_within_run(samples[rows]))
            if ends_run:
                self._learn()
        return joined(results)

    def settle(self) -> None:
        self.runs.end()
        self._learn()

    def _learn(self) -> None:
        if len(self.unlearned) and not self.learning.frozen:
            self.rule.learn(self.unlearned_times, self.unlearned)
            if self.fill:
                self.fill.learn(self.unlearned)
        self.unlearned_times, self.unlearned = self.unlearned_times[:0], self.unlearned[:0]

    def _judge_within_run(self, samples: Samples) -> RuleResult:
        evidence = self.rule.score(samples)
        if self.rule.judges_each_feature:
            flags, self.feature_streaks = self._flags(evidence.feature_scores, self.feature_streaks)
        else:
            flags, self.streak = self._flags(evidence.score[:, None], self.streak)
        if not self.learning.frozen:
            self._set_aside(samples, flags)
        flag: Mask = np.logical_or.reduce(flags, axis=1)
        return RuleResult(evidence, flag, flags if self.rule.judges_each_feature else None)

    def _flags(self, scores: Array, streaks_before: Array) -> tuple[Mask, Array]:
        if not np.count_nonzero(breaches := scores > 1):
            return breaches, np.zeros(len(streaks_before))
        lasted = streaks(breaches, streaks_before)
        return lasted >= np.where(scores > BEYOND_DOUBT, self.sustain_rows, self.confirming_rows), lasted[-1]

    def _set_aside(self, samples: Samples, flags: Mask) -> None:
        values = samples.values
        if self.learning.flagged not in ("keep", "clip"):
            # A row that is left out stays as a gap, so that time still passes for the rule.
            unwanted = flags.any(1, keepdims=True) if self.learning.flagged == "skip" else flags
            values = np.where(unwanted & (values == values), self.fill.mean if self.fill else np.nan, values)
        self.unlearned_times = appended(self.unlearned_times, samples.local_times)
        self.unlearned = appended(self.unlearned, values)
