"""Columns that may say which host or series a row belongs to. Frames carry their texts as numbers."""

import re
from collections.abc import Sequence

import numpy as np

from agent.frame import Array
from agent.sources.table.cells import MAX_CELL_LENGTH, readings

MAX_TEXTS = 20_000
HOST_WORDS = ("host", "fqdn", "computer", "machine", "server", "node", "instance", "vm")  # The surest first.
ID_NAME = re.compile(r"(.*[ _-]|item|metric|series|sensor|device|dev)?id", re.I)
DEVICE_NAME = re.compile(
    r"(dev(ice)?|disk|iface|interface|mount([ _]?point)?|filesystem|cpu|core|gpu|index|series)([ _]?name)?",
    re.I,
)
VALUE_NAME = re.compile(r"_?val(ue)?s?|reading", re.I)
METRIC_NAME = re.compile(r"_*(metric|measurement|field|item|counter|key|variable|name)([ _]?name)?_*", re.I)


class Tags:
    def __init__(self, name: str, is_text: bool) -> None:
        self.column = " " + name  # No column of a file is named so, as their names are stripped.
        self.is_text = is_text
        self.codes: dict[str, int] = {}
        self._texts: list[str] = []
        self.is_overfull = False  # Then they are remarks, not names.

    def read(self, cells: Sequence[str]) -> Array:
        if not self.is_overfull:
            codes = {
                cell: self.codes.setdefault(cell.strip(), len(self.codes)) for cell in dict.fromkeys(cells)
            }
            self.is_overfull = (
                len(self.codes) > MAX_TEXTS or max(map(len, codes), default=0) > MAX_CELL_LENGTH
            )
            return np.fromiter(map(codes.__getitem__, cells), float, len(cells))
        return np.zeros(len(cells))

    def text_of(self, code: float) -> str:
        if len(self._texts) < len(self.codes):
            self._texts = list(self.codes)
        return self._texts[int(code)]


def holds_text(cells: Sequence[str]) -> bool:
    meanings = [readings(cell)[0] for cell in cells if cell.strip()]
    return 2 * meanings.count({}) > len(meanings)


def may_name_series(name: str, cells: Sequence[str], times_repeat: bool) -> bool:
    """Of a column that shows no text in these first cells. Items and CPUs go by numbers, beside "all"."""
    if not "".join(cells).strip():
        return bool(DEVICE_NAME.fullmatch(name) or METRIC_NAME.fullmatch(name) or ID_NAME.fullmatch(name))
    is_likely = (
        times_repeat
        or ID_NAME.fullmatch(name)
        or (DEVICE_NAME.fullmatch(name) and 2 * len(set(cells)) <= len(cells))
    )
    return bool(is_likely) and all(re.fullmatch(r" *(-?\d{1,18}|[A-Za-z]+) *", cell) for cell in cells)


def find_host_column(samples: dict[str, Sequence[str]]) -> str | None:
    """By the columns' names and first cells. A number is a host only under a name that counts nothing."""
    for word in HOST_WORDS:
        for name, cells in samples.items():
            match = re.fullmatch(rf"([#_ ]*|\w+\.){word}([ _.-]?(name|id))?", name, re.I)
            if match and (match[2] or word == "host" or holds_text(cells)):
                return name
    return None
