"""Follow the scores row by row, and one incident at a time: open it, add to it, and say how it ended."""

from dataclasses import dataclass

import numpy as np

from agent.frame import Array, Mask
from agent.incidents.lifetime import Lifetime
from agent.incidents.log import IncidentLog
from agent.rules.ruleset import PendingRules
from agent.saved import nested, per_feature
from agent.verdict.blame import Blame, Blamer
from agent.verdict.context import VerdictContext
from agent.verdict.culprits import Culprits
from agent.verdict.surprise.scorer import Surprises
from agent.verdict.surprise.views.stack import MAIN
from agent.verdict.tier import CriticalTier


@dataclass(frozen=True, slots=True)
class VerdictResult:
    score: Array  # n; above 1 opens an incident or keeps it open, and NaN means not ready.
    anomaly: Mask
    critical: Mask
    leading: list[tuple[str, ...]]  # For each row, the open incident's features, worst first.
    feature_scores: Array  # n × d; how strange each feature is, where 1 is the edge of its band.
    expected: Array  # n × d, in each feature's own unit, like the band's edges.
    lower: Array
    upper: Array

    @classmethod
    def silent(cls, values: Array) -> "VerdictResult":
        down, unknown = np.zeros(len(values), bool), np.full_like(values, np.nan)
        return cls(unknown[:, 0], down, down, [()] * len(values), unknown, unknown, unknown, unknown)


class Tracker:
    culprits: Culprits = nested("culprits")
    lifetime: Lifetime = nested("lifetime")
    critical: CriticalTier = nested("critical")
    # 1 for features whose change was accepted. They open nothing until the views have learned of it.
    accepted: Array = per_feature("accepted")

    def __init__(self, context: VerdictContext, log: IncidentLog, blamer: Blamer) -> None:
        self.context = context
        self.log, self.blamer, self.accepted = log, blamer, np.zeros(context.width)
        self._begin()

    def follow(
        self, times: Array, scores: Array, surprises: Surprises, pending: PendingRules
    ) -> VerdictResult:
        anomaly, critical = np.zeros((2, len(times)), bool)
        by_feature = surprises.feature_scores, surprises.block.expected, surprises.lower, surprises.upper
        result = VerdictResult(scores.copy(), anomaly, critical, [()] * len(times), *by_feature)
        alarms = np.count_nonzero(scores > 1)
        if not (alarms or self.log.current):
            return result
        rules = pending.run() if alarms else {}
        for row, (time, score) in enumerate(zip(times.tolist(), scores.tolist(), strict=True)):
            if self.log.current:
                readings = surprises.readings.at(row)
            elif score > 1:
                readings = self.blamer.with_onsets(surprises, row)
            else:
                continue
            blame = self.blamer.blame(readings, rules, row) if score > 1 else None
            if blame and not self.accepted[blame.rank.argmax()]:
                self._add(time, score, blame)
            elif self.log.current:
                anchored = self.culprits.anchored_evidence(readings.seen[MAIN])
                score = float(np.fmax(score, self.blamer.weights.surprise * anchored / surprises.threshold))
            else:
                result.score[row] = 1  # The change was accepted just now.
                continue
            self._grade(time, score * surprises.threshold)
            self._age(time, readings.seen[MAIN], is_troubled=score > 1)
            result.score[row] = score
            if self.log.current:
                anomaly[row], critical[row] = True, self.critical.is_up
                result.leading[row] = self.culprits.leading(
                    blame.rank if blame else self.blamer.rank(readings)
                )
        return result

    def drop_muted(self, time: float) -> None:
        """Take features that are muted, gone or relearned out of the open incident."""
        if incident := self.log.current:
            self.culprits.keep_only(self.context.judged & self.culprits.members)
            if self.culprits.members.any():
                self.log.revise(leads=self.culprits.in_order(*incident.leads))
            else:
                self.log.close(time, "dismissed")

    def take_accepted(self) -> Mask:
        accepted, self.accepted = self.accepted > 0, np.zeros(len(self.accepted))
        return accepted

    def _begin(self) -> None:
        context, settings = self.context, self.context.settings
        self.culprits = Culprits(context.features)
        self.lifetime = Lifetime(context, settings.hold_at(context.step), settings.accept_after)
        self.critical = CriticalTier(context, self.lifetime.hold_rows)

    def _add(self, time: float, score: float, blame: Blame) -> None:
        if not (incident := self.log.current):
            self._begin()
            leads, _ = self.culprits.add(blame)
            self.log.open(time, score, blame.detectors, self.culprits.in_order(*leads))
            return
        leads, is_news = self.culprits.add(blame)
        self.log.revise(
            peak_score=max(incident.peak_score, score),
            rules=tuple(dict.fromkeys(incident.rules + blame.detectors)),
            leads=self.culprits.in_order(*incident.leads, *leads),
        )
        if is_news:
            self.lifetime.note_news()
            self.log.announce("joined", time)

    def _grade(self, time: float, evidence: float) -> None:
        self.critical.tick(evidence)
        if self.critical.is_up and (incident := self.log.current) and not incident.critical:
            self.log.revise(critical=True)
            self.log.announce("escalated", time)

    def _age(self, time: float, seen: Array, is_troubled: bool) -> None:
        self.lifetime.tick(is_troubled)
        if not self.lifetime.is_over:
            return
        worst = self.culprits.peak_rank.argmax()
        if is_troubled:
            self.accepted[self.culprits.members] = 1
        if is_troubled or self.culprits.still_away(seen)[worst]:
            self.log.close(time, "accepted")
        else:
            self.log.close(time, "dismissed" if np.isnan(seen[worst]) else "recovered")
