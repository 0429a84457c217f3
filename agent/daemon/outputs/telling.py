"""The documents of `hostsigma incident` as text. Nothing heavy may be imported, since it must be instant."""

import math
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Any

from agent.text import BLOCKS, figure, local_time, printable, zoned_time

Document = Mapping[str, Any]


def only_expected(listing: Document) -> Document:
    return {**listing, "incidents": [each for each in listing["incidents"] if each["expected"]]}


def list_of(listing: Document) -> str:
    """Oldest first, so that the newest is next to the prompt."""
    lines = [f"! {path} cannot be read" for path in listing["unreadable"]]
    for each in reversed(listing["incidents"]):
        notes = f"{each['tier']}, {each['course']}{', expected' if each['expected'] else ''}"
        lines += [f"#{each['number']}  {zoned_time(each['start'])}  {notes}", f"    {each['explanation']}"]
    return "\n".join(map(printable, lines or ["None so far."]))


def tell(story: Document) -> str:
    lines = [f"Incident {story['number']} on {story['host']}: {story['tier']}, {story['course']}"]
    lines.append(story["explanation"])
    if story["expected"]:
        lines.append("It was called expected.")
    if story["like"]:
        lines.append(f"No ticket: it is like incident {story['like']}, which was expected.")
    moments = story["moments"]
    lines += ["", "What happened", *(f"  {zoned_time(each['time'])}  {each['text']}" for each in moments)]
    if blamed := [*(cause["text"] for cause in story["causes"]), *map(_process, story["processes"])]:
        lines += ["", "Who did it", *(f"  {text}" for text in blamed)]
    lines += ["", *_curves(story)]
    return "\n".join(map(printable, lines))


def effect_of_answer(incident: Document) -> str:
    silences = [harm for harm in incident["harms"] if harm["kind"] == "silence"]
    others = {harm["subject"]: None for harm in incident["harms"] if harm not in silences}
    lines = [f"Incident {incident['number']} was expected. `--undo` takes that back."]
    if incident["leads"]:
        lines.append("A surprise like it gives no ticket from now on.")
    if silences:
        is_ended = any(not harm["ended"] for harm in silences)
        lines.append("This silence is ended. " * is_ended + "A later silence is still told.")
    if others:
        lines.append(f"Harm is never muted, so this is still told: {', '.join(others)}.")
    return "\n".join(map(printable, lines))


def as_labels(listing: Document) -> str:
    """A mere anomaly that nobody has answered is left out, and so counts as normal."""
    lines = ["start,end,incident,expected"]
    for each in reversed(listing["incidents"]):
        if each["expected"] or each["tier"] != "anomaly" or each["outcome"] == "crashed":
            end = each["end"] or max(each["start"], datetime.now(UTC).timestamp())
            start, end = (
                datetime.fromtimestamp(t, UTC).isoformat()
                for t in (math.floor(each["start"]), math.ceil(end))
            )
            lines.append(f"{start},{end},{each['number']:d},{'yes' if each['expected'] else 'no'}")
    return "".join(f"{line}\n" for line in lines)


def _process(process: Document) -> str:
    unit = f" in {process['unit']}" if process["unit"] else ""
    return "{name} (pid {pid}){0} took {share:.0%} of {resource}".format(unit, **process)


def _curves(story: Document) -> Iterator[str]:
    if not story["curves"]:
        yield "Its curves are not kept."
        return
    start, end = story["span"]
    yield f"From {local_time(start)} to {zoned_time(end)}"
    for curve in story["curves"]:
        lows, highs = ([value for value in curve[key] if value is not None] for key in ("min", "max"))
        if not lows:
            continue
        low, high, values = min(lows), max(highs), curve["min" if curve["has_fallen"] else "max"]
        bars = (0 if v is None else 1 + round(7 * (v - low) / (high - low or 1)) for v in values)
        yield f"  {curve['name']}: {figure(low)} to {figure(high)}"
        yield f"  |{''.join(BLOCKS[bar] for bar in bars)}|"
