"""The hosts over time: who is there, and who has been odd for long enough to flag.

Time is counted in polls that were answered, so an outage of Prometheus raises, clears and forgets nothing.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from agent.fleet.peers import Comparison, Form
from agent.fleet.settings import MAX_HOSTS, FleetSettings
from agent.frame import rows_in
from agent.text import figure

MAX_LEADS = 3
MINOR_SHARE = 0.1  # Of the worst feature's share; a feature with less explains nothing.


@dataclass(frozen=True, slots=True)
class Difference:
    feature: str
    value: float
    expected: float
    score: float

    def __str__(self) -> str:
        return f"{self.feature} {figure(self.value)}, peers {figure(self.expected)}"


@dataclass(frozen=True, slots=True)
class Peer:
    group: str
    host: str
    score: float | None = None  # None where the last poll could not judge it.
    flagged_since: float | None = None
    leads: tuple[Difference, ...] = ()  # Worst first, as of the last poll that found it odd.
    contrary_polls: int = 0  # In a row, whose score spoke against its flag as it is.
    unjudged_polls: int = 0
    missed_polls: int = 0
    leads_time: float | None = None

    @property
    def flagged(self) -> bool:
        return self.flagged_since is not None


@dataclass(frozen=True, slots=True)
class Group:
    name: str
    form: Form
    hosts: int
    missing_hosts: int


class PeerTracker:
    def __init__(self) -> None:
        self.peers: dict[tuple[str, str], Peer] = {}
        self.groups: list[Group] = []

    def update(self, time: float, groups: Mapping[str, Comparison], settings: FleetSettings) -> None:
        before, self.peers = self.peers, {}
        for group, comparison in groups.items():
            for row, host in enumerate(comparison.hosts):
                peer = before.get((group, host)) or Peer(group, host)
                self.peers[group, host] = _judged(peer, comparison, row, time, settings)

        patience = rows_in(settings.forget_after, settings.interval)
        absent = [p for key, p in before.items() if key not in self.peers and p.missed_polls < patience]
        absent = sorted(absent, key=lambda peer: peer.missed_polls)[:MAX_HOSTS]
        for peer in absent:
            self.peers[peer.group, peer.host] = replace(peer, score=None, missed_polls=peer.missed_polls + 1)

        missing = Counter(peer.group for peer in absent)
        self.groups = [Group(name, c.form, len(c.hosts), missing.pop(name, 0)) for name, c in groups.items()]
        self.groups += [Group(name, "too small", 0, count) for name, count in missing.items()]

    def ranked(self) -> list[Peer]:
        """Flagged hosts first, then the strangest."""
        return sorted(self.peers.values(), key=lambda peer: (not peer.flagged, -(peer.score or 0)))


def _judged(peer: Peer, comparison: Comparison, row: int, time: float, settings: FleetSettings) -> Peer:
    score = float(comparison.score[row])
    # A host must not clear its flag by ceasing to report what raised it.
    if score != score or (peer.flagged and score <= 1 and not comparison.judged(row, peer.leads[0].feature)):
        if peer.unjudged_polls >= rows_in(settings.forget_after, settings.interval):
            return Peer(peer.group, peer.host)
        return replace(peer, score=None, unjudged_polls=peer.unjudged_polls + 1, missed_polls=0)

    since, contrary = peer.flagged_since, peer.contrary_polls + 1 if (score > 1) != peer.flagged else 0
    if contrary >= rows_in(settings.hold if peer.flagged else settings.sustain, settings.interval):
        since, contrary = None if peer.flagged else time, 0
    leads = _leads(comparison, row) if score > 1 else () if since is None else peer.leads
    leads_time = time if score > 1 else peer.leads_time if leads else None
    return Peer(peer.group, peer.host, score, since, leads, contrary, leads_time=leads_time)


def _leads(comparison: Comparison, row: int) -> tuple[Difference, ...]:
    shares, seen, usual = comparison.shares[row], comparison.seen[row], comparison.usual
    worst = np.argsort(-shares)[:MAX_LEADS]
    return tuple(
        Difference(comparison.features[j], float(seen[j]), float(usual[j]), float(shares[j]))
        for j in worst
        if shares[j] >= MINOR_SHARE * shares[worst[0]]
    )
