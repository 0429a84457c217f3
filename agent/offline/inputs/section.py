"""A table's rows under one header, and the series in them."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from agent.errors import UserError
from agent.frame import Array, Counts, Frame
from agent.offline.inputs.series_keys import earliest, find_keys, series_numbers
from agent.offline.inputs.spool import Layout, Spool, with_columns
from agent.sources.table.reader import Table
from agent.sources.table.tags import DEVICE_NAME, ID_NAME, MAX_TEXTS, METRIC_NAME, VALUE_NAME

_BOOKKEEPING = re.compile(rf"{ID_NAME.pattern}|interval|ns|table|result", re.I)

Key = tuple[float, ...]  # A series' codes in the columns that tell it from the others.


class Section:
    def __init__(self, table: Table, layout: Layout, numeric: Sequence[str], spool: Spool) -> None:
        self.table, self.layout, self._spool = table, layout, spool
        numeric = [name for name in numeric if name in layout]
        self._has_one_value = sum(bool(VALUE_NAME.fullmatch(name)) for name in numeric) == 1
        self.keys = sorted(self._find_keys(), key=self._place_in_name)
        self.bookkeeping = [n for n in numeric if n not in self.keys and _BOOKKEEPING.fullmatch(n)]
        self.numeric = [name for name in numeric if name not in self.keys + self.bookkeeping]

    def series(self) -> Iterator[tuple[Frame, list[Key], Counts]]:
        """For each block its numbers, the keys of its series, and each row's place among those."""
        for block in self._blocks():
            yield with_columns(block, self.numeric), *_grouped(self._codes(block, self.keys).values)

    def first_times(self) -> dict[Key, Array]:
        times, codes = earliest(self._codes(block, self.keys) for block in self._blocks())
        keys, places = _grouped(codes)
        by_series = np.split(times[np.argsort(places, kind="stable")], np.bincount(places).cumsum()[:-1])
        return dict(zip(keys, by_series, strict=True))

    def names_of(self, key: Key) -> Layout:
        """As the agent names a device's features: "eth0:rxkB/s"."""
        texts = [self.table.tags[name].text_of(code) for name, code in zip(self.keys, key, strict=True)]
        parts = [
            text if self.table.tags[name].is_text else f"{name} {text}"
            for name, text in zip(self.keys, texts, strict=True)
            if text
        ]

        def name_of(column: str) -> str:
            says_nothing = parts and self._has_one_value and VALUE_NAME.fullmatch(column)
            return column if column in self.table.labels else ":".join(parts + [column] * (not says_nothing))

        return tuple(map(name_of, self.numeric))

    def differs_mostly_from(self, other: Section) -> bool:
        """A recording's header comes again when a few of its columns change, and a section's has others."""
        return 2 * len(set(self.numeric) - set(other.numeric)) > len(self.numeric)

    def _blocks(self) -> Iterator[Frame]:
        return (block for block in self._spool.blocks() if block.names == self.layout)

    def _find_keys(self) -> list[str]:
        table = self.table
        tags = {name: own for name, own in table.tags.items() if own.column in self.layout}
        tags.pop(table.host_column or "", None)
        for name, own in tags.items():
            if own.is_overfull and (name in table.series_columns or self._is_metric(name)):
                raise UserError(
                    f"{table.lines.name}: {name!r} has over {MAX_TEXTS:,} names, or a very long one"
                )
        if table.series_columns:
            return [name for name in table.series_columns if name in tags]
        names = [
            n for n, own in tags.items() if not own.is_overfull and (len(own.codes) > 1 or self._is_metric(n))
        ]
        if not names:
            return []
        names.sort(key=lambda name: not tags[name].is_text)  # Words make better names than numbers.
        times, codes = earliest(self._codes(block, names) for block in self._blocks())
        # The first rows cannot tell of a second device that comes later.
        is_late = (np.ptp(codes, axis=0) == 0) & (not self._spool.is_ordered)
        likely = [
            place
            for place, name in enumerate(names)
            if self._is_metric(name) or (is_late[place] and DEVICE_NAME.fullmatch(name))
        ]
        return [names[place] for place in find_keys(times, codes, likely)]

    def _is_metric(self, name: str) -> bool:
        return self._has_one_value and self.table.tags[name].is_text and bool(METRIC_NAME.fullmatch(name))

    def _place_in_name(self, key: str) -> tuple[bool, bool, int]:
        """The device first, and a measurement before its field."""
        return self._is_metric(key), "field" in key.lower(), self.layout.index(key)

    def _codes(self, block: Frame, names: Sequence[str]) -> Frame:
        return with_columns(block, [self.table.tags[name].column for name in names])


def _grouped(codes: Array) -> tuple[list[Key], Counts]:
    _, firsts, places = np.unique(series_numbers(codes), return_index=True, return_inverse=True)
    return list(map(tuple, codes[firsts].tolist())), places
