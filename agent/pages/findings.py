"""An incident's harms, leads and causes as lines, and a feature as a card."""

import re
from collections.abc import Mapping

from htpy import Node, article, b, div, h3, li, span, ul
from markupsafe import Markup

from agent.incidents.harm import Harm
from agent.incidents.incident import Incident, Lead
from agent.pages.units import amount, usually

Now = Mapping[str, float | None]  # Each feature's latest value, while the incident is open.


def why(incident: Incident, most: int, now: Now | None = None) -> Node:
    """An incident's figures are those of its worst moment, and say so."""
    if not incident.features:
        return div(".why")[ul[li[b[incident.explain()]]]]
    harmed = {harm.feature for harm in incident.harms}
    harms = [_harm(harm, now or {}) for harm in incident.harms[:most]]
    leads = [_lead(lead, now or {}) for lead in incident.leads if lead.feature not in harmed][:most]
    causes = [li(".cause")[b[c.who], str(c).removeprefix(c.who)] for c in incident.causes[:most]]
    processes = [
        li(".process")[
            b[process.name],
            f" took {amount(process.share, '_ratio')} of {'CPU' if process.resource == 'cpu' else 'memory'} ",
            span(".faint")[", ".join(filter(None, [f"pid {process.pid}", process.unit]))],
        ]
        for process in incident.processes[:most]
    ]
    like = (
        incident.like is not None
        and li(".faint")[f"No ticket: it is like incident {incident.like}, which was expected."]
    )
    # Who did it follows the gravest finding, and not the whole list: that may name other services.
    first, *rest = [*harms, *leads]
    blame = bool(causes or processes) and ul(".processes")[causes, processes]
    return div(".why")[ul[first], blame, bool(rest or like) and ul[rest, like]]


def tier_of(feature: str, incident: Incident) -> str:
    """Beside a harm, a feature that is only surprising is not to blame for the tier."""
    if harm := harm_to(feature, incident):
        return "critical" if harm.critical else "warning"
    return "anomaly" if incident.harms else incident.tier.name.lower()


def harm_to(feature: str, incident: Incident) -> Harm | None:
    return next((harm for harm in incident.harms if harm.feature == feature), None)


def limit_text(harm: Harm) -> str:
    return f"{'usually over' if harm.kind == 'silence' else 'limit'} {amount(harm.limit, harm.feature)}"


def feature_card(name: str, content: Node, tier: str = "", mark: str = "") -> Node:
    # A long name breaks between its words.
    words = Markup("<wbr>").join(re.split(r"(?<=[_:])", name))
    heading = div(".row")[h3[words], bool(mark) and span(".pill")[mark]]
    return article(class_=["card", "feature", tier], data_key=name)[heading, content]


def _harm(harm: Harm, now: Now) -> Node:
    tone = "ended" if harm.ended and now else "critical" if harm.critical else "warning"
    # A level that is still rising is ahead of the harm, which goes by means.
    worst = max(harm.seen, now.get(harm.feature) or 0) if harm.kind == "exhaustion" else harm.seen
    figures = f"{harm.feature}: at worst {amount(worst, harm.feature)}, {limit_text(harm)}"
    return li(class_=["harm", tone])[
        b(".toned")[harm.headline], " ", span(".faint")[figures + _now(harm.feature, now)]
    ]


def _lead(lead: Lead, now: Now) -> Node:
    return li[
        f"{lead.feature} {'fell to' if lead.seen < lead.expected else 'peaked at'} ",
        b(".toned.figure")[amount(lead.seen, lead.feature)],
        " ",
        span(".faint")[usually(lead.lower, lead.upper, lead.feature) + _now(lead.feature, now)],
    ]


def _now(feature: str, now: Now) -> str:
    return f"; now {amount(now[feature], feature)}" if feature in now else ""
