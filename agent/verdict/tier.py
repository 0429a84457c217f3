"""Each row's tier, and the news that an incident has for the log."""

from agent.incidents.incident import Incident, Tier
from agent.incidents.log import IncidentLog
from agent.saved import shared
from agent.verdict.harm.assessor import Harms


class Grader:
    """Only harm is critical. A surprise is an anomaly, or a warning if it is worth a ticket."""

    tier: int = shared("tier")  # Of the last row in an incident.

    def __init__(self, log: IncidentLog) -> None:
        self.log, self.tier = log, 0

    def grade(
        self, time: float, before: Incident | None, harms: Harms, is_ticket: bool, newcomer: str | None
    ) -> Tier:
        """`before` is the incident as the last row left it, and `newcomer` a feature that has joined it."""
        self.log.note_harms(harms)
        incident = self.log.incidents[-1]
        if harms:
            tier = Tier.CRITICAL if harms[0].critical else Tier.WARNING
        else:
            tier = Tier.WARNING if is_ticket else Tier.ANOMALY
        if tier > incident.tier:
            self.log.revise(warning=True, critical=tier == Tier.CRITICAL, like=None)

        if not before:
            self.log.announce("opened", time, tier)
        elif tier > self.tier:
            self.log.announce(
                "escalated", time, tier, next((each.feature for each in harms or incident.leads), None)
            )
        elif news := _untold(before, harms) or (not harms and newcomer):
            self.log.announce("joined", time, tier, news)
        self.tier = tier.value
        return tier


def _untold(incident: Incident, harms: Harms) -> str | None:
    """The feature of a harm that is new to the incident. Several features may show the same harm."""
    told = {(harm.kind, harm.subject) for harm in incident.harms}
    return next((harm.feature for harm in harms if (harm.kind, harm.subject) not in told), None)
