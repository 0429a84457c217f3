"""The hosts' verdicts as metrics, and as stories: all the hosts that have one trouble are one."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from agent.fleet.hosts.watched import HostView
from agent.incidents.incident import Incident, Tier
from agent.web.exposition import Family

HOST = ("peer_group", "peer_instance")
TROUBLES_SHOWN = 3
MOST_LISTED = 500  # Hosts of one story.

Document = dict[str, Any]


def host_families(hosts: Sequence[HostView]) -> Iterator[Family]:
    """A host that cannot be judged now has no flags unless one is raised: 0 would be an all-clear."""
    text, keys = "1 while the host reports and has a verdict.", tuple(host[:2] for host in hosts)
    yield Family("hostsigma_fleet_host_ready", text, [host.is_ready for host in hosts], HOST, keys)
    shown = [host for host in hosts if host.is_ready or host.is_raised]
    keys = tuple(host[:2] for host in shown)
    for tier, text in (
        (Tier.ANOMALY, "1 while the host has an open incident."),
        (Tier.WARNING, "1 while that is worth a ticket."),
        (Tier.CRITICAL, "1 while that is grave enough to wake someone."),
    ):
        flags = [host.verdict.tier >= tier for host in shown]
        yield Family(f"hostsigma_fleet_host_{tier.name.lower()}", text, flags, HOST, keys)

    ranks, seen, left = (dict[tuple[str, ...], float]() for _ in range(3))
    for host in shown:
        if not (host.is_raised and (incident := host.verdict.incident)):
            continue
        for rank, (trouble, feature) in enumerate(_troubles(incident).items(), 1):
            ranks[*host[:2], feature, trouble], seen[*host[:2], feature] = (
                rank,
                incident.finding(feature).seen,
            )
        left |= {(*host[:2], feature): seconds for feature, seconds in _time_left(incident).items()}
    for name, text, series, labels in (
        ("trouble_rank", "What is wrong; 1 is the gravest.", ranks, ("feature", "trouble")),
        ("trouble_value", "Its feature at its worst.", seen, ("feature",)),
        ("time_left_seconds", "Until the feature reaches its ceiling, by the forecast.", left, ("feature",)),
    ):
        yield Family(
            f"hostsigma_fleet_host_{name}", text, list(series.values()), (*HOST, *labels), tuple(series)
        )


def verdicts_document(hosts: Sequence[HostView]) -> Document:
    stories = defaultdict(list)
    for host in hosts:
        if (incident := host.verdict.incident) and (host.is_ready or host.is_raised):
            stories[incident.trouble].append(_host(host, incident))
    told = [_story(trouble, members) for trouble, members in stories.items()]
    return {
        "counts": dict(Counter(host.status for host in hosts)),
        "stories": sorted(told, key=lambda story: (-Tier[story["tier"].upper()], -story["count"])),
    }


def _story(trouble: str, members: list[Document]) -> Document:
    members.sort(key=lambda host: (-Tier[host["tier"].upper()], host["seconds_left"] or 0, host["since"]))
    return {
        "trouble": trouble,
        "tier": members[0]["tier"],
        "count": len(members),
        "since": min(host["since"] for host in members),
        "hosts": members[:MOST_LISTED],
    }


def _host(host: HostView, incident: Incident) -> Document:
    return {
        "group": host.group,
        "host": host.name,
        "tier": host.verdict.tier.name.lower(),
        "since": incident.start,
        "seconds_left": min(_time_left(incident).values(), default=None),
        "explanation": incident.explain(),
        "is_current": host.is_ready,
        "judged_at": host.verdict.time,
    }


def _troubles(incident: Incident) -> dict[str, str]:
    """Each with its first feature, as several may show the same."""
    found: dict[str, str] = {}
    for harm in incident.harms:
        if not harm.ended:
            found.setdefault(harm.trouble, harm.feature)
    if incident.leads and not found:
        return {incident.trouble: incident.leads[0].feature}
    return dict(list(found.items())[:TROUBLES_SHOWN])


def _time_left(incident: Incident) -> dict[str, float]:
    return {h.feature: h.seconds_left for h in incident.harms if h.seconds_left is not None and not h.ended}
