"""One incident, told and drawn: for the agent's page, for a post-mortem, and in a replay's report."""

from collections.abc import Iterator, Sequence

from htpy import Node, a, code, div, h2, li, ol, p, section, span, time

from agent.incidents.incident import Incident
from agent.incidents.story import Story
from agent.pages.chart import LARGE, SMALL, Episode, Plot
from agent.pages.clock import Clock
from agent.pages.document import file_page, served_page
from agent.pages.findings import feature_card, harm_to, tier_of, why
from agent.pages.units import duration
from agent.record.curves import Curves
from agent.record.record import Record, moments_in_focus

CLOSE_UPS, MOST_CHARTS = 2, 60
REFRESH_SECONDS = 15
OUTCOMES = {
    "accepted": "accepted as the new normal",
    "rebooted": "ended by a reboot",
    "crashed": "ended by a crash",
}
ANSWER = "If that was fine, say so on the host, and the like of it gives no ticket: "


def incident_page(record: Record, zone: str | None, is_expected: bool, is_served: bool) -> str:
    incident, host, clock = record.story.incident, record.story.host, Clock(zone)
    notes = [_answer(incident, is_expected), is_served and _links(record)]
    content = [incident_view(record, clock, is_served, notes), _others(record, clock, is_served)]
    tab, refresh = f"Incident {incident.number} · {host}", REFRESH_SECONDS if incident.end is None else None
    return (
        served_page(host, tab, content, root="../", refresh_seconds=refresh)
        if is_served
        else file_page(tab, content)
    )


def _answer(incident: Incident, is_expected: bool) -> Node:
    if is_expected:
        return p(".faint")["This one was called expected."]
    if incident.harms or not incident.leads:
        return None
    return p(".faint")[ANSWER, code(".figure")[f"sudo hostsigma incident {incident.number} --expected"]]


def _links(record: Record) -> Node:
    number = record.story.incident.number
    return p(".links")[
        a(href="../incidents")["All incidents"],
        a(href=f"{number}.html")["Save page"],
        bool(len(record.curves)) and a(href=f"{number}.csv")["Save CSV"],
    ]


def incident_view(record: Record, clock: Clock, is_live: bool, notes: Node = None, host: str = "") -> Node:
    """`host` is for a page with incidents of several."""
    story, incident = record.story, record.story.incident
    tier = incident.tier.name.lower()
    return section(".story", id=f"incident-{incident.number}")[
        div(class_=["card", "verdict", tier])[
            div[
                h2(".word")[
                    f"Incident {incident.number}",
                    host and f" on {host}",
                    bool(incident.features) and f": {tier}",
                ],
                p[f"{clock.moment(incident.start)}. {course(incident, record.curves)}"],
            ],
            why(incident, 6),
        ],
        notes,
        _timeline(story, clock),
        list(_charts(record, clock, is_live)),
    ]


def course(incident: Incident, curves: Curves) -> str:
    if not incident.features:
        return ""
    if incident.end is not None:
        return f"{fate(incident).capitalize()}."
    if not len(curves):
        return "Still open."
    return f"Still open after {duration(curves.times.item(-1) - incident.start)}."


def fate(incident: Incident) -> str:
    """Of one that has ended."""
    outcome = OUTCOMES.get(incident.outcome or "", incident.outcome)
    return f"{outcome} after {duration((incident.end or 0) - incident.start)}"


def _timeline(story: Story, clock: Clock) -> Node:
    if not (moments := story.moments):
        return None
    before = [story.incident.start, *(moment.time for moment in moments)]
    items = [
        li(class_=moment.tier)[time[clock.following(moment.time, earlier)], span[moment.text]]
        for moment, earlier in zip(moments, before, strict=False)
    ]
    return [h2["What happened"], ol(".card.timeline")[items]]


def _charts(record: Record, clock: Clock, is_live: bool) -> Iterator[Node]:
    if not (leading := record.leading_features):
        yield p(".card.faint")["Its curves are not kept."]
        return
    start, end = record.span
    yield h2["From start to end ", span(".faint")[clock.span(start, end)]]
    yield _large(record, record.curves, leading, (start, end), clock, is_live)
    yield div(".pair")[
        [
            _large(record, used, used.names, (start, end), clock, is_live)
            for used in record.usage
            if used.between(start, end).known_names()
        ]
    ]
    reach, shown = record.reach, list[float]()
    for name, moment in moments_in_focus(record.story, record.curves).items():
        is_apart = all(abs(moment - other) > reach for other in shown)
        if name != "end" and is_apart and end - start > 4 * reach:
            shown.append(moment)
            window = max(start, moment - reach), min(end, moment + reach)
            yield h2[f"Around the {name} ", span(".faint")[clock.span(*window)]]
            yield _large(record, record.curves, leading[:CLOSE_UPS], window, clock, is_live)


def _large(
    record: Record,
    curves: Curves,
    names: Sequence[str],
    window: tuple[float, float],
    clock: Clock,
    is_live: bool,
) -> Node:
    plot = Plot(curves.only(names), window, LARGE, clock, is_live)
    return plot.group("pair large", [_card(record, plot, name, plot.table(name)) for name in names])


def _others(record: Record, clock: Clock, is_live: bool) -> Node:
    leading = record.leading_features
    if not (names := [name for name in record.features[:MOST_CHARTS] if name not in leading]):
        return None
    plot = Plot(record.curves.only(names), record.span, SMALL, clock, is_live)
    hidden = len(record.curves.names) - len(names) - len(leading)
    return section[
        h2["The other features ", span(".faint")["from start to end, strangest first"]],
        plot.group("grid", [_card(record, plot, name) for name in names]),
        hidden > 0 and p(".faint")[f"{hidden} more are not drawn."],
    ]


def _card(record: Record, plot: Plot, name: str, table: Node = None) -> Node:
    incident = record.story.incident
    harm, tier = harm_to(name, incident), tier_of(name, incident) if name in incident.features else ""
    episode = Episode(incident.start, incident.end or plot.end, tier or "ended")
    chart = plot.chart(name, [episode], harm.limit if harm else None)
    return feature_card(name, [chart, table], tier, harm.kind if harm else "")
