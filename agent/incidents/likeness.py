"""Whether a surprise is the like of one that the operator has called expected."""

from collections.abc import Iterable

from agent.incidents.incident import Incident, Lead

FARTHER = 2  # No two runs of a job are equally heavy.
FAINT = 2  # Of a lead's score. Below it, a feature is in one run of a job and not in the next.


def is_like(incident: Incident, loud_others: Iterable[str], expected: Incident) -> bool:
    """Its worst feature and all other loud ones moved then too, and its leads go at most twice as far."""
    earlier = {lead.feature: lead for lead in expected.leads}
    loud = [*incident.leads[:1], *(lead for lead in incident.leads[1:] if lead.score >= FAINT)]
    if not loud or not {*loud_others, *(lead.feature for lead in loud)} <= {*earlier, *expected.others}:
        return False
    return loud[0].feature in earlier and all(
        _is_within(x, earlier[x.feature]) for x in loud if x.feature in earlier
    )


def _is_within(lead: Lead, earlier: Lead) -> bool:
    now, then = lead.seen - lead.expected, earlier.seen - earlier.expected
    return now * then >= 0 and abs(now) <= FARTHER * abs(then)
