"""Rows that wait in a temporary file, so that memory stays constant."""

import math
import os
import tempfile
import weakref
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from agent.errors import UserError, cause_of
from agent.frame import Array, Frame
from agent.offline.inputs.rewinds import MOST_BACKWARD_SHARE, rewound

if TYPE_CHECKING:
    from agent.offline.inputs.joining import Piece

BLOCK_CELLS = 2**16
MAX_BLOCK_ROWS = 4096

Layout = tuple[str, ...]


@dataclass(frozen=True)
class Disorder:
    """What it took to put some rows in order."""

    given: int = 0
    backward_steps: int = 0
    rewound: int = 0
    repeats: int = 0
    clashes: int = 0  # The repeats that have other values.


class Spool:
    def __init__(self, frames: Iterable[Frame]) -> None:
        # Not /tmp, which is often memory.
        folder = os.environ.get("TMPDIR") or ("/var/tmp" if os.access("/var/tmp", os.W_OK) else None)
        self._file = tempfile.TemporaryFile(dir=folder, buffering=0)  # noqa: SIM115 (closed below)
        weakref.finalize(self, self._file.close)
        self._blocks: list[tuple[int, int, int]] = []  # Offset, rows and layout.
        self.rows = self._backward_steps = 0
        self.first = self.last = -math.inf
        self.is_ordered, self.disorder = True, Disorder()
        layouts: dict[Layout, int] = {}
        for frame in filter(len, frames):
            values = np.where(np.isfinite(frame.values), frame.values, np.nan)
            self._append(frame.times.round(6), values, layouts.setdefault(frame.names, len(layouts)))
        self.layouts = list(layouts)

    def rename(self, names: Mapping[str, str]) -> None:
        self.layouts = [tuple(names.get(name, name) for name in layout) for layout in self.layouts]

    def times(self) -> Iterator[Array]:
        return (self._read(offset, rows) for offset, rows, _ in self._blocks)

    def blocks(self, numbers: Iterable[int] | None = None) -> Iterator[Frame]:
        """All or some, each with the columns that it came with. None is from several frames."""
        for offset, rows, layout in self._blocks if numbers is None else (self._blocks[n] for n in numbers):
            names = self.layouts[layout]
            cells = self._read(offset, rows * (1 + len(names)))
            yield Frame(cells[:rows], cells[rows:].reshape(rows, len(names)), names)

    def frames(self, names: tuple[str, ...]) -> Iterator[Frame]:
        """A column that some rows lack is missing there."""
        return (with_columns(block, names) for block in self.blocks())

    def in_time_order(self) -> Spool:
        if self.is_ordered:
            return self
        is_newest_first = 2 * self._backward_steps > self.rows
        odd_steps = self.rows - 1 - self._backward_steps if is_newest_first else self._backward_steps
        kept = np.broadcast_to(True, self.rows)
        if 0 < odd_steps <= MOST_BACKWARD_SHARE * self.rows:
            as_recorded = slice(None, None, -1 if is_newest_first else 1)
            kept = ~rewound(np.concatenate(list(self.times()))[as_recorded])[as_recorded]

        def pieces() -> Iterator[Piece]:
            start = 0
            for block, (_, rows, layout) in zip(self.blocks(), self._blocks, strict=True):
                here, start = block[kept[start : start + rows]], start + rows
                yield here.times, np.full(len(here), layout), here.values

        lost = self.rows - int(np.count_nonzero(kept))
        return joined_spool(pieces(), self.layouts, Disorder(self.rows, self._backward_steps, lost))

    def _append(self, times: Array, values: Array, layout: int) -> None:
        steps = np.diff(times, prepend=self.last)
        self.is_ordered &= bool((steps > 0).all())
        self._backward_steps += int((steps < 0).sum())
        self.first, self.last = self.first if self.rows else float(times[0]), float(times[-1])
        self.rows += len(times)
        size = _block_rows(values.shape[1])
        for rows in (slice(start, start + size) for start in range(0, len(times), size)):
            self._blocks.append((self._file.tell(), len(times[rows]), layout))
            content = times[rows].tobytes() + values[rows].tobytes()
            try:
                while content:
                    content = content[self._file.write(content) :]
            except OSError as error:
                raise _no_room(error) from None

    def _read(self, offset: int, count: int) -> Array:
        return np.frombuffer(os.pread(self._file.fileno(), 8 * count, offset))


def joined_spool(
    pieces: Iterable[Piece], layouts: Sequence[Layout], before: Disorder, labels: Collection[str] = ()
) -> Spool:
    from agent.offline.inputs.joining import Join  # Most files need no SQLite.

    join = Join(layouts, labels)
    try:
        spool = Spool(join.frames(pieces, _block_rows(len(join.names))))
    except OSError as error:
        raise _no_room(error) from None
    spool.disorder = Disorder(before.given, before.backward_steps, before.rewound, join.repeats, join.clashes)
    return spool


def with_columns(frame: Frame, names: Sequence[str]) -> Frame:
    """One that it lacks is missing."""
    if frame.names == names:
        return frame
    places = {name: place for place, name in enumerate(frame.names)}
    padded = np.column_stack([frame.values, np.full(len(frame), np.nan)])
    return Frame(frame.times, padded.take([places.get(name, -1) for name in names], axis=1), tuple(names))


def _block_rows(columns: int) -> int:
    return min(MAX_BLOCK_ROWS, 1 + BLOCK_CELLS // (1 + columns))


def _no_room(error: OSError) -> UserError:
    return UserError(
        f"cannot hold the rows in a temporary file ({cause_of(error)}); point TMPDIR at a disk with room"
    )
