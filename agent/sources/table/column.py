"""One column of numbers, and what has been seen in it so far."""

import math
from collections.abc import Sequence

import numpy as np

from agent.frame import Array
from agent.sources.table.cells import Mark, decimal_mark, readings

LABEL_WORDS = dict.fromkeys(("true", "yes", "y", "anomaly", "anomalous", "abnormal"), "1") | dict.fromkeys(
    ("false", "no", "n", "normal", "ok"), "0"
)


class CellError(ValueError):
    """Reading this cell would be a guess."""

    def __init__(self, cause: str, index: int) -> None:
        super().__init__(cause)
        self.index = index


class Column:
    """With `points_may_group`, as in a file with semicolons, "1.234" alone does not prove a decimal point."""

    def __init__(self, mark: Mark | None, points_may_group: bool, holds_labels: bool) -> None:
        self.mark, self.points_may_group, self.holds_labels = mark, points_may_group, holds_labels
        self.units: set[str] = set()
        self.may_mix = False  # Units, as a long table's one column for all series does.
        self.numbers = self.unreadable = 0
        self.first_unreadable = (0, "")  # Its line and text.

    @property
    def is_plain(self) -> bool:
        """Whether a cell that `float` accepts can be left to it."""
        return self._trusts_points and self.units <= {""} and self.unreadable <= self.numbers

    @property
    def is_text(self) -> bool:
        return self.unreadable >= max(self.numbers, 1)

    def remark(self, name: str) -> str:
        """On the cells that are no numbers."""
        line, text = self.first_unreadable
        example = f"such as {text[:40]!r} on line {line}"
        if self.is_text:
            return f"skipped column {name!r}: it holds text, {example}"
        return f"{name!r}: {self.unreadable:,} cell(s) count as missing, {example}"

    @property
    def _trusts_points(self) -> bool:
        return self.mark == "point" or not (self.mark or self.points_may_group)

    def count(self, numbers: int, bare: bool) -> None:
        """`bare` tells of numbers other than 0 that did not come through `read`."""
        self.numbers += numbers
        if bare:
            self.units.add("")

    def read(self, cells: Sequence[str], lines: Sequence[int]) -> Array:
        if self.holds_labels:
            cells = [LABEL_WORDS.get(cell.strip().lower(), cell) for cell in cells]
        try:
            return self._read_bare(cells)
        except ValueError:
            if self.unreadable and not any(readings(cell)[0] for cell in set(cells)):  # Nothing but text.
                self.unreadable += len(cells)
                return np.full(len(cells), np.nan)
            self.mark = self.mark or decimal_mark(cells)
            return np.array([self._read_cell(index, cell, lines[index]) for index, cell in enumerate(cells)])

    def _read_bare(self, cells: Sequence[str]) -> Array:
        if self.units - {""} or (not self._trusts_points and "." in "".join(cells)):
            raise ValueError
        comma = "." if self.mark == "comma" else ","
        values = np.array([cell.replace(",", comma) or "nan" for cell in cells], float)
        if (np.abs(values) > 0).any():
            self.units.add("")
        return values

    def _read_cell(self, index: int, text: str, line: int) -> float:
        values, unit = readings(text)
        if not values:
            self.first_unreadable = self.first_unreadable if self.unreadable else (line, text)
            self.unreadable += 1
            return math.nan
        mark = self.mark or ("point" if self._trusts_points and "," not in text else None)
        if mark is None and len(set(values.values())) > 1:
            raise CellError(
                "may hold a decimal mark or group thousands: give --decimal point or comma", index
            )
        value = values[mark] if mark in values else next(iter(values.values()))
        if unit not in self.units and abs(value) > 0 and not self.may_mix:
            self.units.add(unit)
            # A bare number beside bytes is bytes, but beside "5%" or "5 ms" its scale is anyone's guess.
            if len(self.units - {""}) > 1 or ("" in self.units and self.units & {"%", "s"}):
                kinds = " and ".join(sorted(unit or "bare numbers" for unit in self.units))
                raise CellError(
                    f"makes the column mix {kinds}: mend it, or leave it out with --ignore", index
                )
        return value
