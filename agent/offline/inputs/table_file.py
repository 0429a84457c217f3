"""A table that has been read once, and the rows of each host in it."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property

import numpy as np

from agent.errors import UserError
from agent.frame import Frame, joined
from agent.offline.inputs.long_table import widened
from agent.offline.inputs.spool import Spool, with_columns
from agent.sources.table.reader import Table
from agent.sources.table.tags import MAX_TEXTS
from agent.text import some_of

GATHERED_CELLS = 2**21  # Enough to leave each of a thousand hosts a block that is worth its handling.
NO_NAME = "(no name)"


class TableFile:
    def __init__(self, table: Table, spool: Spool, note: Callable[[str], None]) -> None:
        self.table, self._spool, self._note = table, spool, note
        self._numeric = [name for name in table.finish() if name != table.host_column]
        self._tags = table.tags.get(table.host_column or "")
        if self._tags and self._tags.is_overfull:
            raise self._error(f"{table.host_column!r} has over {MAX_TEXTS:,} hosts, or a very long name")
        named = list(self._tags.codes) if self._tags and self._numeric and spool.rows else []
        if len({name.casefold() for name in named if name}) == 1:  # In other spellings, or left blank.
            named = [max(named, key=bool)]
        self.hosts = [name or NO_NAME for name in named]
        if len(self.hosts) > 1 and not table.time_names:
            raise self._error("it has several hosts, but no time column (see --time-column)")

    def chosen_host(self) -> str | None:
        """By --host, which several need."""
        options, hosts = self.table.options, self.hosts
        if options.host is None and len(hosts) > 1:
            raise self._error(
                f"it has {len(hosts):,} hosts in {self.table.host_column!r}: {some_of(hosts)}; "
                "choose one with --host, or give this file to `hostsigma trial` to judge each"
            )
        if options.host is None or (options.is_for_training and not hosts):
            return None
        if not hosts:
            raise self._error("no column is known to name hosts; give --host-column, or leave out --host")
        if not (found := [host for host in hosts if host.casefold() == options.host.casefold()]):
            raise self._error(f"no host is named {options.host!r}; there are {some_of(hosts)}")
        return options.host if options.host in found else found[0]

    def rows_of(self, host: str | None) -> tuple[Spool, Sequence[str]]:
        """In time order, and the names of their columns."""
        spool = self._spool
        if host is not None and len(self.hosts) > 1:
            sorted_spool, blocks = self.by_host
            spool = Spool(_gathered(sorted_spool.blocks(blocks.get(host, [])), 2**16))
        return widened(self.table, spool, self._numeric, self._note)

    @cached_property
    def by_host(self) -> tuple[Spool, dict[str, list[int]]]:
        """The rows in blocks of one host each, and the numbers of each host's blocks."""
        column = [self._tags.column if self._tags else ""]

        def pieces() -> Iterator[Frame]:
            for frame in _gathered(self._spool.blocks(), GATHERED_CELLS):
                codes = with_columns(frame, column).values[:, 0]
                if np.isnan(codes[0]):
                    raise self._error(
                        f"it has several hosts, and a header without {self.table.host_column!r}"
                    )
                order = np.argsort(codes, kind="stable")
                yield from (
                    frame[rows] for rows in np.split(order, np.flatnonzero(np.diff(codes[order])) + 1)
                )

        spool, blocks = Spool(pieces()), defaultdict(list)
        for number, block in enumerate(spool.frames(tuple(column))):
            blocks[self.hosts[int(block.values[0, 0])]].append(number)
        return spool, blocks

    def _error(self, cause: str) -> UserError:
        return UserError(f"{self.table.lines.name}: {cause}")


def _gathered(frames: Iterable[Frame], cells: int) -> Iterator[Frame]:
    """Those that follow each other with the same columns, as frames of about so many cells."""
    waiting, size = list[Frame](), 0

    def whole() -> Frame:
        return Frame(
            joined([f.times for f in waiting]), joined([f.values for f in waiting]), waiting[0].names
        )

    for frame in frames:
        if waiting and (size >= cells or frame.names != waiting[0].names):
            yield whole()
            waiting, size = [], 0
        waiting.append(frame)
        size += frame.values.size
    if waiting:
        yield whole()
