"""Hand out the incidents: as documents for the terminal, as CSV, and as pages."""

import csv
import io
import math
import socket
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from agent.accounting.concerns import way_of
from agent.daemon.records.answers import Answers
from agent.daemon.records.draft import Draft
from agent.daemon.records.recovery import recover
from agent.daemon.records.shelf import Shelf
from agent.errors import UserError
from agent.incidents.incident import Incident
from agent.record.curves import HIGH, LOW, MEAN, NO_CURVES, Curves
from agent.record.record import Record
from agent.runtime.control import Commands
from agent.store.archive import MALFORMED, Filed, Summary
from agent.store.record_format import unpack_curves
from agent.text import as_cell

SKETCH_POINTS = 60

Document = dict[str, Any]


class Library:
    def __init__(
        self, shelf: Shelf, answers: Answers, draft: Callable[[], Draft | None], zone: str | None = None
    ) -> None:
        self._shelf, self._answers, self._draft, self.zone = shelf, answers, draft, zone

    @classmethod
    def without_agent(cls, state_folder: Path) -> "Library":
        shelf = Shelf(state_folder, math.inf)
        return cls(shelf, Answers(state_folder), lambda: recover(shelf).draft)

    def commands(self) -> Commands:
        return {"incidents": self.listing, "story": self.story, "samples": self.samples, "page": self.page}

    def listing(self) -> Document:
        """Newest first."""
        expected = {incident.number: incident for incident in self._answers.expected}
        summaries = self._shelf.summaries()
        summaries |= {n: Summary.of(incident) for n, incident in expected.items() if not summaries.get(n)}
        if draft := self._draft():
            summaries[draft.story.incident.number] = Filed(draft.story, b"").summary
        known = sorted(filter(None, summaries.values()), reverse=True)
        return {
            "incidents": [each._asdict() | {"expected": each.number in expected} for each in known],
            "unreadable": [str(self._shelf.archive.path_of(n)) for n, each in summaries.items() if not each],
        }

    def record(self, number: int) -> Record:
        if (draft := self._draft()) and draft.story.incident.number == number:
            return draft.record()
        if not (filed := self._shelf.read(number)):
            raise NoSuchIncidentError(f"there is no incident {number}; `hostsigma incident` lists them")
        try:
            curves, *usage = unpack_curves(filed.curves) or [NO_CURVES]
        except MALFORMED:  # The story has a checksum of its own.
            curves, usage = NO_CURVES, []
        return Record(filed.story, curves, tuple(usage))

    def is_expected(self, incident: Incident) -> bool:
        return any(each.number == incident.number for each in self._answers.expected)

    def story(self, number: int) -> Document:
        record = self.record(number)
        story, incident, curves = record.story, record.story.incident, record.curves
        drawn = [curves.only([name]) for name in record.leading_features]
        return incident.to_document() | {
            "host": socket.gethostname(),
            "tier": incident.tier.name.lower(),
            "course": incident.course,
            "expected": self.is_expected(incident),
            "crashed_at": story.crashed_at,
            "moments": [asdict(moment) for moment in story.moments],
            "span": record.span if len(curves) else None,
            "curves": [_sketch(each, record) for each in (*drawn, *record.usage[:1]) if drawn],
        }

    def samples(self, number: int) -> str:
        """From the first one that is kept whole, since `replay` takes its step from the first rows."""
        record = self.record(number)
        if not len(whole := np.flatnonzero(record.curves.seconds <= 1.5 * record.story.step)):
            raise UserError(f"the samples of incident {number} are not kept")
        curves, text = record.curves[whole.item(0) :], io.StringIO()
        csv.writer(text, lineterminator="\n").writerow(["timestamp", *map(as_cell, curves.names)])
        form = "%.3f" + ",%.4g" * len(curves.names) + "\n"
        rows = np.column_stack([curves.times, curves.table[MEAN]]).tolist()
        return text.getvalue() + "".join(form % tuple(row) for row in rows).replace("nan", "")

    def page(self, number: int, is_served: bool = False) -> str:
        from agent.pages.incident import incident_page  # Only once someone looks, as it takes memory.

        record = self.record(number)
        is_expected = self.is_expected(record.story.incident)
        return incident_page(record, socket.gethostname(), self.zone, is_expected, is_served)

    def list_page(self) -> str:
        from agent.pages.listing import listing_page

        return listing_page(self.listing(), socket.gethostname(), self.zone)


class NoSuchIncidentError(UserError):
    pass


def _sketch(curves: Curves, record: Record) -> Document:
    """Of its one column, in even slots."""
    (name,), (start, end), incident = curves.names, record.span, record.story.incident
    shown = curves.between(start, end)
    edges = np.linspace(start, end, SKETCH_POINTS + 1)
    # A row that was merged lies in every slot that it covers.
    covers = (shown.times >= edges[:-1, None]) & (shown.times - shown.seconds < edges[1:, None])
    lows = np.fmin.reduce(np.where(covers, shown.table[LOW, :, 0], np.nan), axis=1, initial=np.nan)
    highs = np.fmax.reduce(np.where(covers, shown.table[HIGH, :, 0], np.nan), axis=1, initial=np.nan)
    listed = {"min": lows.tolist(), "max": highs.tolist()}
    numbers = {
        key: [float(f"{v:.4g}") if math.isfinite(v) else None for v in vs] for key, vs in listed.items()
    }
    return {
        "name": name,
        "has_fallen": name in incident.features and way_of(incident.finding(name)) < 0,
        **numbers,
    }
