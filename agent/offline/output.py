"""Each sample's verdict and flags as CSV."""

import csv
from collections.abc import Iterable
from typing import TextIO

from agent.pipeline import Judgement
from agent.text import printable


class VerdictWriter:
    def __init__(self, file: TextIO, rules: Iterable[str]) -> None:
        self.writer, self.rules = csv.writer(file, lineterminator="\n"), tuple(rules)
        self.writer.writerow(["timestamp", "anomaly", "critical", "score", "top_features", *self.rules])

    def add(self, judgement: Judgement) -> None:
        verdict = judgement.verdict
        leading = {names: _as_text("|".join(names)) for names in set(verdict.leading)}
        columns = [
            [repr(time).removesuffix(".0") for time in judgement.frame.times.tolist()],
            verdict.anomaly.astype(int).tolist(),
            verdict.critical.astype(int).tolist(),
            [f"{score:.6g}" if score == score else "" for score in verdict.score.tolist()],
            [leading[names] for names in verdict.leading],
            *(judgement.rules[name].flag.astype(int).tolist() for name in self.rules),
        ]
        self.writer.writerows(zip(*columns, strict=True))


def _as_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return ("'" if cell.startswith(("=", "+", "-", "@")) else "") + printable(cell)
