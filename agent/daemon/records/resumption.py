"""What became of the last run's incidents, and whether the host has crashed since.

The state may be hours older than the records, so it learns from them what it has missed.
"""

import logging
import math
import socket
from dataclasses import replace

from agent.accounting.ledger import Ledger
from agent.daemon.records.draft import Draft, begin, end_of
from agent.daemon.records.recovery import CUT_OFF, Recovered, readable, recover
from agent.daemon.records.shelf import Shelf
from agent.frame import Frame
from agent.incidents.incident import CRASH, Incident
from agent.incidents.log import KEPT_INCIDENTS, IncidentLog
from agent.incidents.story import Moment, Story
from agent.pipeline import State
from agent.record.curves import MEAN
from agent.schema import MINUTE
from agent.store.record_format import unpack_curves
from agent.text import local_time

UPTIME, ROUNDING = "uptime_seconds", 0.999
SHORT_ABSENCE = 10 * MINUTE  # After a kill, an incident goes on only if the agent is back within this.

log = logging.getLogger(__name__)


def resume(shelf: Shelf, state: State, first: Frame) -> tuple[State, Recovered]:
    """Of the drafts that it gives, there is at most one, which the keeper goes on with."""
    found, incidents = recover(shelf), IncidentLog(state.incidents)
    known, drafts = incidents.current, {draft.number: draft for draft in found.drafts}
    _file_earlier_incidents(shelf, state)
    for missed in _missed(shelf, incidents, drafts):
        incidents.close(missed.start, "dismissed")
        incidents.adopt(_as_far_as_known(missed, known))
    if found.cut_off_at and _has_booted_since(found.cut_off_at, found.pieces[-1], first):
        if _note_crash(incidents, found.cut_off_at):
            ledger = state.ledger or Ledger()
            drafts[incidents.total] = begin(incidents.incidents[-1], state.step, found.pieces, ledger)
    elif (incident := incidents.current) and (draft := drafts.get(incident.number)):
        is_known = bool(known and known.number == incident.number)
        drafts[draft.number] = _after_absence(
            incidents, draft, is_known, found.cut_off_at, first.times.item(0)
        )
    if known and not incidents.current:
        state = state.as_of_long_ago()  # Or the harms that it remembers would open another at once.

    for each in incidents.incidents:
        if draft := drafts.get(each.number):
            drafts[each.number] = draft.with_incident(each)
    for draft in drafts.values():
        shelf.file(draft)
    going_on = tuple(draft for draft in drafts.values() if draft.number == incidents.total)
    return replace(state, incidents=tuple(incidents.incidents)), found._replace(drafts=going_on)


def _note_crash(incidents: IncidentLog, time: float) -> bool:
    """It ends the open incident, or else is one of its own. Gives whether it is."""
    if any(each.outcome == "crashed" and each.end == time for each in incidents.incidents):
        return False
    if is_its_own := not incidents.current:
        incidents.open(time)
    incidents.close(time, "crashed")
    log.warning(
        "%s after %s; `hostsigma incident %d` has its last minutes", CRASH, local_time(time), incidents.total
    )
    return is_its_own


def _after_absence(
    incidents: IncidentLog, draft: Draft, is_known: bool, cut_off_at: float | None, now: float
) -> Draft:
    """The open incident ends with its record, unless the verdict can go on with it."""
    if not is_known or (cut_off_at and abs(now - cut_off_at) > SHORT_ABSENCE):
        incidents.close(end_of(*draft.pieces) or now, "dismissed")
    return draft.with_news(Moment(cut_off_at, CUT_OFF)) if cut_off_at else draft


def _has_booted_since(time: float, last_piece: bytes, first: Frame) -> bool:
    """By the clock, or else by the uptime, since a host may boot with its clock behind."""
    if UPTIME not in first.names:
        return False
    uptime = first.values.item(0, first.names.index(UPTIME))
    before = max(unpack_curves(last_piece)[0].only([UPTIME]).table[MEAN, -1:, 0], default=math.nan)
    return bool(first.times.item(0) - uptime > time or uptime < ROUNDING * before)


def _missed(shelf: Shelf, known: IncidentLog, drafts: dict[int, Draft]) -> list[Incident]:
    """Those that the records know better than the state, oldest first."""
    first = known.total + (not known.current)
    numbers = sorted(number for number in {*shelf.archive.numbers(), *drafts} if number >= first)
    found = {number: drafts.get(number) or readable(shelf, number) for number in numbers[-KEPT_INCIDENTS:]}
    missed = [draft.story.incident for draft in found.values() if draft]
    if numbers and numbers[-1] > known.total and not found[numbers[-1]]:  # Its number is taken all the same.
        time = shelf.archive.path_of(numbers[-1]).lstat().st_mtime
        missed.append(Incident(numbers[-1], time, 0, False, (), (), end=time, outcome="dismissed"))
    return missed


def _as_far_as_known(incident: Incident, known: Incident | None) -> Incident:
    """The verdict would drop a lasting harm that it has no finding of. As an ended one, it stays."""
    lasting = {harm.feature for harm in (known.harms if known else ()) if not harm.ended}
    harms = (harm if harm.feature in lasting else replace(harm, ended=True) for harm in incident.harms)
    return replace(incident, harms=tuple(harms))


def _file_earlier_incidents(shelf: Shelf, state: State) -> None:
    """Those that a release without records has left in the state."""
    newest = max(shelf.archive.numbers(), default=0)
    for incident in state.incidents:
        if incident.number > newest and incident.end is not None:
            shelf.file(Draft(Story(incident, state.step, socket.gethostname())))
