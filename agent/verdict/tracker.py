"""Follow one incident at a time: open it, keep it open while its features stay away, and say how it ended."""

from dataclasses import dataclass, replace

import numpy as np

from agent.features.featureset import FeatureSet
from agent.frame import Array, Mask
from agent.memory import Learner, PerFeature, Shared
from agent.rules.rule import Context
from agent.verdict.incident import Incident, Lead
from agent.verdict.ledger import Ledger
from agent.verdict.settings import VerdictSettings
from agent.verdict.surprise import evidence

BAND = 0.5  # The loudness at which a feature starts to count, and so the edge of its band.
MAX_LEADS = 10
CRITICAL_SCORE = 3


@dataclass(frozen=True)
class Alarm:
    """A row whose score is above 1. The arrays have one entry for each feature."""

    score: float
    rules: tuple[str, ...]
    loudness: Array
    rank: Array  # The order of blame.
    seen: Array
    expected: Array
    lower: Array
    upper: Array
    # The burst view's, whichever view is the loudest.
    level: Array
    usual_level: Array
    reach: Array


class Tracker(Learner):
    # Where each leading feature stood before the incident. The baselines follow a fault within minutes.
    anchor: PerFeature
    reach: PerFeature
    farthest: PerFeature
    peak_rank: PerFeature
    rank: PerFeature  # At the last alarm.
    calm_rows: Shared[int]
    rows_since_news: Shared[int]

    def __init__(
        self, settings: VerdictSettings, context: Context, features: FeatureSet, ledger: Ledger
    ) -> None:
        self.features, self.ledger = features, ledger
        self.hold_rows = round(settings.hold_at(context.step) / context.step)
        self.accept_rows = context.rows(settings.accept_after)
        self._reset()

    def _reset(self) -> None:
        self.anchor, self.reach = np.full((2, len(self.features.names)), np.nan)
        self.farthest, self.peak_rank, self.rank = np.zeros((3, len(self.features.names)))
        self.calm_rows = self.rows_since_news = 0
        self._leading: tuple[str, ...] = ()

    def leading(self) -> tuple[str, ...]:
        """The incident's features, the worst at its last alarm first."""
        if not self._leading:
            order = np.lexsort((-self.peak_rank, -self.rank))[:MAX_LEADS]
            self._leading = tuple(self.features.names[j] for j in order if self.peak_rank[j])
        return self._leading

    def drop_muted(self, time: float) -> None:
        """Take features that are muted, gone or relearned out of the open incident."""
        if incident := self.ledger.current:
            kept = self.features.judged & (self.peak_rank > 0)
            self.anchor[~kept], self.peak_rank[~kept], self.rank[~kept] = np.nan, 0, 0
            if kept.any():
                self.ledger.revise(replace(incident, leads=self._leads(incident, [])))
            else:
                self.ledger.close(time, "dismissed")

    def away(self, seen: Array) -> float:
        """The evidence that the leading features are still far from where they stood."""
        deviation = np.abs(seen - self.anchor)
        return float(evidence(deviation / self.reach)[self._still_away(seen)].sum())

    def alarm(self, time: float, alarm: Alarm) -> None:
        if not (before := self.ledger.current):
            self._reset()
        loud = alarm.loudness >= min(BAND, alarm.loudness.max())
        joining = loud & (self.peak_rank == 0)
        self.anchor[joining], self.reach[joining] = alarm.usual_level[joining], alarm.reach[joining]
        self.rank, self._leading = alarm.rank * loud, ()
        worse = self.rank > self.peak_rank
        self.peak_rank[worse], self.farthest[worse] = self.rank[worse], (alarm.level - self.anchor)[worse]

        columns = alarm.seen, alarm.expected, alarm.lower, alarm.upper, alarm.loudness / BAND
        figures = np.nan_to_num(np.array(columns).T[worse]).tolist()
        leads = [
            Lead(self.features.names[j], *row) for j, row in zip(np.flatnonzero(worse), figures, strict=True)
        ]
        incident = before or Incident(self.ledger.total + 1, time, 0, False, (), ())
        incident = replace(
            incident,
            peak_score=max(incident.peak_score, alarm.score),
            critical=incident.critical or alarm.score >= CRITICAL_SCORE,
            rules=tuple(dict.fromkeys(incident.rules + alarm.rules)),
            leads=self._leads(incident, leads),
        )
        if not before:
            self.ledger.open(incident)
            return
        self.ledger.revise(incident)
        if (joining & (alarm.loudness >= 1)).any():
            self.rows_since_news = 0
            self.ledger.announce("joined", time)
        if incident.critical and not before.critical:
            self.ledger.announce("escalated", time)

    def tick(self, time: float, seen: Array, troubled: bool) -> Mask | bool:
        """Let a row pass. If that accepts a change that is still alarming, return its features."""
        self.calm_rows = 0 if troubled else self.calm_rows + 1
        self.rows_since_news += 1
        if self.calm_rows <= self.hold_rows and not (troubled and self.rows_since_news > self.accept_rows):
            return False
        changed = self._still_away(seen)
        accepted = troubled or changed[self.peak_rank.argmax()]
        self.ledger.close(time, "accepted" if accepted else "recovered")
        return troubled and self.peak_rank > 0

    def _still_away(self, seen: Array) -> Mask:
        deviation = seen - self.anchor
        return (deviation / self.farthest > 0.5) & (np.abs(deviation) > BAND * self.reach)

    def _leads(self, incident: Incident, new: list[Lead]) -> tuple[Lead, ...]:
        leads = {lead.feature: lead for lead in (*incident.leads, *new)}
        names = (
            self.features.names[j] for j in np.argsort(-self.peak_rank, stable=True) if self.peak_rank[j]
        )
        return tuple(leads[name] for name in names if name in leads)[:MAX_LEADS]
