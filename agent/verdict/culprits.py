"""The features that an incident has been blamed on so far, and where they stood before it.

The expected levels follow a fault within minutes, so without these anchors a lasting fault would fall silent.
"""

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

    def add(self, blame: Blame) -> tuple[list[Lead], bool]:
        """Gives the features that are worse than before, and whether a loud one is new to the incident."""
        counts = blame.loudness >= min(BAND_LOUDNESS, blame.loudness.max())
        joining, worse = counts & ~self.members, counts & (blame.rank > self.peak_rank)
        self.anchor[joining], self.reach[joining] = blame.usual_level[joining], blame.reach[joining]
        self.peak_rank[worse], self.farthest[worse] = blame.rank[worse], (blame.level - self.anchor)[worse]
        names, figures = compress(self.features.names, worse), np.nan_to_num(blame.figures[worse]).tolist()
        leads = [Lead(name, *own) for name, own in zip(names, figures, strict=True)]
        return leads, bool((joining & (blame.loudness >= 1)).any())

    def keep_only(self, features: Mask) -> None:
        self.anchor[~features], self.peak_rank[~features] = np.nan, 0

    def still_away(self, seen: Array) -> Mask:
        deviation = seen - self.anchor
        return (deviation / self.farthest > BACK) & (np.abs(deviation) > BAND_LOUDNESS * self.reach)

    def anchored_evidence(self, seen: Array) -> float:
        loudness = np.abs(seen - self.anchor) / self.reach
        return float(evidence_of(loudness, self.features)[self.still_away(seen)].sum())

    def leading(self, rank: Array) -> tuple[str, ...]:
        """Those that stand out now, worst first, and then the others by their peaks."""
        members = self.members
        order = np.lexsort((-self.peak_rank, -rank * (members & (rank > AUDIBLE))))
        return tuple(self.features.names[j] for j in order[:MAX_LEADS].tolist() if members[j])

    def in_order(self, *leads: Lead) -> tuple[Lead, ...]:
        """The last lead of each culprit, by their peaks."""
        latest = {lead.feature: lead for lead in leads}
        return tuple(latest[name] for name in self.leading(self.peak_rank) if name in latest)
