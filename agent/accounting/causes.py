"""An incident's causes, kept current while its trouble lasts, and at their worst once it ebbs."""

from collections.abc import Mapping
from dataclasses import replace

from agent.accounting.concerns import concerns_of
from agent.accounting.inquiry import EBBING, Inquiry
from agent.accounting.ledger import Ledger
from agent.accounting.usage import Usage
from agent.features.settings import FeatureSettings
from agent.incidents.cause import Cause
from agent.incidents.incident import Incident


def causes_of(
    incident: Incident, ledger: Ledger, host: Usage, features: Mapping[str, FeatureSettings]
) -> tuple[Cause, ...]:
    """The gravest concern's first. That nobody explains a change is told only of that one."""
    causes: list[Cause] = []
    for topic, concerns in concerns_of(incident, features).items():
        first, earlier = concerns[0], [cause for cause in incident.causes if cause.topic == topic]
        known_since = earlier[0].harm_since if earlier and first.is_lasting_harm else None
        found, goes_on = Inquiry(incident.start, ledger, host, concerns, known_since).run()
        chosen = _brought_up_to_date(earlier, found) if goes_on or not earlier else earlier
        if not first.is_lasting_harm:
            chosen = [replace(cause, harm_since=None) for cause in chosen]
        causes += [replace(cause, feature=first.feature) for cause in chosen if cause.service or not causes]
    return tuple(causes)


def _brought_up_to_date(earlier: list[Cause], found: list[Cause]) -> list[Cause]:
    if not (earlier and earlier[0].service) or found[0].resource == "kills":
        return found
    then, now = earlier[0], found[0]
    is_ebbing = now.host_rise < EBBING * then.host_rise
    if not now.service:  # A culprit stands, unless the rise goes on without it.
        return found if now.host_rise and not is_ebbing else earlier
    if (now.service, now.resource) != (then.service, then.resource):
        return found
    if is_ebbing:
        return [replace(cause, seconds=max(now.seconds, then.seconds)) for cause in earlier]
    return [replace(cause, host_rise=max(now.host_rise, then.host_rise)) for cause in found]
