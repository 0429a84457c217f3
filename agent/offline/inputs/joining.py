"""Rows in any order, each with some of the columns, as whole rows in time order."""

import sqlite3
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing
from itertools import chain, groupby, islice
from operator import itemgetter

import numpy as np

from agent.frame import Array, Counts, Frame

MICROSECONDS = 1e6

Piece = tuple[Array, Counts, Array]  # Times, the number of each row's layout, and values.


class Join:
    """Of several values for one cell the first counts, and a row with another is a clash.

    A label is the highest of its time's. The rows wait in a temporary SQLite database, which lives on disk.
    """

    def __init__(self, layouts: Sequence[Sequence[str]], labels: Collection[str] = ()) -> None:
        self.names = tuple(dict.fromkeys(chain.from_iterable(layouts)))
        place_of = {name: place for place, name in enumerate(self.names)}
        self._places = [np.array([place_of[name] for name in layout], int) for layout in layouts]
        self._is_label = np.array([name in labels for name in self.names], bool)
        self.repeats = self.clashes = 0

    def frames(self, pieces: Iterable[Piece], size: int) -> Iterator[Frame]:
        insert = "INSERT INTO rows VALUES (?, ?, ?) ON CONFLICT (time, layout) DO UPDATE SET cells = "
        try:
            with closing(sqlite3.connect("")) as database:
                database.create_function("filled", 2, self._filled)
                database.execute("CREATE TABLE rows (time, layout, cells, UNIQUE (time, layout))")
                for times, layouts, values in pieces:
                    keys = np.rint(times * MICROSECONDS).astype(np.int64).tolist()
                    rows = zip(keys, layouts.tolist(), map(np.ndarray.tobytes, values), strict=True)
                    database.executemany(insert + "filled(cells, excluded.cells)", rows)
                moments = groupby(database.execute("SELECT * FROM rows ORDER BY time, layout"), itemgetter(0))
                while batch := [row for _, rows_then in islice(moments, size) for row in rows_then]:
                    yield self._frame(batch)
        except sqlite3.OperationalError as error:
            raise OSError(str(error)) from None

    def _filled(self, earlier: bytes, later: bytes) -> bytes:
        old, new = np.frombuffer(earlier), np.frombuffer(later)
        filled = np.where(old == old, old, new)
        self.clashes += (is_clash := bool((np.abs(filled - new) > 0).any()))
        self.repeats += is_clash or filled.tobytes() == earlier
        return filled.tobytes()

    def _frame(self, batch: list[tuple[int, int, bytes]]) -> Frame:
        stamps, layouts, cells = zip(*batch, strict=True)
        times, rows = np.unique(stamps, return_inverse=True)
        places, values = [self._places[layout] for layout in layouts], np.frombuffer(b"".join(cells))
        known = values == values
        sources = np.repeat(np.arange(len(batch)), list(map(len, places)))[known]
        rows, columns, values = rows[sources], np.concatenate(places)[known], values[known]
        table, is_label = np.full((len(times), len(self.names)), np.nan), self._is_label[columns]
        _, first = np.unique(rows * len(self.names) + columns, return_index=True)
        table[rows[first], columns[first]] = values[first]
        np.fmax.at(table, (rows[is_label], columns[is_label]), values[is_label])
        clashes = len(set(sources[(table[rows, columns] != values) & ~is_label].tolist()))
        self.clashes, self.repeats = self.clashes + clashes, self.repeats + clashes
        return Frame(times / MICROSECONDS, table, self.names)
