"""The verdict: harm, surprise and any rules that the user counts in, turned into incidents."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise

import numpy as np

from agent.frame import Mask, Rows, joined
from agent.incidents.incident import Incident
from agent.incidents.log import IncidentLog
from agent.learning.runs import Runs
from agent.rules.ruleset import PendingRules
from agent.saved import nested, shared, step_free
from agent.schema import MINUTE
from agent.verdict.blame import Blamer
from agent.verdict.boots import Boots
from agent.verdict.context import VerdictContext
from agent.verdict.harm.assessor import Assessor, Harms
from agent.verdict.lasting import LastingSurprise
from agent.verdict.result import VerdictResult
from agent.verdict.surprise.scorer import Scorer
from agent.verdict.tracker import Tracker
from agent.verdict.weights import Weights

GAP, GAP_STEPS = 30 * MINUTE, 5  # Whichever is longer. A step of the clock counts as one too.


class Verdict:
    scorer: Scorer = nested("surprise")
    assessor: Assessor = nested("harm")
    tracker: Tracker = nested("incident")
    runs: Runs = nested("runs")
    boots: Boots = step_free(nested("boots"))
    last_time: float = shared("last_time")
    in_incident: Mask = shared("in_incident")  # For each row that waits to be learned.

    def __init__(self, context: VerdictContext, log: IncidentLog, rule_weights: Mapping[str, float]) -> None:
        settings = context.settings
        self.log, self.is_frozen = log, context.learning.frozen
        self.gap = max(GAP, GAP_STEPS * context.step)
        self.longest_outage = max(settings.accept_after, self.gap)
        weights = Weights(
            settings.sensitivity * settings.surprise_weight,
            {name: settings.sensitivity * weight for name, weight in rule_weights.items()},
        )
        self.scorer, self.assessor, self.runs = Scorer(context), Assessor(context), Runs(context)
        self.boots = Boots(context.features)
        lasting = LastingSurprise(context, self.assessor.is_watching)
        self.tracker = Tracker(context, log, Blamer(self.scorer, weights), lasting)
        self.last_time, self.in_incident = np.nan, np.empty(0, bool)
        self._is_new = True

    def judge(self, rows: Rows, rules: PendingRules) -> VerdictResult:
        times, results = rows.times, []
        was_harmed = self._begin(rows, is_paused=False)
        harms = self.assessor.assess(rows, is_paused=False)
        recoveries = [row for row, (a, b) in enumerate(pairwise([was_harmed, *harms])) if a and not b]
        after_gaps = (np.abs(times[1:] - times[:-1]) > self.gap).nonzero()[0] + 1
        cuts = {0, *recoveries, *after_gaps.tolist(), len(rows)}
        if (is_settling := self.boots.settling(rows)) is not None:
            cuts.update((np.diff(is_settling).nonzero()[0] + 1).tolist())
        for start, stop in pairwise(sorted(cuts)):
            self._resume(times.item(start), start in recoveries)
            self.last_time = times.item(stop - 1)
            if is_settling is not None and is_settling[start]:
                results.append(self._settle(rows[start:stop], harms[start:stop]))
                continue
            for part, ends_run in self.runs.cut(start, stop):
                results.append(self._judge_within_run(rows[part], harms[part], rules[part]))
                if ends_run:
                    self.learn()
        return joined(results)

    def pause(self, rows: Rows) -> VerdictResult:
        """Nothing is learned, so what follows planned work is set against what came before it."""
        self._begin(rows, is_paused=True)
        self.last_time = rows.times.item(-1)
        self.scorer.pause()
        self.boots.settling(rows)
        harms = self.assessor.assess(rows, is_paused=True)
        return self.tracker.follow_harms(rows, harms, lambda *_: "dismissed")

    def drop_muted(self, time: float) -> None:
        self.tracker.drop_muted(time, self.assessor.standing(is_paused=False))

    def follow_answers(self, before: Sequence[Incident], time: float) -> None:
        """The expected incidents were these, and are now the log's."""
        expected, incident = self.log.expected, self.log.current
        for earlier in before:
            still = {f for each in expected if each.number >= earlier.number for f in each.silent_features}
            self.assessor.excuse(set(earlier.silent_features) - still, undo=True)
        if incident and any(each.number == incident.number and each not in before for each in expected):
            self._excuse(incident.silent_features, time)

    def _excuse(self, features: Iterable[str], time: float) -> None:
        """The silence of these features is meant."""
        had_harms = self.assessor.standing(is_paused=False)
        self.assessor.excuse(features)
        if had_harms and not (harms := self.assessor.standing(is_paused=False)):
            self.scorer.forget_recent()
            self.tracker.accept(time)
        elif had_harms and self.log.current:
            self.log.note_harms(harms)

    def learn(self) -> None:
        """End the run."""
        if (accepted := self.tracker.take_accepted()).any():
            self.scorer.views.accept(accepted)
        self.scorer.learn(self.in_incident)
        self.in_incident = self.in_incident[:0]
        self.runs.end()

    def _begin(self, rows: Rows, is_paused: bool) -> Harms:
        if self._is_new:
            self.drop_muted(rows.times.item(0))
            self._is_new = False
        return self.assessor.standing(is_paused)

    def _resume(self, time: float, is_recovery: bool) -> None:
        """What a host showed before a gap, or while it suffered, is no guide to what follows."""
        if time - self.last_time > self.longest_outage:
            self.log.close(self.last_time, "dismissed")
        if is_recovery:
            self.tracker.note_recovery(time)
        if is_recovery or abs(time - self.last_time) > self.gap:
            self.scorer.forget_recent()

    def _settle(self, rows: Rows, harms: list[Harms]) -> VerdictResult:
        """After a reboot no change is a surprise, and none is learned."""
        self.scorer.pause()
        uptimes = self.boots.uptimes(rows)
        return self.tracker.follow_harms(
            rows, harms, lambda row, age: "rebooted" if age > uptimes[row] else "recovered"
        )

    def _judge_within_run(self, rows: Rows, harms: list[Harms], rules: PendingRules) -> VerdictResult:
        result = self.tracker.follow(rows, harms, self.scorer.score(rows), rules)
        if not self.is_frozen:
            self.in_incident = np.concatenate([self.in_incident, result.anomaly])
        return result
