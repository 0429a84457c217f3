"""Follow scores and harms row by row, one incident at a time: open it, add to it, and say how it ended."""

from dataclasses import replace

import numpy as np

from agent.frame import Array, Mask, Rows
from agent.incidents.incident import Incident, Tier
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


class Tracker:
    culprits: Culprits = nested("culprits")
    lifetime: Lifetime = nested("lifetime")
    lasting: LastingSurprise = nested("lasting")
    # 1 for features whose change was accepted. They open nothing until the views have learned of it.
    accepted: Array = per_feature("accepted")

    def __init__(
        self, context: VerdictContext, log: IncidentLog, blamer: Blamer, lasting: LastingSurprise
    ) -> None:
        self.context, self.log, self.blamer = context, log, blamer
        self.lasting, self.accepted = lasting, np.zeros(context.width)
        self._noted: Harms | None = None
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
            before = self.log.current
            if not (before or harms[row] or score > 1):
                continue
            readings = found.readings.at(row) if before else self.blamer.with_onsets(found, row)
            blame = self.blamer.blame(readings, rules, row) if score > 1 else None
            if blame and self.accepted[blame.rank.argmax()]:
                blame = None
                if not (before or harms[row]):
                    result.score[row] = 1
                    continue
            if not before:
                self._open(time)
            newcomer = self._add_blame(blame) if blame else None
            level = readings.seen[MAIN]
            anchored = self.blamer.weights.surprise * self.culprits.anchored_evidence(level)
            result.score[row] = score = float(np.fmax(score, anchored / found.threshold))
            distances = self.culprits.distances(level, found.block.lately)
            self.lasting.tick(
                distances, self.culprits.reach, self.blamer.weights.surprise, self.lifetime.hold_rows
            )
            tier = self._grade(time, before, harms[row], score, newcomer)
            self._age(time, level, harms[row], is_surprising=score > 1)
            if self.log.current:
                leading = self.culprits.leading(blame.rank if blame else self.blamer.rank(readings))
                result.tier[row], result.leading[row] = tier, self._leading(harms[row], leading)
        return result

    def follow_paused(self, rows: Rows, harms: list[Harms]) -> VerdictResult:
        """Only the harms that hold in maintenance keep an incident open."""
        result = replace(VerdictResult.unjudged(rows.raw), harms=harms)
        for row, time in enumerate(rows.times.tolist()):
            if not harms[row]:
                self.log.close(time, "dismissed")
                continue
            if not (before := self.log.current):
                self._open(time)
            self.lifetime.last_felt = time
            result.tier[row] = self._grade(time, before, harms[row], 0, None)
            result.leading[row] = self._leading(harms[row], ())
        return result

    def drop_muted(self, time: float, standing: Harms) -> None:
        """Take features that are muted, gone or relearned out of the open incident."""
        if not (incident := self.log.current):
            return
        self.culprits.keep_only(self.context.judged & self.culprits.members)
        still = {harm.feature for harm in standing}
        harms = tuple(harm for harm in incident.harms if harm.ended or harm.feature in still)
        if harms or self.culprits.members.any():
            self.log.revise(leads=self.culprits.in_order(*incident.leads), harms=harms)
        else:
            self.log.close(time, "dismissed")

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
        self.lifetime.last_felt, self._noted = time, None

    def _add_blame(self, blame: Blame) -> str | None:
        """Gives a loud feature that is new to the incident, if that is worth telling."""
        incident = self.log.incidents[-1]
        leads, newcomer = self.culprits.add(blame, incident.leads)
        self.log.revise(rules=tuple(dict.fromkeys(incident.rules + blame.detectors)), leads=leads)
        return newcomer if newcomer and self.lifetime.note_news() and not incident.harms else None

    def _grade(
        self, time: float, before: Incident | None, harms: Harms, score: float, newcomer: str | None
    ) -> Tier:
        """Gives the row's tier, and tells what is new."""
        if harms is not self._noted:
            self.log.note_harms(harms)
            self._noted = harms
        incident = self.log.incidents[-1]
        if harms:
            tier = Tier.CRITICAL if harms[0].critical else Tier.WARNING
        else:
            # A harm explains the surprise that comes with it, and that of the recovery.
            is_unexplained = self.lasting.is_up and not incident.harms
            tier = (
                Tier.WARNING
                if is_unexplained or self.blamer.weights.rules.keys() & incident.rules
                else Tier.ANOMALY
            )
        if tier > incident.tier:
            self.log.revise(warning=True, critical=tier == Tier.CRITICAL)
        if score > incident.peak_score:
            self.log.revise(peak_score=score)

        if not before:
            self.log.announce("opened", time)
        elif tier > before.tier:
            self.log.announce("escalated", time, harms[0].feature if harms else None)
        elif news := _new_harm(before, harms) or newcomer:
            self.log.announce("joined", time, news)
        return tier

    def _age(self, time: float, level: Array, harms: Harms, is_surprising: bool) -> None:
        lifetime, culprits = self.lifetime, self.culprits
        lifetime.tick(is_surprising or bool(harms))
        if harms:
            lifetime.note_news()  # So it is never accepted.
        if harms or (is_surprising and not culprits.are_back(level)):
            lifetime.last_felt = time
        if not lifetime.is_over:
            return
        names, past_harms = self.context.features.names, self.log.incidents[-1].harms
        if not past_harms:
            self.lasting.remember(time)
        worst = culprits.peak_rank.argmax()
        if is_surprising:
            self.accepted[culprits.members] = 1
        if (
            is_surprising
            or culprits.still_away(level)[worst]
            or any(
                harm.has_stayed(level[names.index(harm.feature)])
                for harm in past_harms
                if harm.feature in names
            )
        ):
            self.log.close(time, "accepted")
        elif np.isnan(
            level[
                names.index(past_harms[0].feature) if past_harms and past_harms[0].feature in names else worst
            ]
        ):
            self.log.close(time, "dismissed")
        else:
            self.log.close(float(np.fmin(lifetime.last_felt + self.context.step, time)), "recovered")

    def _leading(self, harms: Harms, culprits: tuple[str, ...]) -> tuple[str, ...]:
        past = self.log.incidents[-1].harms
        if not past:
            return culprits
        return tuple(dict.fromkeys([*(harm.feature for harm in (*harms, *past)), *culprits]))[:MAX_LEADS]


def _new_harm(incident: Incident, harms: Harms) -> str | None:
    """The feature of one that has not been told. Several features may show the same harm."""
    told = {(harm.kind, harm.subject) for harm in incident.harms}
    return next((harm.feature for harm in harms if (harm.kind, harm.subject) not in told), None)
