"""Follow the live pipeline, and keep each incident's record. Any thread may call it.

Samples go to the journal about once a minute. An incident's own file is written as it opens and once it is
over, and in between only before the journal would lose what the file lacks.
"""

import logging
import math
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

from agent.accounting.ledger import Ledger
from agent.daemon.records.draft import Draft, begin, end_of
from agent.daemon.records.recent import Recent, as_points
from agent.daemon.records.recovery import Recovered
from agent.daemon.records.shelf import Shelf
from agent.features.settings import FeatureSettings
from agent.incidents.incident import Event, Incident, Tier
from agent.incidents.story import Moment
from agent.pipeline import EarlyJudgement
from agent.record.curves import Curves
from agent.record.ledgers import culprits_of, usage_of
from agent.record.record import kept_until
from agent.store.journal import PAGES, Entry, pages_for
from agent.store.record_format import pack_curves, pack_story, unpack_curves

# Between two entries. The first leaves less than a minute to a power cut, and costs 8 MB a day.
CALM_SECONDS, CRITICAL_SECONDS = 45, 15
COARSER = (5, 15, CALM_SECONDS)  # Seconds a row, for a calm host whose samples would not fit in one page.
MOST_CULPRITS = 8
RESTORED_PIECES = 60
MOST_PIECES = 1000  # Of a draft that the shelf has not thinned, as on a disk that hangs.

log = logging.getLogger(__name__)


class Keeper:
    """Without a shelf, it keeps only the recent past and the latest incident."""

    def __init__(self, step: float, shelf: Shelf | None = None, recovered: Recovered | None = None) -> None:
        self._step, self._shelf, self._lock = step, shelf, threading.Lock()
        self._recent = Recent(step, recovered.pieces[-RESTORED_PIECES:] if recovered else ())
        self._ledger, self._last_cut, self._has_failed = Ledger(), -math.inf, False
        self._draft: Draft | None = None
        self._take_up(recovered.drafts[0] if recovered and recovered.drafts else None)
        self._latest = (recovered and end_of(*recovered.pieces)) or -math.inf

    def add(
        self,
        latest: EarlyJudgement,
        features: Mapping[str, FeatureSettings],
        incident: Incident | None,
        ledger: Ledger,
        events: Iterable[Event],
    ) -> None:
        """`incident` is the open one."""
        with self._carefully():
            frame, self._ledger = latest.frame, ledger
            is_set_back, self._latest = frame.times.item(0) <= self._latest, frame.times.item(-1)
            if is_set_back or not self._recent.has_columns_of(frame):
                self._cut()
            if is_set_back and self._draft and self._draft.story.incident.end is not None:
                self._put_away()  # Or what follows would take the place of its samples.
            self._recent.add(frame, latest.verdict, features)
            has_news = self._follow(events, incident)
            if latest.reboots and (draft := self._draft):
                self._draft = draft.with_news(Moment(latest.reboots[-1], "the host booted"))
            is_critical = incident and latest.verdict.tier.item(-1) == Tier.CRITICAL
            waited = abs(frame.times.item(-1) - self._last_cut) + self._step
            if has_news or waited >= (CRITICAL_SECONDS if is_critical else CALM_SECONDS):
                self._cut()

    def note(self, events: Iterable[Event]) -> None:
        """Those that come between two blocks."""
        with self._carefully():
            if self._follow(events, None):
                self._cut()

    def finish(self) -> None:
        with self._carefully():
            self._unfiled_pages = math.inf
            self._cut(is_last=True)
        if self._shelf:
            self._shelf.finish()

    def history(self) -> Curves:
        with self._lock:
            pieces, waiting = self._recent.pieces, self._recent.waiting()
        return as_points(pieces, waiting, self._step)

    def draft(self) -> Draft | None:
        """Up to the latest sample."""
        with self._lock:
            return self._draft and self._draft.with_piece(pack_curves([self._recent.waiting()]))

    @contextmanager
    def _carefully(self) -> Iterator[None]:
        """The verdict does not depend on the record, and must not lose what it has learned."""
        with self._lock:
            try:
                yield
            except Exception:
                if not self._has_failed:
                    log.exception("keeping the record failed, and starts afresh")
                self._recent, self._has_failed = Recent(self._step), True
                self._take_up(None)

    def _take_up(self, draft: Draft | None) -> None:
        self._draft, self._unfiled_pages = draft, math.inf
        self._culprits: dict[str, tuple[str, str]] = {}
        usage = (curves for piece in (draft.pieces if draft else ()) for curves in unpack_curves(piece)[1:])
        self._used_until = {curves.names[0]: curves.times.item(-1) for curves in usage}

    def _follow(self, events: Iterable[Event], incident: Incident | None) -> bool:
        """Whether there is news."""
        has_news = False
        for event in events:
            self._draft = self._draft_of(event.incident)
            self._draft, has_news = self._draft._replace(story=self._draft.story.after(event)), True
        if incident:
            self._draft = self._draft_of(incident).with_incident(incident)
        return has_news

    def _draft_of(self, incident: Incident) -> Draft:
        if self._draft and self._draft.number == incident.number:
            return self._draft
        self._put_away()
        return begin(incident, self._step, self._recent.pieces, self._ledger)

    def _put_away(self) -> None:
        if self._draft and self._shelf:
            self._shelf.file(self._draft.with_piece(pack_curves([self._recent.waiting()])))
        self._take_up(None)

    def _cut(self, is_last: bool = False) -> None:
        curves, piece = self._recent.cut()
        if len(curves):
            self._last_cut = curves.times.item(-1)
        if not (draft := self._draft):
            self._log(Entry(_for_a_calm_host(curves, piece), is_last))
            return
        piece = pack_curves([curves, *usage]) if (usage := self._new_usage()) else piece
        draft = (self._shelf.lightened(draft) if self._shelf else draft).with_piece(piece)
        self._draft = draft.thinned() if len(draft.pieces) > MOST_PIECES else draft
        self._log(Entry(content := pack_story(draft.story) + piece, is_last))
        self._unfiled_pages += pages_for(content)
        if self._last_cut >= kept_until(draft.story):
            self._put_away()
        elif self._shelf and self._unfiled_pages > PAGES / 2:
            self._shelf.file(self._draft)
            self._unfiled_pages = 0

    def _new_usage(self) -> list[Curves]:
        for name, key in culprits_of(self._draft.story.incident) if self._draft else ():
            if len(self._culprits) < MOST_CULPRITS:
                self._culprits[name] = key
        ledger, until = self._ledger, self._used_until
        found = [
            usage_of(ledger, name, key, until.get(name, -math.inf)) for name, key in self._culprits.items()
        ]
        usage = list(filter(len, found))
        until.update({curves.names[0]: curves.times.item(-1) for curves in usage})
        return usage

    def _log(self, entry: Entry) -> None:
        if self._shelf:
            self._shelf.log(entry)


def _for_a_calm_host(curves: Curves, piece: bytes) -> bytes:
    """The finest of those that take the fewest pages."""
    choices = [pack_story(None) + piece]
    for seconds in COARSER:
        if pages_for(choices[-1]) > 1:
            choices.append(
                pack_story(None) + pack_curves([curves.merged((curves.times - curves.times[0]) // seconds)])
            )
    return min(choices, key=pages_for)
