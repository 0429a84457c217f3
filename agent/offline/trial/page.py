"""A trial as one page: its answer, its lists, and its worst incidents close up."""

from dataclasses import replace

from htpy import Node, a, b, div, h2, li, p, section, span, ul

from agent.offline.trial.outcome import Call
from agent.offline.trial.tally import Document
from agent.offline.trial.wording import WORST, Entry, Section, headline, sections
from agent.pages.clock import Clock
from agent.pages.document import file_page
from agent.pages.incident import incident_view
from agent.record.record import Record


def trial_page(trial: Document, worst: list[tuple[Call, Record]], clock: Clock) -> str:
    answer, basis = headline(trial)
    tone = "critical" if trial["pages"] else "warning" if trial["tickets"] or trial["failed"] else "normal"
    content: Node = [
        section(class_=["card", "verdict", tone])[
            div[p(".word")[answer], p[basis], p(".faint")[clock.span(trial["start"], trial["end"])]]
        ],
        [_section(each) for each in sections(trial, clock)],
        [_close_up(place, call, record, clock) for place, (call, record) in enumerate(worst, 1)],
    ]
    return file_page(f"Trial of {trial['source']}", content)


def _section(part: Section) -> Node:
    is_linked = part.heading == WORST
    items = [_item(entry, f"#incident-{n}" if is_linked else None) for n, entry in enumerate(part.entries, 1)]
    return [
        h2[part.heading],
        div(".stack")[bool(part.remark) and p[part.remark], bool(items) and ul(".card.listing")[items]],
    ]


def _item(entry: Entry, address: str | None) -> Node:
    title = a(href=address)[entry.title] if address else b[entry.title]
    return li(class_=entry.tone)[
        div(".row")[title, bool(entry.mark) and span(".pill")[entry.mark]], entry.detail
    ]


def _close_up(place: int, call: Call, record: Record, clock: Clock) -> Node:
    """Numbered by its place here, as each host counts its own."""
    story = replace(record.story, incident=replace(record.story.incident, number=place))
    return incident_view(replace(record, story=story), clock, is_live=False, host=call.host)
