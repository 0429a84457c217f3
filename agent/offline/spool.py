"""Rows in time order, however they came. They wait in a temporary database, so memory stays constant."""

import math
import sqlite3
import weakref
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby, repeat
from operator import itemgetter

import numpy as np

from agent.errors import UserError
from agent.frame import Array, Frame

MICROSECONDS = 1e6
FRAME_CELLS = 2**16
MAX_FRAME_ROWS = 4096


class Spool:
    """Of rows with the same time, the first is kept; a later one with other values is a clash."""

    def __init__(self, frames: Iterable[Frame]) -> None:
        self._database = sqlite3.connect("")  # On disk, and gone however the process ends.
        weakref.finalize(self, self._database.close)
        self._database.execute(
            "CREATE TABLE rows (time INTEGER PRIMARY KEY, layout, cells, clashes DEFAULT 0)"
        )
        self._layouts: dict[tuple[str, ...], int] = {}
        self.given = self.backward_steps = 0
        previous = -math.inf
        try:
            for frame in filter(len, frames):
                self._add(frame)
                self.backward_steps += int((np.diff(frame.times, prepend=previous) < 0).sum())
                self.given, previous = self.given + len(frame), frame.times[-1]
        except sqlite3.OperationalError as error:
            raise UserError(f"cannot hold the rows in a temporary file ({error}); set TMPDIR") from None
        totals = self._database.execute("SELECT count(*), sum(clashes), min(time), max(time) FROM rows")
        self.rows, self.clashes, first, last = (int(total or 0) for total in totals.fetchone())
        self.first, self.last = first / MICROSECONDS, last / MICROSECONDS

    def rename(self, names: Mapping[str, str]) -> None:
        self._layouts = {tuple(names[name] for name in old): place for old, place in self._layouts.items()}

    def times(self) -> Iterator[Array]:
        cursor = self._database.execute("SELECT time FROM rows ORDER BY time")
        while rows := cursor.fetchmany(MAX_FRAME_ROWS):
            yield np.array([time for (time,) in rows]) / MICROSECONDS

    def frames(self, names: tuple[str, ...]) -> Iterator[Frame]:
        """A column that some rows lack is missing there."""
        layouts = list(self._layouts)
        widest = max(map(len, [names, *layouts]))
        cursor = self._database.execute("SELECT time, layout, cells FROM rows ORDER BY time")
        while batch := cursor.fetchmany(min(MAX_FRAME_ROWS, 1 + FRAME_CELLS // widest)):
            times, values, start = np.array([row[0] for row in batch]), np.empty((len(batch), len(names))), 0
            for layout, group in groupby(batch, itemgetter(1)):
                cells = [row[2] for row in group]
                stored = np.frombuffer(b"".join(cells)).reshape(len(cells), -1)
                padded = np.column_stack([stored, np.full(len(cells), np.nan)])
                places = {name: place for place, name in enumerate(layouts[layout])}
                values[start : start + len(cells)] = padded[:, [places.get(name, -1) for name in names]]
                start += len(cells)
            yield Frame(times / MICROSECONDS, values, names)

    def _add(self, frame: Frame) -> None:
        layout = self._layouts.setdefault(frame.names, len(self._layouts))
        times = np.rint(frame.times * MICROSECONDS).astype(np.int64).tolist()
        cells = map(np.ndarray.tobytes, np.where(np.isfinite(frame.values), frame.values, np.nan))
        self._database.executemany(
            "INSERT INTO rows (time, layout, cells) VALUES (?, ?, ?) "
            "ON CONFLICT (time) DO UPDATE SET clashes = clashes + (cells != excluded.cells)",
            zip(times, repeat(layout), cells),
        )
