"""The verdict: harm, surprise and any rules that the user counts in, turned into incidents."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import islice, pairwise

import numpy as np

from agent.frame import Mask, Rows, appended, joined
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
from agent.verdict.surprise.scorer import Scorer, Stretch
from agent.verdict.tracker import Course, Tracker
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

    def assess(self, rows: Rows) -> list[Harms]:
        """Those before the first row, and after each."""
        return [self.assessor.standing(is_paused=False), *self.assessor.assess(rows, is_paused=False)]

    def judge(self, rows: Rows, rules: PendingRules, assessed: list[Harms]) -> VerdictResult:
        times, harms, results = rows.times, assessed[1:], []
        self._begin(rows, assessed[0])
        recoveries = [row for row, (a, b) in enumerate(pairwise(assessed)) if a and not b]
        after_gaps = (np.abs(times[1:] - times[:-1]) > self.gap).nonzero()[0] + 1
        cuts = {0, *recoveries, *after_gaps.tolist(), len(rows)}
        if (is_settling := self.boots.settling(rows)) is not None:
            cuts.update((np.diff(is_settling).nonzero()[0] + 1).tolist())
        for start, stop in pairwise(sorted(cuts)):
            self._resume(times.item(start), start in recoveries)
            self.last_time = times.item(stop - 1)
            if is_settling is not None and is_settling[start]:
                results.append(self._after_reboot(rows[start:stop], harms[start:stop]))
                continue
            pieces = self.runs.cut(start, stop)
            while runs := list(islice(pieces, max(1, self.scorer.most_rows // self.runs.short))):
                part = slice(runs[0][0].start, runs[-1][0].stop)
                ends = [piece.stop - part.start for piece, ends_run in runs if ends_run]
                results.append(self._judge_stretch(rows[part], ends, harms[part], rules[part]))
        return joined(results)

    def pause(self, rows: Rows) -> VerdictResult:
        """Nothing is learned, so what follows planned work is set against what came before it."""
        self._begin(rows, self.assessor.standing(is_paused=False))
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

    def settle(self) -> None:
        """End the run now."""
        no_rows = Rows(np.empty(0), np.empty(0), np.empty((0, self.scorer.context.width)))
        self.runs.end()
        self._learn(self.scorer.measure(no_rows, [0]), 0, 0)

    def _begin(self, rows: Rows, standing: Harms) -> None:
        if self._is_new:
            self.tracker.drop_muted(rows.times.item(0), standing)
            self._is_new = False

    def _resume(self, time: float, is_recovery: bool) -> None:
        """What a host showed before a gap, or while it suffered, is no guide to what follows."""
        if time - self.last_time > self.longest_outage:
            self.log.close(self.last_time, "dismissed")
        if is_recovery:
            self.tracker.note_recovery(time)
        if is_recovery or abs(time - self.last_time) > self.gap:
            self.scorer.forget_recent()

    def _after_reboot(self, rows: Rows, harms: list[Harms]) -> VerdictResult:
        """After a reboot no change is a surprise, and none is learned."""
        self.scorer.pause()
        uptimes = self.boots.uptimes(rows)
        return self.tracker.follow_harms(
            rows, harms, lambda row, age: "rebooted" if age > uptimes[row] else "recovered"
        )

    def _judge_stretch(
        self, rows: Rows, ends: list[int], harms: list[Harms], rules: PendingRules
    ) -> VerdictResult:
        """A run ends after each of these numbers of rows."""
        stretch, count = self.scorer.measure(rows, ends), len(rows)
        course = Course(np.empty(count), np.zeros(count, int), [()] * count)
        for run, (start, stop) in enumerate(pairwise(sorted({0, *ends, count}))):
            offset = rows.local_times.item(start) - rows.times.item(start)
            found = self.scorer.score(stretch, slice(start, stop), offset)
            self.tracker.follow(found, rows.times, harms, rules, course)
            if not self.is_frozen:
                self.in_incident = appended(self.in_incident, course.tier[start:stop] > 0)
            if run < len(ends):
                self._learn(stretch, run, stop)
        return VerdictResult(*course, harms, *self.scorer.bands(stretch))

    def _learn(self, stretch: Stretch, run: int, rows_done: int) -> None:
        if (accepted := self.tracker.take_accepted()) is not None:
            self.scorer.accept(accepted, stretch, run, rows_done)
        self.scorer.learn(self.in_incident)
        self.in_incident = self.in_incident[:0]
