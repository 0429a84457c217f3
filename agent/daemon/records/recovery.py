"""What the last run left in the journal and the archive."""

import math
from collections.abc import Iterator
from contextlib import suppress
from itertools import takewhile
from typing import NamedTuple

from agent.accounting.ledger import Ledger
from agent.daemon.records.draft import Draft, begin, end_of, without_usage
from agent.daemon.records.shelf import CURVES_WAITING, Shelf
from agent.errors import UserError
from agent.incidents.incident import Incident
from agent.incidents.story import Moment, Story
from agent.record.curves import join
from agent.store.record_format import unpack_curves, unpack_story

CUT_OFF = "the agent was cut off"

Told = tuple[Story | None, bytes]  # An entry of the journal.


class Recovered(NamedTuple):
    pieces: tuple[bytes, ...] = ()  # The features' curves, as far as the journal has them. Oldest first.
    drafts: tuple[Draft, ...] = ()  # The records whose files were not finished, likewise.
    cut_off_at: float | None = None  # The last sample, if the agent did not stop in good order.


def recover(shelf: Shelf) -> Recovered:
    """It only reads."""
    try:
        entries = shelf.journal.read()
    except OSError:
        entries = []
    told = [unpack_story(entry.content) for entry in entries]
    stories = {story.incident.number: story for story, _ in told if story}
    at_work = told[-1][0].incident.number if told and told[-1][0] else None
    drafts = []
    for number in sorted({*stories, *shelf.archive.numbers()[-1:]})[-CURVES_WAITING:]:
        filed = readable(shelf, number)
        is_finished = filed and filed.story.incident.end is not None and number != at_work
        if is_finished or not (story := stories.get(number, filed and filed.story)):
            continue
        kept = filed.pieces if filed else ()
        until = end_of(*kept) or -math.inf
        lacking = [
            piece if own and own.incident.number == number else without_usage(piece)
            for own, piece in reversed(list(_later_than(until, told)))
        ]
        drafts.append(Draft(story, (*kept, *lacking)))
    pieces = tuple(without_usage(piece) if story else piece for story, piece in told)
    return Recovered(pieces, tuple(drafts), end_of(*pieces) if entries and not entries[-1].is_last else None)


def as_left(shelf: Shelf) -> list[Draft]:
    """The unfinished records while no agent runs. Only its next start can tell a crash from a kill."""
    found = recover(shelf)
    drafts = list(found.drafts)
    if (time := found.cut_off_at) is None:
        return drafts
    if not (drafts and drafts[-1].story.incident.end is None):
        number = 1 + max([0, *shelf.archive.numbers(), *(draft.number for draft in drafts)])
        step = join(unpack_curves(piece)[0] for piece in found.pieces).seconds.min().item()
        drafts.append(begin(Incident(number, time, 0, False, (), ()), step, found.pieces, Ledger()))
    return [*drafts[:-1], drafts[-1].with_news(Moment(time, CUT_OFF))]


def _later_than(time: float, told: list[Told]) -> Iterator[Told]:
    """Newest first."""
    return takewhile(lambda entry: (end_of(entry[1]) or math.inf) > time, reversed(told))


def readable(shelf: Shelf, number: int) -> Draft | None:
    with suppress(UserError):  # It is told to whoever asks for that incident.
        return shelf.read(number)
    return None
