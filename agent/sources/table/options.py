"""What the user can say about a table."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from agent.errors import UserError
from agent.features.settings import matches
from agent.sources.table.cells import Mark

_LABEL_NAME = re.compile(r"(is[ _]?)?(labels?|anomaly|anomalous|incident|outlier)([ _]?label)?", re.I)


@dataclass(frozen=True)
class TableOptions:
    time_column: str | None = None  # "none" says that there is no time column.
    time_format: str | None = None
    timezone: str | None = None
    decimal: Mark | None = None
    label_column: str | None = None
    ignore: tuple[str, ...] = ()
    host: str | None = None
    host_column: str | None = None
    series_columns: tuple[str, ...] = ()
    is_for_training: bool = False  # Then it need not have the columns that were named for the input.

    def ignores(self, name: str) -> bool:
        return any(matches(name, pattern) for pattern in self.ignore)

    def label_columns(self, names: Sequence[str], source: str) -> list[str]:
        """The chosen one first, then any other that is named like labels."""
        chosen = self.found([self.label_column], names, source)
        return list(dict.fromkeys([*chosen, *filter(_LABEL_NAME.fullmatch, names)]))

    def found(self, wanted: Iterable[str | None], names: Sequence[str], source: str) -> list[str]:
        """The columns that options name, as the file spells them."""
        known = {name.casefold() for name in names}
        needed = [name for name in wanted if name and (name.casefold() in known or not self.is_for_training)]
        return [find_column(name, names, source) for name in needed]


def find_column(wanted: str, names: Sequence[str], source: str) -> str:
    found = [name for name in names if name.casefold() == wanted.strip().casefold()]
    if not found:
        raise UserError(f"{source}: no column is named {wanted!r}; there are {', '.join(names[:20])}")
    return wanted if wanted in found else found[0]
