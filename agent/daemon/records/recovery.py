"""What the last run left in the journal and the archive, and what became of its incidents."""

import logging
import math
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from agent.accounting.ledger import Ledger
from agent.daemon.records.draft import Draft, begin
from agent.daemon.records.shelf import Shelf
from agent.errors import UserError
from agent.incidents.incident import CRASH, Incident
from agent.incidents.log import KEPT_INCIDENTS, IncidentLog
from agent.incidents.story import Story
from agent.pipeline import State
from agent.store.archive import Filed
from agent.store.record_format import unpack_curves, unpack_story
from agent.text import local_time

log = logging.getLogger(__name__)


class Recovered(NamedTuple):
    pieces: tuple[bytes, ...] = ()  # All that the journal has, oldest first.
    draft: Draft | None = None  # The record that was not finished.
    cut_off_at: float | None = None  # The last sample, if the agent did not stop in good order.


def recover(shelf: Shelf) -> Recovered:
    """It only reads."""
    try:
        entries = shelf.journal.read()
    except OSError:
        entries = []
    told = [unpack_story(entry.content) for entry in entries]
    pieces = tuple(piece for _, piece in told)
    cut_off_at = _end_of(*pieces[-2:]) if entries and not entries[-1].is_last else None
    story = next((story for story, _ in reversed(told) if story), None)
    newest = max([*shelf.archive.numbers(), story.incident.number if story else 0])
    filed = _read(shelf, newest)
    if not (story and story.incident.number == newest):
        story = filed and filed.story
    is_finished = filed and filed.story.incident.end is not None and not (told and told[-1][0])
    if not story or is_finished:
        return Recovered(pieces, None, cut_off_at)
    filed_until = (filed and _end_of(filed.curves)) or -math.inf
    lacking = [piece for piece in pieces if (_end_of(piece) or math.inf) > filed_until]
    return Recovered(pieces, Draft(story, (filed.curves if filed else b"", *lacking)), cut_off_at)


def resume(shelf: Shelf, state: State, booted_at: float) -> tuple[State, Recovered]:
    """The state may be an hour older than the records, so it learns from them what it has missed."""
    found = recover(shelf)
    has_crashed = found.cut_off_at is not None and booted_at > found.cut_off_at
    incidents, draft = IncidentLog(state.incidents), found.draft
    for incident in _missed(shelf, incidents, draft):
        is_resumed = incidents.current and incidents.current.number == incident.number
        incidents.close(incident.start, "dismissed")
        incidents.adopt(incident)
        if not is_resumed:  # The verdict knows nothing of it, and opens another if the trouble lasts.
            end = (draft and _end_of(*draft.pieces[-2:])) or incident.start
            incidents.close(end, "rebooted" if has_crashed else "dismissed")
    was_open = draft and draft.story.incident.end is None
    if draft and incidents.total == draft.story.incident.number:
        draft = draft._replace(story=replace(draft.story, incident=incidents.incidents[-1]))
    _file_earlier_incidents(shelf, state)

    if has_crashed and (time := found.cut_off_at) and not (draft and draft.story.crashed_at == time):
        if not (draft and was_open):
            if draft:
                shelf.file(draft.filed())
            incidents.close(time, "rebooted")
            incidents.open(time)
            incidents.close(time, "rebooted")
            story = Story(incidents.incidents[-1], state.step)
            draft = begin(story, found.pieces, state.ledger or Ledger())
        draft = draft._replace(story=replace(draft.story, crashed_at=time))
        number = draft.story.incident.number
        log.warning(
            "%s after %s; `hostsigma incident %d` has its last minutes", CRASH, local_time(time), number
        )
    return replace(state, incidents=tuple(incidents.incidents)), found._replace(draft=draft)


def _missed(shelf: Shelf, known: IncidentLog, draft: Draft | None) -> list[Incident]:
    """Those that the records know better than the state, oldest first."""
    first = known.total + (not known.current)
    numbers = [number for number in shelf.archive.numbers()[-KEPT_INCIDENTS:] if number >= first]
    stories = {number: filed.story if (filed := _read(shelf, number)) else None for number in numbers}
    if draft and draft.story.incident.number >= first:
        stories[draft.story.incident.number] = draft.story
    return [story.incident for story in stories.values() if story]


def _file_earlier_incidents(shelf: Shelf, state: State) -> None:
    """Those that a release without records has left in the state."""
    newest = max(shelf.archive.numbers(), default=0)
    for incident in state.incidents:
        if incident.number > newest and incident.end is not None:
            shelf.file(Filed(Story(incident, state.step), b""))


def _read(shelf: Shelf, number: int) -> Filed | None:
    with suppress(UserError):  # It is told to whoever asks for that incident.
        return shelf.archive.read(number)
    return None


def _end_of(*pieces: bytes) -> float | None:
    """The time of the last sample in them."""
    features = [curves for piece in pieces for curves in unpack_curves(piece)[:1] if len(curves)]
    return features[-1].times.item(-1) if features else None
