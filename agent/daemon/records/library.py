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
from agent.daemon.records.recovery import as_left
from agent.daemon.records.shelf import Shelf
from agent.errors import UserError
from agent.incidents.incident import Incident
from agent.record.curves import HIGH, LOW, MEAN, Curves
from agent.record.record import BEFORE, Record
from agent.runtime.control import Commands
from agent.store.archive import Summary
from agent.text import as_cell

SKETCH_POINTS = 60

Document = dict[str, Any]


class Library:
    """`drafts` gives the records that are newer than their files."""

    def __init__(
        self, shelf: Shelf, answers: Answers, drafts: Callable[[], list[Draft]], zone: str | None = None
    ) -> None:
        self._shelf, self._answers, self._drafts, self.zone = shelf, answers, drafts, zone

    @classmethod
    def without_agent(cls, state_folder: Path) -> Library:
        shelf = Shelf(state_folder, math.inf)
        return cls(shelf, Answers(state_folder), lambda: as_left(shelf))

    def commands(self) -> Commands:
        return {"incidents": self.listing, "story": self.story, "samples": self.samples, "page": self.page}

    def listing(self) -> Document:
        """Newest first."""
        expected = {incident.number: incident for incident in self._answers.expected}
        summaries = self._shelf.summaries()
        summaries |= {n: Summary.of(incident) for n, incident in expected.items() if not summaries.get(n)}
        summaries |= {draft.number: Summary.of(draft.story.incident) for draft in self._drafts()}
        known = sorted(filter(None, summaries.values()), reverse=True)
        return {
            "incidents": [each._asdict() | {"expected": each.number in expected} for each in known],
            "unreadable": [str(self._shelf.archive.path_of(n)) for n, each in summaries.items() if not each],
        }

    def record(self, number: int) -> Record:
        newer = (draft for draft in self._drafts() if draft.number == number)
        if not (draft := next(newer, None) or self._shelf.read(number)):
            raise NoSuchIncidentError(f"there is no incident {number}; `hostsigma incident` lists them")
        return draft.record()

    def is_expected(self, incident: Incident) -> bool:
        return any(each.number == incident.number for each in self._answers.expected)

    def story(self, number: int) -> Document:
        record = self.record(number)
        story, incident, curves = record.story, record.story.incident, record.curves
        drawn = [curves.only([name]) for name in record.leading_features]
        return incident.to_document() | {
            "host": story.host,
            "tier": incident.tier.name.lower(),
            "course": incident.course,
            "expected": self.is_expected(incident),
            "moments": [asdict(moment) for moment in story.moments],
            "span": record.span if len(curves) else None,
            "curves": [_sketch(each, record) for each in (*drawn, *record.usage[:1]) if drawn],
        }

    def samples(self, number: int) -> str:
        """Without the far past, since `replay` takes its step from the first rows."""
        record, text = self.record(number), io.StringIO()
        curves = record.curves.between(record.story.incident.start - BEFORE * record.story.step, math.inf)
        if not len(curves):
            raise UserError(f"the samples of incident {number} are not kept")
        csv.writer(text, lineterminator="\n").writerow(["timestamp", *map(as_cell, curves.names)])
        form = "%.3f" + ",%.4g" * len(curves.names) + "\n"
        rows = np.column_stack([curves.times, curves.table[MEAN]]).tolist()
        return text.getvalue() + "".join(form % tuple(row) for row in rows).replace("nan", "")

    def page(self, number: int, is_served: bool = False) -> str:
        from agent.pages.incident import incident_page  # Only once someone looks, as it takes memory.

        record = self.record(number)
        is_expected = self.is_expected(record.story.incident)
        return incident_page(record, self.zone, is_expected, is_served)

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
