"""A table's lines, a bounded chunk at a time."""

import csv
import re
from collections.abc import Iterator
from itertools import chain
from typing import TextIO

from agent.errors import UserError
from agent.sources.table.header import find_header
from agent.sources.table.layout import HEAD_LINES, column_names, find_separator, split
from agent.sources.table.other_formats import other_format

CHUNK_CHARACTERS = 2**18
MAX_LINE_CHARACTERS = 2**20
MAX_COLUMNS = 10_000

Row = tuple[int, list[str]]  # With the number of its line.


class Lines:
    """Finds the header at once; `take` then gives what follows it. `start` was already read from `file`."""

    def __init__(self, file: TextIO, name: str, start: str = "") -> None:
        self.file, self.name, self.taken = file, name, 0
        self._waiting = self._read(start)
        head = self._waiting[:HEAD_LINES]
        if "\0" in "".join(head[:1]):
            raise self.error(1, "not text; save it as CSV")
        try:
            self.separator = find_separator(head)
            reader = split(head, self.separator)
            rows = [(reader.line_num, row) for row in reader]
        except csv.Error as error:
            raise UserError(f"{name}: not CSV: {error}") from None
        header = find_header([row for _, row in rows])
        if kind := other_format(head, has_columns=header is not None and len(header.names) > 1):
            raise UserError(f"{name}: not a delimited table: {kind}")
        if header is None or not any(column_names(header.names)):
            cause = "it needs a header that names the columns" if "".join(head).strip() else "it is empty"
            raise UserError(f"{name}: {cause}")
        self.header, self.has_two_header_rows = header.names, header.is_of_two_rows
        self.header_line, self.header_row = rows[header.place]
        self.titles = [cell for _, row in rows[: header.place] for cell in row if cell.strip()]
        self.below_header = [row for _, row in rows[header.place + 1 : header.first_of_data]]
        self.sample = [row for _, row in rows[header.first_of_data :] if "".join(row).strip()]
        self.taken = rows[header.first_of_data - 1][0]
        del self._waiting[: self.taken]

    def heading(self, places: list[int]) -> str:
        """All that the header says of these columns of times, a title's line about the zone included."""
        cells = [row[p] for row in (self.header, *self.below_header) for p in places if p < len(row)]
        zones = [f"[{zone}]" for zone in re.findall(r"(?i)time[ _]?zone\W+(.+)", "\n".join(self.titles))]
        zones = ["time zone", *zones] if zones else []
        return " ".join([*cells, *zones]).strip()

    def error(self, line: int, cause: str) -> UserError:
        return UserError(f"{self.name}:{line}: {cause}")

    def take(self) -> tuple[int, list[str]]:
        """The next line's number, and lines from there on, each with its end: none when the file is done."""
        lines, self._waiting = self._waiting or self._read(), []
        self.taken += len(lines)
        return self.taken - len(lines) + 1, lines

    def rows(self, first: int, lines: list[str]) -> Iterator[Row]:
        """Split what `take` gave. A quoted cell may reach beyond it. Empty rows are dropped."""
        reader, done = split(chain(lines, iter(self._line_end, "")), self.separator, strict=True), 0
        try:
            while done < len(lines):
                if "".join(row := next(reader)).strip():
                    yield first + done, row
                done = reader.line_num
        except csv.Error as error:
            raise self.error(
                first + done, f"a quote is stray or never closed, or a cell is huge ({error})"
            ) from None
        self.taken = first + done - 1

    def _line_end(self) -> str:
        return self.file.readline(MAX_LINE_CHARACTERS + 1)

    def _read(self, start: str = "") -> list[str]:
        text = start + self.file.read(CHUNK_CHARACTERS)
        text += self._line_end() + self._line_end()  # However wide the header is, a row comes with it.
        lines = [line + "\n" for line in text.removesuffix("\n").split("\n")] if text else []
        for place, line in enumerate(lines[-2:], self.taken + max(len(lines) - 1, 1)):
            if len(line) > MAX_LINE_CHARACTERS:
                raise self.error(place, f"a line may have {MAX_LINE_CHARACTERS:,} characters at most")
        return lines
