"""Incidents as a list."""

from collections.abc import Mapping
from typing import Any

from htpy import Node, h2, p, span, ul
from markupsafe import Markup

from agent.pages.clock import Clock
from agent.pages.document import served_page
from agent.pages.units import counted

# A template, as thousands of rows take too long to build from elements.
_ROW = (
    '<li class="{tier}"><div class="row">%s<span class="pill">{tier}</span></div>'
    '{explanation} <span class="faint">{notes}</span></li>'
)
ROW, LINKED_ROW = Markup(_ROW % "<b>{name}</b>"), Markup(_ROW % '<a href="{address}">{name}</a>')


def listing_page(listing: Mapping[str, Any], host: str, zone: str | None) -> str:
    clock, incidents = Clock(zone), listing["incidents"]
    rows = [incident_row(each, clock, f"incidents/{each['number']}") for each in incidents]
    content: Node = [
        [p(".problem")[f"{path} cannot be read."] for path in listing["unreadable"]],
        h2[counted(len(rows), "incident"), " ", span(".faint")["newest first"]],
        ul(".card.listing")[rows] if rows else p(".card.faint")["None so far."],
    ]
    return served_page(host, f"Incidents · {host}", content)


def incident_row(summary: Mapping[str, Any], clock: Clock, address: str | None) -> Node:
    return (LINKED_ROW if address else ROW).format(
        address=address,
        name=f"#{summary['number']} · {clock.moment(summary['start'])}",
        tier=summary["tier"],
        explanation=summary["explanation"],
        notes=summary["course"] + ", expected" * summary.get("expected", False),
    )
