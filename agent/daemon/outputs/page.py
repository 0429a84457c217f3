"""The host's page."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from htpy import Node, a, article, b, div, h2, p, section, span, table, td, th, tr

from agent.daemon.outputs.report import MAX_CHARTS
from agent.daemon.outputs.terminal import recent_reboot
from agent.incidents.incident import Incident
from agent.pages.chart import SMALL, Episode, Plot
from agent.pages.clock import Clock
from agent.pages.document import served_page
from agent.pages.findings import feature_card, harm_to, limit_text, tier_of, why
from agent.pages.incident import fate
from agent.pages.units import amount, duration, usually
from agent.record.curves import HIGH, LOW, Curves
from agent.schema import MINUTE

REFRESH_SECONDS = 5
INCIDENTS_SHOWN = 5
CALM = 0.5  # Features below this score keep their places, so that the grid holds still.
SHORTEST_SPAN = 10 * MINUTE

Document = Mapping[str, Any]


def title_of(report: Document) -> str:
    return f"{_word(report)} · {report['host']}"


def host_page(report: Document, incidents: Sequence[Incident], history: Curves, zone: str | None) -> str:
    """`incidents` are oldest first."""
    clock = Clock(zone)
    content = [
        _verdict(report, incidents[-1] if incidents else None, clock),
        div("#problems")[[p(".problem")[problem] for problem in report["problems"]]],
        div(".columns")[
            section("#incidents.side")[h2["Incidents"], _incidents(incidents, report, clock)],
            section("#features.wide")[_features(report, incidents, history, clock)],
            section("#rules.side")[
                h2["Rule flags ", span(".faint")["evidence, not verdicts"]], _rules(report)
            ],
        ],
    ]
    sampled = f"sampled {clock.following(report['last_sample_time'], report['time'])}"
    return served_page(report["host"], title_of(report), content, sampled, refresh_seconds=REFRESH_SECONDS)


def _word(report: Document) -> str:
    if report["status"] == "warming_up" and report["frozen"]:
        return "Not judging"
    return report["status"].replace("_", " ").capitalize()


def _verdict(report: Document, latest: Incident | None, clock: Clock) -> Node:
    is_open = latest is not None and latest.end is None
    score = (
        report["score"] is not None
        and p(".score")[
            span(".faint")["surprise "], b[f"{report['score']:.2f}"], span(".faint")["threshold 1"]
        ]
    )
    return section("#verdict", class_=["card", "verdict", report["status"]])[
        div[
            p(".word", aria_live="polite")[_word(report)],
            p[_open(report, latest, clock) if latest and is_open else None, _detail(report, latest, clock)],
            _reboot(report, clock),
        ],
        score,
        why(latest, 6, _values(report)) if latest and is_open else None,
    ]


def _values(report: Document) -> dict[str, float | None]:
    return {feature["name"]: feature["value"] for feature in report["features"]}


def _detail(report: Document, latest: Incident | None, clock: Clock) -> str:
    def at(key: str) -> str:
        return clock.following(report[key], report["time"])

    match report["status"]:
        case "warming_up" if report["frozen"]:
            return "Learning is frozen, and too little was learned."
        case "warming_up":
            return f"Learning what is usual here. Verdicts start in {duration(report['warmup_left'])}."
        case "maintenance":
            until = at("maintenance_end")
            return f"Until {until}, nothing is learned, and only what is about to run out is told."
        case "unknown":
            return "The agent cannot see the host, so it cannot say that all is well."
        case "stalled":
            return f"No sample has been taken since {at('last_sample_time')}."
        case "normal":
            ago = latest and latest.end and duration(report["time"] - latest.end)
            past = f"The last incident ended {ago} ago." if ago else "No incident so far."
            return past + " Learning is frozen." * report["frozen"]
    return (
        f"Maintenance lasts until {at('maintenance_end')}, but this cannot wait."
        if report["maintenance_end"]
        else ""
    )


def _open(report: Document, incident: Incident, clock: Clock) -> Node:
    since = f"{clock.following(incident.start, report['time'])} ({duration(report['time'] - incident.start)})"
    has_eased = incident.warning and report["status"] not in (incident.tier.name.lower(), "stalled")
    return [
        a(href=f"incidents/{incident.number}")[f"Incident {incident.number}"],
        f", open since {since}. ",
        "The change is unexplained. " * (report["status"] == "warning" and not incident.harms),
        f"At its worst it was {'critical' if incident.critical else 'a warning'}. " * has_eased,
    ]


def _reboot(report: Document, clock: Clock) -> Node:
    if not (when := recent_reboot(report)):
        return None
    left = report["settling_left"]
    return p(".reboot")[
        f"Rebooted at {clock.following(when, report['time'])}.",
        f" Only harm is judged for {duration(left)} more." * (left > 0),
    ]


def _incidents(incidents: Sequence[Incident], report: Document, clock: Clock) -> Node:
    if not incidents:
        return p(".card.faint")["None so far."]
    cards = [_incident_card(incident, report, clock) for incident in reversed(incidents[-INCIDENTS_SHOWN:])]
    return [div(".stack")[cards], p(".links")[a(href="incidents")["All incidents"]]]


def _incident_card(incident: Incident, report: Document, clock: Clock) -> Node:
    now = report["time"]
    tier, is_open = incident.tier.name.lower(), incident.end is None
    name = f"#{incident.number} · {clock.following(incident.start, now)}"
    notes = [f"open for {duration(now - incident.start)}" if is_open else fate(incident)]
    notes += [f"peak surprise {amount(incident.peak_score)}", ", ".join(incident.rules)] * bool(
        incident.leads
    )
    return article(class_=["card", "incident", tier, {"open": is_open}], data_key=incident.number)[
        div(".row")[a(href=f"incidents/{incident.number}")[name], span(".pill")["open, " * is_open + tier]],
        why(incident, 3, _values(report) if is_open else None),
        bool(incident.features) and p(".faint")[" · ".join(filter(None, notes))],
    ]


def _features(report: Document, incidents: Sequence[Incident], history: Curves, clock: Clock) -> Node:
    known = set(history.known_names())
    charted = [feature for feature in report["features"] if feature["name"] in known][:MAX_CHARTS]
    is_flat = np.fmin.reduce(history.table[LOW], initial=np.inf) == np.fmax.reduce(
        history.table[HIGH], initial=0
    )
    places = {name: (is_flat[place], place) for place, name in enumerate(history.names)}
    charted.sort(key=lambda f: (not f["judged"], *places[f["name"]]) if _is_calm(f) else ())
    end = report["last_sample_time"]
    length = max(SHORTEST_SPAN, MINUTE * round((end - history.times[:1].min(initial=end)) / MINUTE))
    plot = Plot(
        history.only(f["name"] for f in charted), (end - length, end + 0.001), SMALL, clock, is_live=True
    )
    lately = [incident for incident in incidents if (incident.end or end) >= plot.start]
    absent = [feature["name"] for feature in report["features"] if feature["name"] not in known]
    calmer = len(report["features"]) - len(charted) - len(absent)
    return [
        h2["Features ", span(".faint")[f"the last {duration(length)}, harmed and strangest first"]],
        plot.group("grid", [_feature(feature, plot, lately) for feature in charted]),
        p(".faint")[
            f"{calmer} calmer features are not drawn. " * bool(calmer),
            f"No data: {', '.join(absent)}." * bool(absent),
        ],
    ]


def _is_calm(feature: Document) -> bool:
    return not (feature["leading"] or (feature["judged"] and (feature["score"] or 0) >= CALM))


def _feature(feature: Document, plot: Plot, incidents: Sequence[Incident]) -> Node:
    name, score = feature["name"], feature["score"] or 0
    leads = incidents[-1] if feature["leading"] and incidents else None
    harm = found if leads and (found := harm_to(name, leads)) and not found.ended else None
    if harm:  # A slow leak drags its band along, so a harm is set against its limit.
        against = limit_text(harm)
    elif not feature["judged"]:
        against = "not judged"
    elif None in (feature["lower"], feature["upper"]):
        against = "judged for harm alone" if feature["judged_for"] == "harm" else "no band yet"
    else:
        against = usually(feature["lower"], feature["upper"], name)
    episodes = [
        Episode(i.start, i.end or plot.end, tier_of(name, i)) for i in incidents if name in i.features
    ]
    content = [
        div(".row.reading")[span(".value")[amount(feature["value"], name)], span(".faint")[against]],
        plot.chart(name, episodes, harm.limit if harm else None),
    ]
    mark = harm.kind if harm else f"{score:.1f}" * (feature["judged"] and score >= 1)
    return feature_card(name, content, tier_of(name, leads) if leads else "", mark)


def _rules(report: Document) -> Node:
    rows = [
        tr[
            td[rule["name"]],
            td(".faint")["" if rule["score"] is None else f"{rule['score']:.2f}"],
            td[span(class_=["pill", {"anomaly": rule["flag"]}])[_flag(rule)]],
        ]
        for rule in report["rules"]
    ]
    return (
        table(".card")[tr[th["Rule"], th["Score"], th["Flag"]], rows]
        if rows
        else p(".card.faint")["None is on."]
    )


def _flag(rule: Document) -> str:
    return "raised" if rule["flag"] else "quiet" if rule["ready"] else "not ready"
