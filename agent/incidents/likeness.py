"""Whether a surprise is the like of one that the operator has called expected."""

from agent.incidents.incident import MAX_LEADS, Incident, Lead

FARTHER = 2  # No two runs of a job are equally heavy.
FAINT = 2  # Of a lead's score. Below it, a feature is in one run of a job and not in the next.


def is_like(incident: Incident, expected: Incident) -> bool:
    """Its worst feature and all other loud ones went the same way then, and at least half as far."""
    earlier = {lead.feature: lead for lead in expected.leads}
    # A full list has left out its faintest features.
    was_cut = len(earlier) == MAX_LEADS
    faint = max(FAINT, FARTHER * min(lead.score for lead in expected.leads) if was_cut else 0)
    loud = [*incident.leads[:1], *(lead for lead in incident.leads[1:] if lead.score >= faint)]
    return bool(loud) and all(
        lead.feature in earlier and _is_within(lead, earlier[lead.feature]) for lead in loud
    )


def _is_within(lead: Lead, earlier: Lead) -> bool:
    now, then = lead.seen - lead.expected, earlier.seen - earlier.expected
    return now * then >= 0 and abs(now) <= FARTHER * abs(then)
