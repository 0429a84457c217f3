"""Rows in time order, however they came. They wait in a temporary file, so memory stays constant."""

import math
import os
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from itertools import groupby, repeat
from operator import itemgetter

import numpy as np

from agent.errors import UserError
from agent.frame import Array, Frame
from agent.offline.inputs.rewinds import MOST_BACKWARD_SHARE, rewound

MICROSECONDS = 1e6
BLOCK_CELLS = 2**16
MAX_BLOCK_ROWS = 4096

Block = tuple[Array, Array, int]  # Times, values, and the number of their set of columns.


class Spool:
    """Of rows with the same time, the first is kept; a later one with other values is a clash."""

    def __init__(self, frames: Iterable[Frame]) -> None:
        # Not /tmp, which is often memory.
        folder = os.environ.get("TMPDIR") or ("/var/tmp" if os.access("/var/tmp", os.W_OK) else None)
        self._file = tempfile.TemporaryFile(dir=folder, buffering=0)  # noqa: SIM115 (closed below)
        weakref.finalize(self, self._file.close)
        self._layouts: dict[tuple[str, ...], int] = {}
        self._blocks: list[tuple[int, int, int, int]] = []  # Offset, rows, columns and layout.
        self.rows = self.clashes = self.backward_steps = self.rewound = 0
        self.first = self.last = -math.inf
        self._is_ordered = True
        for frame in frames:
            layout = self._layouts.setdefault(frame.names, len(self._layouts))
            values = np.where(np.isfinite(frame.values), frame.values, np.nan)
            self._append(np.rint(frame.times * MICROSECONDS) / MICROSECONDS, values, layout)
        self.given = self.rows
        if not self._is_ordered:
            self._sort()

    def rename(self, names: Mapping[str, str]) -> None:
        self._layouts = {tuple(names[name] for name in old): place for old, place in self._layouts.items()}

    def times(self) -> Iterator[Array]:
        return (self._read(offset, rows) for offset, rows, _, _ in self._blocks)

    def frames(self, names: tuple[str, ...]) -> Iterator[Frame]:
        """A column that some rows lack is missing there."""
        places = [{name: place for place, name in enumerate(layout)} for layout in self._layouts]
        for times, values, layout in self._stored():
            padded = np.column_stack([values, np.full(len(times), np.nan)])
            yield Frame(times, padded.take([places[layout].get(name, -1) for name in names], axis=1), names)

    def _append(self, times: Array, values: Array, layout: int) -> None:
        if not len(times):
            return
        steps = np.diff(times, prepend=self.last)
        self._is_ordered &= bool((steps > 0).all())
        self.backward_steps += int((steps < 0).sum())
        self.first, self.last = self.first if self.rows else float(times[0]), float(times[-1])
        self.rows += len(times)
        size = _block_rows(values.shape[1])
        for rows in (slice(start, start + size) for start in range(0, len(times), size)):
            self._blocks.append((self._file.tell(), len(times[rows]), values.shape[1], layout))
            content = times[rows].tobytes() + values[rows].tobytes()
            try:
                while content:
                    content = content[self._file.write(content) :]
            except OSError as error:
                raise _no_room(error) from None

    def _read(self, offset: int, count: int) -> Array:
        return np.frombuffer(os.pread(self._file.fileno(), 8 * count, offset))

    def _stored(self) -> Iterator[Block]:
        for offset, rows, columns, layout in self._blocks:
            cells = self._read(offset, rows * (1 + columns))
            yield cells[:rows], cells[rows:].reshape(rows, columns), layout

    def _unless_rewound(self) -> Iterator[Block]:
        is_newest_first = 2 * self.backward_steps > self.rows
        odd_steps = self.rows - 1 - self.backward_steps if is_newest_first else self.backward_steps
        if not 0 < odd_steps <= MOST_BACKWARD_SHARE * self.rows:
            yield from self._stored()
            return
        as_recorded = slice(None, None, -1 if is_newest_first else 1)
        kept = ~rewound(np.concatenate(list(self.times()))[as_recorded])[as_recorded]
        self.rewound = int(np.count_nonzero(~kept))
        for times, values, layout in self._stored():
            here, kept = kept[: len(times)], kept[len(times) :]
            yield times[here], values[here], layout

    def _sort(self) -> None:
        """Through a temporary SQLite database, which also lives on disk."""
        import sqlite3

        insert = (
            "INSERT INTO rows VALUES (?, ?, ?, 0) "
            "ON CONFLICT (time) DO UPDATE SET clashes = clashes + (cells != excluded.cells)"
        )
        try:
            with closing(sqlite3.connect("")) as database:
                database.execute("CREATE TABLE rows (time INTEGER PRIMARY KEY, layout, cells, clashes)")
                for times, values, layout in self._unless_rewound():
                    keys = np.rint(times * MICROSECONDS).astype(np.int64).tolist()
                    database.executemany(insert, zip(keys, repeat(layout), map(np.ndarray.tobytes, values)))
                (self.clashes,) = database.execute("SELECT sum(clashes) FROM rows").fetchone()
                self._blocks, self.rows, self.last = [], 0, -math.inf
                self._file.seek(0)
                cursor = database.execute("SELECT time, layout, cells FROM rows ORDER BY time")
                while batch := cursor.fetchmany(_block_rows(max(map(len, self._layouts)))):
                    for layout, group in groupby(batch, itemgetter(1)):
                        stamps, _, cells = zip(*group, strict=True)
                        values = np.frombuffer(b"".join(cells)).reshape(len(cells), -1)
                        self._append(np.array(stamps) / MICROSECONDS, values, layout)
        except sqlite3.OperationalError as error:
            raise _no_room(error) from None


def _block_rows(columns: int) -> int:
    return min(MAX_BLOCK_ROWS, 1 + BLOCK_CELLS // (1 + columns))


def _no_room(error: Exception) -> UserError:
    return UserError(f"cannot hold the rows in a temporary file ({error}); point TMPDIR at a disk with room")
