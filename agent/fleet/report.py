"""The fleet as metrics, and as the document behind its page."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from agent import __version__
from agent.fleet.hosts.report import HOST, host_families, verdicts_document
from agent.fleet.hosts.watched import HostView
from agent.fleet.poller import Snapshot
from agent.fleet.tracker import Peer
from agent.web.exposition import Family

PAGE_HOSTS = 50  # Besides the flagged ones.
MOST_MISSING = 500


@dataclass(frozen=True)
class Health:
    start_time: float
    error: str | None = None  # Of the last poll.
    failures: int = 0
    poll_seconds: float = 0
    config_reloaded: bool = True
    state_saved: bool = True


def families(poll: Snapshot, health: Health) -> Iterator[Family]:
    yield from _peer_families(_shown(poll, health))
    if poll.hosts is not None:
        yield from host_families(_hosts(poll, health))
        text = "0 while the hosts' states cannot be saved."
        yield Family("hostsigma_state_last_save_successful", text, [health.state_saved])
    is_fine = poll.time > 0 and not health.error
    names = tuple((group.name,) for group in poll.groups)
    for name, text, values in (
        ("hosts", "Hosts in the last answer.", [g.hosts for g in poll.groups]),
        ("missing_hosts", "Hosts that were in recent answers only.", [g.missing_hosts for g in poll.groups]),
        ("ready", "0 if the group is too small to judge.", [g.form != "too small" for g in poll.groups]),
        ("multivariate", "1 if the fit has correlations.", [g.form == "multivariate" for g in poll.groups]),
    ):
        yield Family(f"hostsigma_fleet_group_{name}", text, values, HOST[:1], names)
    for name, text, value in (
        ("fleet_last_poll_successful", "1 if the last poll got a whole answer and none is overdue.", is_fine),
        ("fleet_last_success_timestamp_seconds", "When a poll last did, or 0.", poll.time),
        ("fleet_poll_failures_total", "Polls that did not.", health.failures),
        ("fleet_poll_duration_seconds", "How long the last poll took.", health.poll_seconds),
        ("config_last_reload_successful", "0 if the last reload was refused.", health.config_reloaded),
        ("start_time_seconds", "When the process started.", health.start_time),
    ):
        yield Family(f"hostsigma_{name}", text, [value])


def _hosts(poll: Snapshot, health: Health) -> list[HostView]:
    return [host._replace(status="unknown") if health.error else host for host in poll.hosts or ()]


def _shown(poll: Snapshot, health: Health) -> list[Peer]:
    """A host that cannot be judged now is left out unless it is flagged: to show it would be an all-clear."""
    if health.error:
        return [replace(peer, score=None) for peer in poll.peers if peer.flagged]
    return [peer for peer in poll.peers if peer.flagged or peer.score is not None]


def _peer_families(ranked: Sequence[Peer]) -> Iterator[Family]:
    peers = sorted(ranked, key=lambda p: (p.group, p.host))  # A steady order keeps scrapes cheap.
    hosts = tuple((peer.group, peer.host) for peer in peers)
    flags, scores = [p.flagged for p in peers], [float("nan") if p.score is None else p.score for p in peers]
    yield Family("hostsigma_peer_anomaly", "1 if the host has stayed unlike its peers.", flags, HOST, hosts)
    yield Family(
        "hostsigma_peer_score", "How unlike its peers it is; 1 is the threshold.", scores, HOST, hosts
    )

    leads = {(p.group, p.host, lead.feature): lead for p in peers if p.flagged for lead in p.leads}
    for part, text in (
        ("value", "A flagged host's value."),
        ("expected", "The median of its group."),
        ("score", "The feature's share of the host's score."),
    ):
        values = [getattr(lead, part) for lead in leads.values()]
        yield Family(f"hostsigma_peer_feature_{part}", text, values, (*HOST, "feature"), tuple(leads))


def status_report(poll: Snapshot, health: Health, prometheus: str) -> dict[str, Any]:
    flagged = sum(peer.flagged for peer in poll.peers)
    missing = {(peer.group, peer.host) for peer in poll.peers if peer.missed_polls}
    missing |= {host[:2] for host in poll.hosts or () if host.status == "unknown"}  # These outlast a restart.
    verdicts = None if poll.hosts is None else verdicts_document(_hosts(poll, health))
    return {
        "version": __version__,
        "time": time.time(),
        "prometheus": prometheus,
        "status": _status(poll, health, verdicts),
        "last_success_time": poll.time or None,
        "health": asdict(health),
        "groups": [asdict(group) for group in poll.groups],
        "hosts": [
            {"group": p.group, "host": p.host, "score": p.score, "flagged_since": p.flagged_since}
            | {"leads": [asdict(lead) for lead in p.leads], "leads_time": p.leads_time}
            for p in _shown(poll, health)[: flagged + PAGE_HOSTS]
        ],
        "missing": [{"group": group, "host": host} for group, host in sorted(missing)[:MOST_MISSING]],
        "missing_count": len(missing),
        "verdicts": verdicts,
    }


def _status(poll: Snapshot, health: Health, verdicts: dict[str, Any] | None) -> str:
    if health.error:
        return "blind"
    if not poll.time:
        return "starting"
    if verdicts and verdicts["stories"] and (tier := verdicts["stories"][0]["tier"]) != "anomaly":
        return tier
    if any(peer.flagged for peer in poll.peers):
        return "anomaly"
    if verdicts:
        counts = verdicts["counts"]
        return "unknown" if "unknown" in counts else "learning" if "learning" in counts else "normal"
    return "normal" if any(group.form != "too small" for group in poll.groups) else "too_small"
