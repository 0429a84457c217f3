"""Follow scores and harms row by row, one incident at a time: open it, add to it, and say how it ended."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from agent.frame import Array, Mask, Rows
from agent.incidents.incident import Outcome, Tier
from agent.incidents.lifetime import Lifetime
from agent.incidents.log import IncidentLog
from agent.rules.ruleset import PendingRules
from agent.saved import nested, per_feature
from agent.verdict.blame import Blame, Blamer
from agent.verdict.context import VerdictContext
from agent.verdict.culprits import MAX_LEADS, Culprits
from agent.verdict.harm.assessor import Harms
from agent.verdict.lasting import LastingSurprise
from agent.verdict.result import VerdictResult
from agent.verdict.surprise.scorer import Surprises
from agent.verdict.surprise.views.stack import MAIN
from agent.verdict.tier import Grader


class Tracker:
    culprits: Culprits = nested("culprits")
    lifetime: Lifetime = nested("lifetime")
    lasting: LastingSurprise = nested("lasting")
    grader: Grader = nested("grade")
    # 1 for features whose change was accepted. They open nothing until the views have learned of it.
    accepted: Array = per_feature("accepted")

    def __init__(
        self, context: VerdictContext, log: IncidentLog, blamer: Blamer, lasting: LastingSurprise
    ) -> None:
        self.context, self.log, self.blamer = context, log, blamer
        self.lasting, self.grader, self.accepted = lasting, Grader(log), np.zeros(context.width)
        self._reset()

    def follow(
        self, rows: Rows, harms: list[Harms], found: Surprises, pending: PendingRules
    ) -> VerdictResult:
        result = VerdictResult.calm(self.blamer.weights.score(found.score, pending), harms, found)
        alarms = np.count_nonzero(result.score > 1)
        if not (alarms or self.log.current or any(harms)):
            return result
        rules = pending.run() if alarms else {}
        for row, (time, score) in enumerate(zip(rows.times.tolist(), result.score.tolist(), strict=True)):
            is_open = bool(self.log.current or harms[row])
            if not (is_open or score > 1):
                continue
            readings = found.readings.at(row) if is_open else self.blamer.with_onsets(found, row)
            blame = self.blamer.blame(readings, rules, row) if score > 1 else None
            if blame and self.accepted[blame.rank.argmax()]:
                blame = None
            if not (is_open or blame):
                result.score[row] = 1  # The change was accepted just now.
                continue
            result.score[row], tier = self._take(time, score, harms[row], blame, readings.seen[MAIN], found)
            if self.log.current:
                culprits = self.culprits.leading(blame.rank if blame else self.blamer.rank(readings))
                result.tier[row], result.leading[row] = tier, self._leading(culprits)
        return result

    def follow_harms(
        self, rows: Rows, harms: list[Harms], outcome: Callable[[int, float], Outcome]
    ) -> VerdictResult:
        """Only harms keep an incident open. `outcome` is given the row that ends one, and its age."""
        result = replace(VerdictResult.unjudged(rows.raw), harms=harms)
        for row, time in enumerate(rows.times.tolist()):
            if not harms[row]:
                if incident := self.log.current:
                    self.log.close(time, outcome(row, time - incident.start))
                continue
            if not (before := self.log.current):
                self._open(time)
            self.lifetime.last_felt = time
            result.tier[row] = self.grader.grade(time, before, harms[row], False, None)
            result.leading[row] = self._leading(())
        return result

    def drop_muted(self, time: float, standing: Harms) -> None:
        """Take features that are muted, gone or relearned out of the open incident."""
        if not (incident := self.log.current):
            return
        self.culprits.keep_only(self.context.judged & self.culprits.members)
        still = {harm.feature for harm in standing}
        harms = tuple(harm for harm in incident.harms if harm.ended or harm.feature in still)
        if len(harms) < len(incident.harms) and not standing:
            self.lasting.begin(time)  # Or the surprise that the harm has caused would now be a ticket.
        if harms or self.culprits.members.any():
            self.log.revise(leads=self.culprits.in_order(*incident.leads), harms=harms)
        else:
            self.log.close(time, "dismissed")

    def note_recovery(self, time: float) -> None:
        """The harm explains the surprise so far. Whatever follows is judged afresh."""
        self.culprits.let_go()
        self.lasting.begin(time)

    def accept(self, time: float) -> None:
        """End the incident, and take the levels that it has reached as the usual ones."""
        self.accepted[self.culprits.members] = 1
        self.log.close(time, "accepted")

    def take_accepted(self) -> Mask:
        accepted, self.accepted = self.accepted > 0, np.zeros(len(self.accepted))
        return accepted

    def _reset(self) -> None:
        context, settings = self.context, self.context.settings
        self.culprits = Culprits(context.features)
        self.lifetime = Lifetime(context, settings.hold_at(context.step), settings.accept_after)

    def _open(self, time: float) -> None:
        self._reset()
        self.log.open(time)
        self.lasting.begin(time)
        self.lifetime.last_felt = time

    def _take(
        self, time: float, score: float, harms: Harms, blame: Blame | None, level: Array, found: Surprises
    ) -> tuple[float, Tier]:
        """One row of an incident. Gives its score, which the anchors may hold up, and its tier."""
        if not (before := self.log.current):
            self._open(time)
        newcomer = self._add_blame(blame) if blame else None
        culprits, weight = self.culprits, self.blamer.weights.surprise
        if not blame:
            score = float(np.fmax(score, weight * culprits.anchored_evidence(level) / found.threshold))
        if score > self.log.incidents[-1].peak_score:
            self.log.revise(peak_score=score)
        self.lasting.tick(culprits.distances(level, found.block.lately), culprits.reach, weight)

        self.lifetime.tick(score > 1 or bool(harms))
        if harms:
            self.lifetime.note_news()  # So it is never accepted.
        if harms or (score > 1 and not culprits.are_back(level)):
            self.lifetime.last_felt = time
        is_ticket = self.lasting.is_ticket(time - self.lifetime.last_felt)
        is_ticket = is_ticket and not harms and not self._is_expected()
        tier = self.grader.grade(time, before, harms, is_ticket, newcomer)
        if self.lifetime.is_over:
            self._close(time, level, is_surprising=score > 1)
        return score, tier

    def _is_expected(self) -> bool:
        incident = self.log.incidents[-1]
        if len(incident.leads) < MAX_LEADS:
            return self.log.is_expected(())
        if (others := self.culprits.beyond(incident.leads)) != incident.others:
            self.log.revise(others=others)
        return bool(self.log.expected) and self.log.is_expected(
            self.culprits.beyond(incident.leads, least_rank=1)
        )

    def _add_blame(self, blame: Blame) -> str | None:
        """Gives a loud feature that is new to the incident, if that is worth telling."""
        incident = self.log.incidents[-1]
        self.lasting.is_by_rule |= blame.is_by_rule
        leads, newcomer = self.culprits.add(blame, incident.leads)
        self.log.revise(rules=tuple(dict.fromkeys(incident.rules + blame.detectors)), leads=leads)
        return newcomer if newcomer and self.lifetime.note_news() else None

    def _close(self, time: float, level: Array, is_surprising: bool) -> None:
        if not self.log.incidents[-1].harms:
            self.lasting.remember(time)
        if is_surprising:
            self.accept(time)
            return
        outcome = self._outcome(level)
        recovery = float(np.fmin(self.lifetime.last_felt + self.context.step, time))
        self.log.close(recovery if outcome == "recovered" else time, outcome)

    def _outcome(self, level: Array) -> Outcome:
        """Of an incident that has fallen calm, by its worst feature."""
        incident = self.log.incidents[-1]
        if harms := incident.harms:
            seen = dict(zip(self.context.features.names, level.tolist(), strict=True)).get(
                harms[0].feature, np.nan
            )
            has_stayed = harms[0].has_stayed(
                seen, self.lifetime.last_felt - incident.start + self.context.step
            )
        else:
            worst = self.culprits.peak_rank.argmax()
            seen, has_stayed = level[worst], self.culprits.still_away(level)[worst]
        return "accepted" if has_stayed else "dismissed" if np.isnan(seen) else "recovered"

    def _leading(self, culprits: tuple[str, ...]) -> tuple[str, ...]:
        if not (harms := self.log.incidents[-1].harms):
            return culprits
        return tuple(dict.fromkeys([*(harm.feature for harm in harms), *culprits]))[:MAX_LEADS]
