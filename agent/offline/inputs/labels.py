"""What really happened: a column of labels, or a file of incidents' start and end times."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from agent.errors import UserError
from agent.frame import Array, Counts, Mask
from agent.offline.inputs.history import History
from agent.offline.terminal import tell
from agent.schema import DAY
from agent.sources.table.layout import column_names
from agent.sources.table.lines import Lines, Row
from agent.sources.table.options import TableOptions
from agent.sources.table.times import TimeError, TimeReader, looks_like_date
from agent.sources.text import open_text, source_name

_EDGES = {"start": r"(start|begin|from)", "end": r"(end|stop|to|until)"}
_YES, _NO = ("yes", "y", "true", "1"), ("no", "n", "false", "0", "")
_EDGE_NAME = r"(incident[ _]?)?{}(ed|s)?([ _-]?(at|ts|date|time|datetime|timestamp))?( ?[\[(].*[\])])?"


@dataclass(frozen=True)
class Truth:
    """One entry for each row of a history. Only the rows that are `scored` count."""

    times: Array
    anomalous: Mask
    scored: Mask
    spans: Array  # Each incident's first and last time. Of independent rows, each anomalous one is its own.
    timed: bool

    def where(self, chosen: Mask) -> Truth:
        rows = self.times[chosen], self.anomalous[chosen], self.scored[chosen]
        return Truth(*rows, self.spans, self.timed)

    def scoring(self, chosen: Mask) -> Truth:
        return Truth(self.times, self.anomalous, self.scored & chosen, self.spans, self.timed)

    @property
    def incidents(self) -> Array:
        """Those within the scored rows."""
        times = self.times[self.scored]
        if not self.timed or not len(times):
            return np.repeat(self.times[self.scored & self.anomalous][:, None], 2, axis=1)
        within: Mask = (self.spans[:, 1] >= times[0]) & (self.spans[:, 0] <= times[-1])
        return self.spans[within]


def runs(flags: Mask) -> tuple[Counts, Counts]:
    """The first and the last row of each unbroken stretch."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    return edges[::2], edges[1::2] - 1


def truth_of(history: History, spans: Array | None) -> Truth:
    """Without spans or a column of labels, every row counts as normal. An empty label is not scored."""
    times = history.times()
    if spans is not None and not history.timed:
        raise UserError(f"{history.source}: start and end times need a time column")
    if spans is None and history.label:
        labels = np.concatenate([frame.values[:, 0] for frame in history.spool.frames((history.label,))])
        if len(odd := labels[(labels != 0) & (labels != 1) & (labels == labels)]):
            raise UserError(
                f"{history.source}: {history.label!r} holds {odd[0]:g}; use 1 for an anomaly, else 0"
            )
        if (labels == 1).any() and not (labels == 0).any() and np.isnan(labels).any():
            tell(f"{history.source}: {history.label!r} marks only anomalies, so its empty cells count as 0")
            labels = np.nan_to_num(labels)
        return Truth(
            times, labels == 1, labels == labels, times[np.transpose(runs(labels == 1))], history.timed
        )
    spans = np.empty((0, 2)) if spans is None else spans
    begun, ended = np.searchsorted(spans[:, 0], times, "right"), np.searchsorted(np.sort(spans[:, 1]), times)
    return Truth(times, begun > ended, np.ones(len(times), bool), spans, history.timed)


def read_spans(path: Path, options: TableOptions) -> Array:
    """In order of their starts. Both ends belong to an incident, as does all of a day that ends it."""
    with open_text(path) as file:
        lines = Lines(file, source_name(path))
        rows: list[Row] = []
        while (chunk := lines.take())[1]:
            rows += lines.rows(*chunk)
    if not (rows := [row for row in rows if row[1] != ["```"]]):  # That ends what was pasted from a chat.
        tell(f"{lines.name}: it lists no incident, so every row counts as normal")
    rows = _without_expected(rows, lines)
    edges = [_places(lines, edge) for edge in _EDGES]
    cells = [" ".join(row[p] for p in places if p < len(row)).strip() for _, row in rows for places in edges]
    # The input's format settles only day or month first here; incidents are often typed in another way.
    form = options.time_format if options.time_format in ("day-first", "month-first", "s", "excel") else None
    clock = TimeReader(options.timezone, form, lines.heading(edges[0]))
    try:
        spans = clock.read(cells).reshape(-1, 2)
    except TimeError as error:
        raise lines.error(rows[error.index // 2][0], f"{cells[error.index]!r} {error}") from None
    for index in np.flatnonzero(np.isnan(spans))[:1]:
        raise lines.error(rows[index // 2][0], f"{cells[index][:40]!r} is not a time")
    spans[:, 1] += [(DAY - 1e-3) * _is_a_day(cell) for cell in cells[1::2]]
    for index in np.flatnonzero(spans[:, 0] > spans[:, 1])[:1]:
        raise lines.error(rows[index][0], "this incident ends before it starts")
    for note in clock.notes.values():
        tell(f"{lines.name}: {note}")
    return np.unique(spans, axis=0)


def _without_expected(rows: list[Row], lines: Lines) -> list[Row]:
    """Those that `hostsigma incident` marks as expected were no incidents."""
    names = [name.lower() for name in column_names(lines.header)]
    if "expected" not in names:
        return rows
    answers = [(row, "".join(row[1][names.index("expected") :][:1]).strip().lower()) for row in rows]
    for (line, _), answer in answers:
        if answer not in _YES + _NO:
            raise lines.error(line, f"`expected` is {answer[:40]!r}; use yes or no")
    return [row for row, answer in answers if answer in _NO]


def _places(lines: Lines, edge: str) -> list[int]:
    """One column, or a date's and then a time of day's."""
    names, pattern = column_names(lines.header), re.compile(_EDGE_NAME.format(_EDGES[edge]), re.I)
    if not (places := [place for place, name in enumerate(names) if pattern.fullmatch(name)]):
        raise lines.error(lines.header_line, f"needs a column named {edge}")
    days = [place for place in places if names[place].lower().endswith("date")]
    if len(places) > 1 + len(days[:1]):
        raise lines.error(lines.header_line, f"several columns may be the {edge}; keep one")
    return sorted(places, key=lambda place: place not in days)


def _is_a_day(cell: str) -> bool:
    return looks_like_date(cell) and not re.search(r":|[0-9]t[0-9]", cell, re.I)
