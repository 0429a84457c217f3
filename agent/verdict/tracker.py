"""Follow one incident at a time: open it, hold it while its features stay away, and say how it ended."""

import math
from dataclasses import dataclass, replace

import numpy as np

from agent.features.featureset import FeatureSet
from agent.frame import Array, Mask
from agent.incidents.incident import Incident, Lead
from agent.incidents.log import IncidentLog
from agent.learning.context import Context
from agent.memory import Learner, PerFeature, Shared
from agent.schema import MINUTE
from agent.verdict.settings import VerdictSettings
from agent.verdict.surprise import AUDIBLE, evidence

BAND = 0.5  # The loudness at which a feature starts to count, and so the edge of its band.
MAX_LEADS = 10
FEWEST_ROWS_TO_ACCEPT = 6
CRITICAL_EVIDENCE, CRITICAL_AFTER = 6.3, MINUTE


@dataclass(frozen=True)
class Alarm:
    """A row whose score is above 1. The arrays have one entry for each feature."""

    score: float
    rules: tuple[str, ...]
    loudness: Array
    rank: Array  # The order of blame.
    figures: Array  # Seen, expected, and the band's edges.
    # A level to hold on to, which the expectation of a relation or a jitter is not.
    level: Array
    usual_level: Array
    reach: Array


class Tracker(Learner):
    # Where each leading feature stood before the incident. The baselines follow a fault within minutes.
    anchor: PerFeature
    reach: PerFeature
    farthest: PerFeature
    peak_rank: PerFeature  # 0 for a feature that is no part of the incident.
    calm_rows: Shared[int]
    rows_since_news: Shared[int]
    grave_rows: Shared[int]
    critical_rows_left: Shared[int]

    def __init__(
        self, settings: VerdictSettings, context: Context, features: FeatureSet, ledger: IncidentLog
    ) -> None:
        self.features, self.ledger = features, ledger
        self.hold_rows = math.ceil(round(settings.hold_at(context.step) / context.step, 3))
        self.accept_rows = max(context.rows(settings.accept_after), FEWEST_ROWS_TO_ACCEPT)
        self.grave_rows_needed = context.rows(CRITICAL_AFTER)
        self._reset()

    @property
    def is_critical(self) -> bool:
        return self.critical_rows_left > 0

    def leading(self, rank: Array) -> tuple[str, ...]:
        """Its features: those that stand out now, worst first, then the others by their peaks."""
        leads = self.peak_rank > 0
        order = np.lexsort((-self.peak_rank, -rank * (leads & (rank > AUDIBLE))))
        return tuple(self.features.names[j] for j in order[:MAX_LEADS].tolist() if leads[j])

    def drop_muted(self, time: float) -> None:
        """Take features that are muted, gone or relearned out of the open incident."""
        if incident := self.ledger.current:
            kept = self.features.judged & (self.peak_rank > 0)
            self.anchor[~kept], self.peak_rank[~kept] = np.nan, 0
            if kept.any():
                self.ledger.revise(replace(incident, leads=self._leads(incident, [])))
            else:
                self.ledger.close(time, "dismissed")

    def lingering(self, seen: Array) -> float:
        """The evidence that the leading features are still far from where they stood."""
        loudness = np.abs(seen - self.anchor) / self.reach
        return float(evidence(loudness, self.features.min_deviation)[self._still_away(seen)].sum())

    def alarm(self, time: float, alarm: Alarm) -> None:
        if not (before := self.ledger.current):
            self._reset()
        loud = alarm.loudness >= min(BAND, alarm.loudness.max())
        joining = loud & (self.peak_rank == 0)
        self.anchor[joining], self.reach[joining] = alarm.usual_level[joining], alarm.reach[joining]
        worse = np.flatnonzero(loud & (alarm.rank > self.peak_rank))
        self.peak_rank[worse], self.farthest[worse] = alarm.rank[worse], (alarm.level - self.anchor)[worse]
        figures = np.nan_to_num(np.vstack([alarm.figures, alarm.loudness / BAND]).T[worse]).tolist()
        leads = [Lead(self.features.names[j], *row) for j, row in zip(worse, figures, strict=True)]

        incident = before or Incident(self.ledger.total + 1, time, 0, False, (), ())
        incident = replace(
            incident,
            peak_score=max(incident.peak_score, alarm.score),
            rules=tuple(dict.fromkeys(incident.rules + alarm.rules)),
            leads=self._leads(incident, leads),
        )
        (self.ledger.revise if before else self.ledger.open)(incident)
        if before and (joining & (alarm.loudness >= 1)).any():
            self.rows_since_news = 0
            self.ledger.announce("joined", time)

    def grade(self, time: float, weight: float) -> None:
        """Critical takes a minute of heavy evidence, and lasts for as long as half of that weight remains."""
        self.grave_rows += weight >= CRITICAL_EVIDENCE
        needed = CRITICAL_EVIDENCE / 2 if self.is_critical else CRITICAL_EVIDENCE
        if weight < needed or self.grave_rows < self.grave_rows_needed:
            self.critical_rows_left = max(self.critical_rows_left - 1, 0)
            return
        self.critical_rows_left = 1 + self.hold_rows // 2
        if (incident := self.ledger.current) and not incident.critical:
            self.ledger.revise(replace(incident, critical=True))
            self.ledger.announce("escalated", time)

    def tick(self, time: float, seen: Array, troubled: bool) -> bool:
        """Let a row pass. True if that accepts a change that is still alarming."""
        self.calm_rows = 0 if troubled else self.calm_rows + 1
        self.rows_since_news += 1
        if self.calm_rows <= self.hold_rows and not (troubled and self.rows_since_news > self.accept_rows):
            return False
        worst = self.peak_rank.argmax()
        if troubled or self._still_away(seen)[worst]:
            self.ledger.close(time, "accepted")
        else:
            self.ledger.close(time, "dismissed" if np.isnan(seen[worst]) else "recovered")
        return troubled

    def _reset(self) -> None:
        self.anchor, self.reach = np.full((2, len(self.features.names)), np.nan)
        self.farthest, self.peak_rank = np.zeros((2, len(self.features.names)))
        self.calm_rows = self.rows_since_news = self.grave_rows = self.critical_rows_left = 0

    def _still_away(self, seen: Array) -> Mask:
        deviation = seen - self.anchor
        return (deviation / self.farthest > 0.5) & (np.abs(deviation) > BAND * self.reach)

    def _leads(self, incident: Incident, new: list[Lead]) -> tuple[Lead, ...]:
        leads = {lead.feature: lead for lead in (*incident.leads, *new)}
        return tuple(leads[name] for name in self.leading(self.peak_rank) if name in leads)
