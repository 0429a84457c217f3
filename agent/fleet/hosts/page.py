"""The hosts' verdicts on the fleet's page."""

from collections.abc import Mapping
from typing import Any

from htpy import Node, article, b, details, div, h2, li, p, span, summary, ul

from agent.pages.clock import Clock
from agent.pages.units import counted

OPEN_HOSTS, MOST_STORIES = 3, 30

Document = Mapping[str, Any]


def census(counts: Mapping[str, int]) -> str:
    """As in "Of 20 hosts, 2 critical, 17 normal and 1 unknown."."""
    order = ("critical", "warning", "anomaly", "normal", "learning", "unknown")
    parts = [f"{counts[status]:,} {status}" for status in order if status in counts]
    return f"Of {counted(sum(counts.values()), 'host')}: {', '.join(parts)}."


def story_line(story: Document) -> str:
    who = story["hosts"][0]["host"] if story["count"] == 1 else counted(story["count"], "host")
    return f"{who}: {story['trouble']}"


def stories(verdicts: Document, now: float, clock: Clock) -> Node:
    told = verdicts["stories"]
    cards = [_story(story, now, clock) for story in told[:MOST_STORIES]]
    more = len(told) > MOST_STORIES and p(".faint")[f"And {len(told) - MOST_STORIES:,} milder ones."]
    return [
        h2["Trouble ", span(".faint")["each host against its own past, the gravest first"]],
        div("#stories.stack")[cards or p(".card.faint")["None among the hosts that are judged."], more],
    ]


def _story(story: Document, now: float, clock: Clock) -> Node:
    lines = [_host(host, now, clock) for host in story["hosts"]]
    unnamed = story["count"] - len(lines)
    rest = [*lines[OPEN_HOSTS:], unnamed > 0 and li(".faint")[f"and {unnamed:,} more"]]
    return article(class_=["card", "incident", story["tier"]], data_key=story["trouble"])[
        div(".row")[b[story_line(story)], span(".pill")[story["tier"]]],
        p(".faint")[f"Since {clock.following(story['since'], now)}"],
        div(".why")[ul[lines[:OPEN_HOSTS]]],
        len(lines) > OPEN_HOSTS
        and details[summary[f"{story['count'] - OPEN_HOSTS:,} more"], div(".why")[ul[rest]]],
    ]


def _host(host: Document, now: float, clock: Clock) -> Node:
    age = "" if host["is_current"] else f" · unknown since {clock.following(host['judged_at'], now)}"
    return li(class_=host["tier"])[
        b(".toned")[host["host"]], f" {host['explanation']} ", span(".faint")[host["group"] + age]
    ]
