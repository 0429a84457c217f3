"""A trial's document in words, which the terminal and the page both show."""

import statistics
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from agent.offline.trial.tally import Document
from agent.pages.clock import Clock
from agent.pages.units import counted, duration
from agent.schema import MINUTE, WEEK
from agent.text import printable

LISTED, NAMED = 10, 3  # Entries of a section, and hosts of an entry.
WORST = "The worst incidents"
SAME_TIME = MINUTE


class Entry(NamedTuple):
    title: str
    mark: str = ""
    detail: str = ""
    tone: str = ""


class Section(NamedTuple):
    heading: str
    remark: str
    entries: list[Entry]


def headline(trial: Document) -> tuple[str, str]:
    """The answer, and what it rests on."""
    totals = f"{counted(trial['pages'], 'page')} and {counted(trial['tickets'], 'ticket')}"
    among = f"{counted(len(trial['hosts']), 'host')} in {duration(trial['weeks'] * WEEK)}"
    others = f"{counted(trial['anomalies'], 'other incident')} would have alerted nobody."
    failed = f" {counted(len(trial['failed']), 'host')} could not be judged." * bool(trial["failed"])
    pages, tickets = (_rate(trial[f"{name}_a_week"]) for name in ("pages", "tickets"))
    return f"{pages} pages and {tickets} tickets a week", f"That is {totals} from {among}. {others}{failed}"


def sections(trial: Document, clock: Clock) -> list[Section]:
    now = f"At {clock.moment(trial['end'])}." + _unknown(trial["gone"])
    running_out = [
        Entry(harm["host"], tier := "critical" if harm["critical"] else "warning", harm["text"], tier)
        for harm in trial["running_out"]
    ]
    failed = _grouped(trial["failed"], lambda each: each["cause"])
    found = [
        Section("Could not be judged", "", [Entry(_hosts(group), "", cause) for cause, group in failed]),
        Section("Running out right now", now if running_out else f"Nothing. {now}", running_out),
        Section(WORST, "", [_incident(call, clock) for call in trial["worst"]]),
        *(_beside_alerts(trial["alerts"], trial["weeks"], clock) if trial["alerts"] else ()),
        Section("The noisiest hosts", "", _noisy(trial["hosts"])),
        Section("The noisiest features", "", _noisy(trial["features"])),
        Section("Notes", "", [*map(Entry, trial["notes"]), *_notes(trial["hosts"])]),
    ]
    return [_shortened(section) for section in found if section.entries or section.remark]


def as_text(trial: Document, clock: Clock) -> str:
    lines = [*headline(trial), f"From {trial['source']}, {clock.span(trial['start'], trial['end'])}."]
    for heading, remark, entries in sections(trial, clock):
        lines += ["", heading, *([f"  {remark}"] if remark else [])]
        for title, mark, detail, _ in entries:
            lines += [f"  {title}" + (mark and f": {mark}"), *([f"      {detail}"] if detail else [])]
    return "\n".join(map(printable, lines))


def _beside_alerts(alerts: Document, weeks: float, clock: Clock) -> Iterator[Section]:
    heading = "The alerts that really fired"
    if not alerts["fired"]:
        yield Section(heading, "None for these hosts, by this server's ALERTS series.", [])
        return
    rates = [
        f"{_rate(count / weeks)} {name or 'without severity'}"
        for name, count in alerts["by_severity"].items()
    ]
    yield Section(heading, f"{alerts['fired']:,} for these hosts. A week, that is {', '.join(rates)}.", [])
    both = sorted(alerts["both"], key=lambda match: (match["incident"]["tier"], -abs(match["lead_seconds"])))
    yield Section("Caught by both", _who_was_earlier(both), [_match(match, clock) for match in both])
    for whom, items, key in (
        ("hostsigma", alerts["only_hostsigma"], lambda call: f"{call['trouble']} ({call['tier']})"),
        (
            "the alerts",
            alerts["only_alerts"],
            lambda alert: f"{alert['name']} ({alert['severity'] or 'no severity'})",
        ),
    ):
        entries = [
            Entry(name, counted(len(group), "time"), _hosts(group)) for name, group in _grouped(items, key)
        ]
        yield Section(f"Caught only by {whom}", "" if entries else "Nothing.", entries)


def _who_was_earlier(both: list[Document]) -> str:
    leads = [match["lead_seconds"] for match in both]
    sides = {
        "hostsigma was": [x for x in leads if x > SAME_TIME],
        "the alerts were": [-x for x in leads if -x > SAME_TIME],
    }
    parts = [
        f"; {who} earlier in {len(own):,}, by a median of {duration(statistics.median(own))}"
        for who, own in sides.items()
        if own
    ]
    return f"{counted(len(both), 'incident')}{''.join(parts)}." if both else "Nothing."


def _match(match: Document, clock: Clock) -> Entry:
    call, lead = match["incident"], match["lead_seconds"]
    when = (
        f"{duration(abs(lead))} {'later' if lead > 0 else 'earlier'}" if abs(lead) > SAME_TIME else "then too"
    )
    told_at = match["alert"]["start"] - lead
    detail = f"{clock.moment(told_at)}: {call['trouble']}. {match['alert']['name']} fired {when}."
    return Entry(call["host"], call["tier"], detail, call["tier"])


def _incident(call: Document, clock: Clock) -> Entry:
    when = clock.moment(call["paged_at"] or call["told_at"])
    return Entry(
        call["host"],
        call["tier"],
        f"{when}: {call['explanation']}. {call['course'].capitalize()}.",
        call["tier"],
    )


def _noisy(items: list[Document]) -> list[Entry]:
    nouns = {"pages": "page", "tickets": "ticket", "anomalies": "other incident"}
    counts = {
        item["name"]: [counted(item[key], noun) for key, noun in nouns.items() if item[key]] for item in items
    }
    return [Entry(name, "", ", ".join(parts)) for name, parts in counts.items() if parts][:LISTED]


def _notes(hosts: list[Document]) -> list[Entry]:
    """The server's warnings first, as data may be missing."""
    notes = [{"host": host["name"], "text": note} for host in hosts for note in host["notes"]]
    groups = sorted(_grouped(notes, lambda note: note["text"]), key=lambda each: "warn" not in each[0])
    return [Entry(_hosts(group), "", text) for text, group in groups]


def _unknown(gone: list[str]) -> str:
    return f" Unknown, as they had stopped reporting: {_named(gone)}." if gone else ""


def _shortened(section: Section) -> Section:
    if (more := len(section.entries) - LISTED) <= 0:
        return section
    return section._replace(
        entries=[*section.entries[:LISTED], Entry(f"and {more:,} more, which --json lists")]
    )


def _grouped(items: Iterable[Document], key: Callable[[Document], str]) -> list[tuple[str, list[Document]]]:
    """The largest first."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return sorted(groups.items(), key=lambda group: -len(group[1]))


def _hosts(items: list[Document]) -> str:
    return _named(list(dict.fromkeys(item["host"] for item in items)))


def _named(hosts: list[str]) -> str:
    return ", ".join(hosts[:NAMED]) + f" and {len(hosts) - NAMED:,} more" * (len(hosts) > NAMED)


def _rate(count: float) -> str:
    return f"{count:,.0f}" if count >= 10 else f"{count:.2g}"
