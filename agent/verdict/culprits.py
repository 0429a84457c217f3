"""The features that an incident has been blamed on so far, and where they stood before it.

The expected levels follow a fault within minutes, so without these anchors a lasting fault would fall silent.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import compress

import numpy as np

from agent.features.featureset import FeatureSet
from agent.frame import Array, Mask
from agent.incidents.incident import Lead
from agent.saved import per_feature
from agent.verdict.blame import Blame
from agent.verdict.surprise.band import BAND_LOUDNESS
from agent.verdict.surprise.evidence import AUDIBLE, evidence_of

MAX_LEADS = 10
BACK = 0.5  # A feature is back once it has returned by this share of the way.


class Culprits:
    peak_rank: Array = per_feature("peak_rank")  # 0 for a feature that is no part of the incident.
    anchor: Array = per_feature("anchor")
    reach: Array = per_feature("reach")
    farthest: Array = per_feature("farthest")  # From the anchor, when the feature was at its worst.

    def __init__(self, features: FeatureSet) -> None:
        self.features, self.peak_rank = features, np.zeros(len(features.names))
        self.anchor, self.reach, self.farthest = np.full((3, len(features.names)), np.nan)

    @property
    def members(self) -> Mask:
        return self.peak_rank > 0

    def add(self, blame: Blame, earlier: tuple[Lead, ...]) -> tuple[tuple[Lead, ...], str | None] | None:
        """Gives the incident's leads, and the worst loud feature that is new to it. None: no change."""
        counts = blame.loudness >= min(BAND_LOUDNESS, blame.loudness.max())
        joining, worse = counts & np.isnan(self.anchor), counts & (blame.rank > self.peak_rank)
        self.anchor[joining], self.reach[joining] = blame.usual_level[joining], blame.reach[joining]
        distance = blame.level - self.anchor
        revised = joining | worse | (counts & (distance / self.farthest > 1))
        if not np.count_nonzero(revised):
            return None
        self.peak_rank[worse], self.farthest[revised] = blame.rank[worse], distance[revised]

        leads = {lead.feature: lead for lead in earlier}
        for name, figures in zip(
            compress(self.features.names, revised),
            np.nan_to_num(blame.figures[revised]).tolist(),
            strict=True,
        ):
            # What was usual is told as it was before the fault.
            lead = Lead(name, *figures)
            leads[name] = (
                replace(leads[name], seen=lead.seen, score=max(lead.score, leads[name].score))
                if name in leads
                else lead
            )
        news = blame.rank * (joining & (blame.loudness >= 1))
        return self.in_order(*leads.values()), self.features.names[news.argmax()] if news.any() else None

    def keep_only(self, features: Mask) -> None:
        self.anchor[~features], self.peak_rank[~features] = np.nan, 0

    def still_away(self, seen: Array) -> Mask:
        deviation = seen - self.anchor
        return (deviation / self.farthest > BACK) & (np.abs(deviation) > BAND_LOUDNESS * self.reach)

    def are_back(self, is_away: Mask) -> Mask:
        """For each row. False too if their levels never left, as in a broken relation."""
        worst = self.peak_rank.argmax()
        return ~is_away.any(1) & (abs(self.farthest[worst]) > BAND_LOUDNESS * self.reach[worst])

    def distances(self, levels: Array, lately: Array) -> Array:
        """From the anchors, or from the last hours' level if that is nearer."""
        return np.fmin(np.abs(levels - self.anchor), np.abs(levels - lately))

    def let_go(self) -> None:
        self.anchor[:] = np.nan

    def anchored_evidence(self, levels: Array, is_away: Mask) -> Array:
        loudness = np.where(is_away, np.abs(levels - self.anchor) / self.reach, 0)
        return evidence_of(loudness, self.features).sum(1)

    def leading(self, rank: Array) -> tuple[str, ...]:
        return next(self.leading_by_row(rank[None]))

    def leading_by_row(self, ranks: Array) -> Iterator[tuple[str, ...]]:
        """Those that stand out now, worst first, and then the others by their peaks."""
        by_peak = np.argsort(-self.peak_rank, kind="stable")[: np.count_nonzero(self.members)]
        ranks = ranks.take(by_peak, axis=1)
        orders = by_peak[np.argsort(-ranks * (ranks > AUDIBLE), kind="stable")[:, :MAX_LEADS]]
        return (tuple([self.features.names[place] for place in order.tolist()]) for order in orders)

    def beyond(self, leads: tuple[Lead, ...], least_rank: float = 0) -> tuple[str, ...]:
        """Those that are not among the leads."""
        told = {lead.feature for lead in leads}
        return tuple(
            name for name in compress(self.features.names, self.peak_rank > least_rank) if name not in told
        )

    def in_order(self, *leads: Lead) -> tuple[Lead, ...]:
        """The last lead of each culprit, by their peaks."""
        latest = {lead.feature: lead for lead in leads}
        return tuple(latest[name] for name in self.leading(self.peak_rank) if name in latest)
