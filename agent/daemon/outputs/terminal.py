"""The status document as text. Nothing heavy may be imported, since `status` must be instant."""

from collections.abc import Iterator, Mapping
from typing import Any

from agent.durations import format_duration
from agent.schema import DAY
from agent.text import aligned, figure, local_time, printable

FEATURES_SHOWN, INCIDENTS_SHOWN = 8, 5
REBOOT_SHOWN_FOR = DAY

Document = Mapping[str, Any]


def describe(report: Document, everything: bool = False) -> str:
    features = report["features"][: None if everything else FEATURES_SHOWN]
    incidents = report["incidents"][: None if everything else INCIDENTS_SHOWN]
    lines = [f"{report['host']}: {_headline(report)}", *(f"! {problem}" for problem in report["problems"])]
    if report["status"] in ("warning", "critical"):
        lines.append(report["incidents"][0]["explanation"])
    lines += _reboot(report)
    if raised := [rule["name"] for rule in report["rules"] if rule["flag"]]:
        lines.append(f"Rules with their flag up: {', '.join(raised)}")
    lines += ["", *_table(features), "", "Recent incidents" if incidents else "No incidents so far."]
    for incident in incidents:
        lines += _incident(incident, report["time"])
    return "\n".join(map(printable, lines))


def _span(seconds: float) -> str:
    return format_duration(max(0, round(seconds if seconds < 3600 else round(seconds / 60) * 60)))


def _headline(report: Document) -> str:
    match report["status"]:
        case "warming_up" if report["frozen"]:
            return "not judging: learning is frozen, and too little was learned"
        case "warming_up":
            return f"warming up, {_span(report['warmup_left'])} left"
        case "maintenance":
            return f"in maintenance until {local_time(report['maintenance_end'])}"
        case "unknown":
            return "UNKNOWN: the agent cannot see the host"
        case "stalled":
            return f"STALLED: no sample since {local_time(report['last_sample_time'])}"
    score = (
        ""
        if report["score"] is None or report["status"] in ("warning", "critical")
        else f", score {report['score']:.2f} (1 is the threshold)"
    )
    word = "normal" if report["status"] == "normal" else report["status"].upper()
    return f"{word}{score}{'; learning is frozen' if report['frozen'] else ''}"


def recent_reboot(report: Document) -> float | None:
    when = report.get("rebooted_at")
    return when if when and abs(report["time"] - when) <= REBOOT_SHOWN_FOR else None


def _reboot(report: Document) -> list[str]:
    if not (when := recent_reboot(report)):
        return []
    left = report["settling_left"]
    return [
        f"Rebooted at {local_time(when)}." + (f" Only harm is judged for {_span(left)} more." if left else "")
    ]


def _table(features: list[Document]) -> list[str]:
    rows = [("Strangest features", "now", "usually", "score")]
    for feature in features:
        value, lower, upper, score = (feature[key] for key in ("value", "lower", "upper", "score"))
        band = "-" if None in (lower, upper) else f"{figure(lower)} to {figure(upper)}"
        strangeness = "not judged" if not feature["judged"] else "-" if score is None else f"{score:.2f}"
        rows.append((printable(feature["name"]), "-" if value is None else figure(value), band, strangeness))
    return aligned(rows)


def _incident(incident: Document, now: float) -> Iterator[str]:
    lasted = _span((incident["end"] or now) - incident["start"])
    fate = f"{incident['outcome']} after {lasted}" if incident["end"] else f"open for {lasted}"
    tier = "critical" if incident["critical"] else "warning" if incident.get("warning") else "anomaly"
    summary = f"{tier}, peak {incident['peak_score']:.1f}, {fate}"
    yield f"#{incident['number']}  {local_time(incident['start'])}  {summary}"
    yield f"    {incident['explanation']}"
    if incident["end"]:
        return
    for cause in incident.get("causes", ()):
        if cause["text"] not in incident["explanation"]:
            yield f"    also: {cause['text']}"
    for process in incident["processes"]:
        unit = f" in {process['unit']}" if process["unit"] else ""
        yield "    {share:4.0%} of {resource}: {name} ({pid})".format_map(process) + unit
