"""Each sample's verdict and flags as CSV."""

from collections.abc import Iterable
from typing import BinaryIO

import numpy as np

from agent.frame import Array, Mask
from agent.pipeline import Judgement
from agent.text import as_cell


class VerdictWriter:
    """Joins the cells itself, as only the features' names can need quotes, and `csv` checks every cell."""

    def __init__(self, file: BinaryIO, rules: Iterable[str]) -> None:
        self.file, self.rules = file, tuple(rules)
        # `warning` comes last, so that the columns of earlier releases keep their places.
        self._write([("timestamp,anomaly,critical,score,top_features", *self.rules, "warning")])

    def add(self, judgement: Judgement) -> None:
        verdict = judgement.verdict
        leading = {names: _as_text("|".join(names)) for names in set(verdict.leading)}
        columns = [
            _seconds(judgement.frame.times),
            _digits(verdict.anomaly),
            _digits(verdict.critical),
            [f"{score:.6g}" if score == score else "" for score in verdict.score.tolist()],
            [leading[names] for names in verdict.leading],
            *(_digits(judgement.rules[name].flag) for name in self.rules),
            _digits(verdict.warning),
        ]
        self._write(zip(*columns, strict=True))

    def _write(self, rows: Iterable[Iterable[str]]) -> None:
        self.file.write("\n".join(map(",".join, rows)).encode() + b"\n")


def _seconds(times: Array) -> list[str]:
    if np.array_equal(whole := times.astype(np.int64), times):
        return list(map(str, whole.tolist()))
    return [str(time).removesuffix(".0") for time in times.tolist()]


def _digits(flags: Mask) -> str:
    return (flags.astype("u1") + ord("0")).tobytes().decode()


def _as_text(cell: str) -> str:
    cell = as_cell(cell)
    return '"' + cell.replace('"', '""') + '"' if "," in cell or '"' in cell else cell
