"""The verdict: the host's surprise, and any rules that the user counts in, turned into incidents."""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np

from agent.frame import Mask, Rows, joined
from agent.incidents.log import IncidentLog
from agent.learning.runs import Runs
from agent.rules.ruleset import PendingRules
from agent.saved import nested, shared
from agent.schema import MINUTE
from agent.verdict.blame import Blamer
from agent.verdict.context import VerdictContext
from agent.verdict.surprise.scorer import Scorer
from agent.verdict.tracker import Tracker, VerdictResult
from agent.verdict.weights import Weights

GAP, GAP_STEPS = 30 * MINUTE, 5  # Whichever is longer. A step of the clock counts as one too.


class Verdict:
    scorer: Scorer = nested("surprise")
    tracker: Tracker = nested("incident")
    runs: Runs = nested("runs")
    last_time: float = shared("last_time")
    in_incident: Mask = shared("in_incident")  # For each row that waits to be learned.

    def __init__(self, context: VerdictContext, log: IncidentLog, rule_weights: Mapping[str, float]) -> None:
        settings = context.settings
        self.log, self.is_frozen = log, context.learning.frozen
        self.gap = max(GAP, GAP_STEPS * context.step)
        self.longest_outage = max(settings.accept_after, self.gap)
        self.weights = Weights(
            settings.sensitivity * settings.surprise_weight,
            {name: settings.sensitivity * weight for name, weight in rule_weights.items()},
        )
        self.scorer, self.runs = Scorer(context), Runs(context)
        self.tracker = Tracker(context, log, Blamer(self.scorer, self.weights))
        self.last_time, self.in_incident = np.nan, np.empty(0, bool)
        self._is_new = True

    def judge(self, rows: Rows, rules: PendingRules) -> VerdictResult:
        times, results = rows.times, []
        if self._is_new:
            self.tracker.drop_muted(times.item(0))
            self._is_new = False
        after_gaps = (np.abs(times[1:] - times[:-1]) > self.gap).nonzero()[0] + 1
        for start, stop in pairwise([0, *after_gaps.tolist(), len(rows)]):
            self._resume(times.item(start))
            self.last_time = times.item(stop - 1)
            for part, ends_run in self.runs.cut(start, stop):
                results.append(self._judge_within_run(rows[part], rules[part]))
                if ends_run:
                    self.learn()
        return joined(results)

    def pause(self, rows: Rows) -> VerdictResult:
        """Planned work may change anything, so what came before it is no guide to what follows."""
        self.log.close(rows.times.item(0), "dismissed")
        self.scorer.forget_recent()
        return VerdictResult.silent(rows.raw)

    def learn(self) -> None:
        """End the run."""
        if (accepted := self.tracker.take_accepted()).any():
            self.scorer.views.accept(accepted)
        self.scorer.learn(self.in_incident)
        self.in_incident = self.in_incident[:0]
        self.runs.end()

    def _resume(self, time: float) -> None:
        if time - self.last_time > self.longest_outage:
            self.log.close(self.last_time, "dismissed")
        if abs(time - self.last_time) > self.gap:
            self.scorer.forget_recent()

    def _judge_within_run(self, rows: Rows, rules: PendingRules) -> VerdictResult:
        found = self.scorer.score(rows)
        result = self.tracker.follow(rows.times, self.weights.score(found.score, rules), found, rules)
        if not self.is_frozen:
            self.in_incident = np.concatenate([self.in_incident, result.anomaly])
        return result
