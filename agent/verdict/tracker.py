"""Follow scores and harms row by row, one incident at a time: open it, add to it, and say how it ended."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from math import isnan
from typing import NamedTuple

import numpy as np

from agent.frame import Array, Counts, Mask, Rows
from agent.incidents.incident import Outcome, Tier
from agent.incidents.lifetime import Lifetime
from agent.incidents.log import IncidentLog
from agent.rules.ruleset import PendingRules
from agent.saved import nested, per_feature
from agent.verdict.blame import Blame, Blamer
from agent.verdict.context import VerdictContext
from agent.verdict.culprits import MAX_LEADS, Culprits
from agent.verdict.harm.assessor import Harms
from agent.verdict.lasting import Extent, LastingSurprise
from agent.verdict.result import VerdictResult
from agent.verdict.surprise.scorer import Surprises
from agent.verdict.surprise.views.stack import MAIN
from agent.verdict.tier import Grader


class Standing(NamedTuple):
    """Of the culprits, at one row."""

    anchored_score: float
    are_back: bool
    leading: tuple[str, ...]
    extent: Extent


class Course(NamedTuple):
    """The first fields of a `VerdictResult`."""

    score: Array
    tier: Counts
    leading: list[tuple[str, ...]]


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
        self._standings: Iterator[Standing] | None = None
        self._reset()

    def follow(
        self, found: Surprises, times: Array, harms: list[Harms], pending: PendingRules, course: Course
    ) -> None:
        """Fill in the course of the rows that were found. The others are of their whole stretch."""
        rows, readings = found.rows, found.stretch.measured.readings
        scores = course.score[rows] = self.blamer.weights.score(found.score, pending, rows)
        alarms = np.count_nonzero(scores > 1)
        if not (alarms or self.log.current or any(harms[rows])):
            return
        rules = pending.run() if alarms else {}
        for row, score in enumerate(scores.tolist(), rows.start):
            is_open, blame = bool(self.log.current or harms[row]), None
            if score > 1:
                heard = readings.at(row) if is_open else self.blamer.with_onsets(found.stretch, row)
                blame = self.blamer.blame(heard, found.stretch.floors[row], rules, row)
                if self.accepted[blame.rank.argmax()]:  # The change was accepted just now.
                    blame, course.score[row] = None, 1
            if not (is_open or blame):
                continue
            level = (heard.seen if blame else readings.seen[:, row])[MAIN]
            course.score[row], tier, culprits = self._take(
                times.item(row), score, harms[row], blame, level, found, row
            )
            if self.log.current:
                course.tier[row], course.leading[row] = tier, self._leading(culprits)
        self._standings = None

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

    def take_accepted(self) -> Mask | None:
        if not np.count_nonzero(self.accepted):
            return None
        accepted, self.accepted = self.accepted > 0, np.zeros(len(self.accepted))
        return accepted

    def _reset(self) -> None:
        context, settings = self.context, self.context.settings
        self.culprits = Culprits(context.features)
        self._standings = None
        self.lifetime = Lifetime(context, settings.hold_at(context.step), settings.accept_after)

    def _open(self, time: float) -> None:
        self._reset()
        self.log.open(time)
        self.lasting.begin(time)
        self.lifetime.last_felt = time

    def _take(
        self,
        time: float,
        score: float,
        harms: Harms,
        blame: Blame | None,
        level: Array,
        found: Surprises,
        row: int,
    ) -> tuple[float, Tier, tuple[str, ...]]:
        """One row of an incident. Gives its score, which the anchors may hold up, its tier and culprits."""
        if not (before := self.log.current):
            self._open(time)
        newcomer = self._add_blame(blame) if blame else None
        self._standings = self._standings or self._look_ahead(found, row, level)
        anchored, are_back, leading, extent = next(self._standings)
        if not blame and (anchored > score or isnan(score)):
            score = anchored
        if score > self.log.incidents[-1].peak_score:
            self.log.revise(peak_score=score)
        self.lasting.tick(extent)

        self.lifetime.tick(score > 1 or bool(harms))
        if harms:
            self.lifetime.note_news()  # So it is never accepted.
        if harms or (score > 1 and not are_back):
            self.lifetime.last_felt = time
        is_ticket = self.lasting.is_ticket(time - self.lifetime.last_felt)
        is_ticket = is_ticket and not harms and not self._is_expected()
        tier = self.grader.grade(time, before, harms, is_ticket, newcomer)
        if self.lifetime.is_over:
            self._close(time, level, is_surprising=score > 1)
        if blame and (blame.is_by_rule or not before):  # Then the views alone do not give its rank.
            leading = self.culprits.leading(blame.rank)
        return score, tier, leading

    def _look_ahead(self, found: Surprises, row: int, level: Array) -> Iterator[Standing]:
        """From this row to the end of the run, as long as the culprits stay as they are."""
        rows, readings = slice(row, found.rows.stop), found.stretch.measured.readings
        culprits, weight = self.culprits, self.blamer.weights.surprise
        levels = readings.seen[MAIN, rows].copy()
        levels[0] = level
        is_away = culprits.still_away(levels)
        distances = culprits.distances(levels, found.stretch.block.lately[rows]) * is_away
        return map(
            Standing,
            (weight * culprits.anchored_evidence(levels, is_away) / found.threshold).tolist(),
            culprits.are_back(is_away).tolist(),
            culprits.leading_by_row(self.blamer.rank(readings.loudness[:, rows])),
            self.lasting.extents(distances, culprits.reach, weight),
            strict=True,
        )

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
        leads, newcomer = incident.leads, None
        if revision := self.culprits.add(blame, leads):
            (leads, newcomer), self._standings = revision, None
        if revision or not set(incident.rules).issuperset(blame.detectors):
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
