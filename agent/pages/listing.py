"""Incidents as a list."""

from collections.abc import Mapping
from typing import Any

from htpy import Node, a, b, div, h2, li, p, span, ul

from agent.pages.clock import Clock
from agent.pages.document import served_page
from agent.pages.units import counted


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
    name = f"#{summary['number']} · {clock.moment(summary['start'])}"
    notes = summary["course"] + ", expected" * summary.get("expected", False)
    return li(class_=summary["tier"])[
        div(".row")[a(href=address)[name] if address else b[name], span(".pill")[summary["tier"]]],
        summary["explanation"],
        " ",
        span(".faint")[notes],
    ]
