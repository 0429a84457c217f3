"""The journal and the archive, written on a thread of their own. A fault there stops nothing."""

import logging
import threading
from collections import deque
from pathlib import Path

from agent.daemon.records.draft import Draft
from agent.errors import cause_of
from agent.runtime.worker import Worker
from agent.store.archive import Archive, Filed, Summary
from agent.store.journal import JOURNAL_BYTES, PAGES, Entry, Journal

FOLDER, JOURNAL_FILE = "incidents", "journal"
# While the disk is full, they wait in memory: this many stories, and the curves of the newest.
STORIES_WAITING, CURVES_WAITING = 200, 5
EXIT_SECONDS = 10

log = logging.getLogger(__name__)


class Shelf:
    def __init__(self, state_folder: Path, megabytes: float) -> None:
        self.megabytes, self.is_failing = megabytes, False
        self.archive = Archive(state_folder / FOLDER)
        self.journal = Journal(self.archive.folder / JOURNAL_FILE)
        self._worker = Worker("records", backlog=1)
        self._entries: deque[Entry] = deque(maxlen=PAGES)
        self._waiting: dict[int, Draft] = {}
        self._lock = threading.Lock()  # For `_waiting`, and never held while the disk is asked.
        self._pruned_to = 0.0
        # The last pieces that were thinned, before and after.
        self._thinned: tuple[tuple[bytes, ...], tuple[bytes, ...]] = (), ()

    def log(self, entry: Entry) -> None:
        self._entries.append(entry)
        self._worker.submit(self._write)

    def file(self, draft: Draft) -> None:
        with self._lock:
            self._waiting[draft.number] = draft
            self._waiting = {
                number: each if place < CURVES_WAITING or not each.pieces else Draft(each.story)
                for place, (number, each) in enumerate(sorted(self._waiting.items(), reverse=True))
                if place < STORIES_WAITING
            }
        self._worker.submit(self._write)

    def read(self, number: int) -> Draft | None:
        if draft := self._unwritten().get(number):
            return draft
        filed = self.archive.read(number)
        return filed and Draft(filed.story, (filed.curves,) if filed.curves else ())

    def summaries(self) -> dict[int, Summary | None]:
        waiting = {number: Summary.of(draft.story.incident) for number, draft in self._unwritten().items()}
        return {**self.archive.summaries(), **waiting}

    def lightened(self, draft: Draft) -> Draft:
        """With its first pieces as one, if this has thinned them for its file."""
        before, after = self._thinned
        if not before or draft.pieces[: len(before)] != before:
            return draft
        return draft._replace(pieces=(*after, *draft.pieces[len(before) :]))

    def finish(self) -> None:
        self._worker.finish(EXIT_SECONDS)

    def _unwritten(self) -> dict[int, Draft]:
        with self._lock:
            return dict(self._waiting)

    def _write(self) -> None:
        errors = []
        for step in (self._write_journal, self._write_archive):
            try:
                self.archive.folder.mkdir(mode=0o700, exist_ok=True)
                step()
            except (OSError, MemoryError) as error:
                errors.append(cause_of(error))
        if errors and not self.is_failing:
            log.error("cannot write the incidents' records in %s: %s", self.archive.folder, errors[0])
        elif self.is_failing and not errors:
            log.info("the incidents' records are being written again")
        self.is_failing = bool(errors)

    def _write_journal(self) -> None:
        if entries := [self._entries.popleft() for _ in range(len(self._entries))]:
            self.journal.append(entries)

    def _write_archive(self) -> None:
        cap = 1e6 * self.megabytes - JOURNAL_BYTES
        if cap != self._pruned_to:
            self.archive.prune(cap)
            self._pruned_to = cap
        for _, draft in sorted(self._unwritten().items()):
            thinned = draft.thinned()
            if thinned is not draft:
                self._thinned = draft.pieces, thinned.pieces
                self._replace(draft, thinned)
            self.archive.write(Filed(thinned.story, b"".join(thinned.pieces)), cap)
            self._replace(thinned, None)

    def _replace(self, draft: Draft, successor: Draft | None) -> None:
        """Unless a newer one has come meanwhile."""
        with self._lock:
            if self._waiting.get(draft.number) is draft:
                del self._waiting[draft.number]
                self._waiting |= {draft.number: successor} if successor else {}
