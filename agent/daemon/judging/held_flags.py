"""Flags as a scrape sees them. One that rises stays up for a least time, however soon its cause is gone."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence, Set

from agent.pipeline import Judgement

Key = tuple[str, ...]
ANOMALY: Key = ("anomaly",)
WARNING: Key = ("warning",)
CRITICAL: Key = ("critical",)


class HeldFlags:
    """The other keys are ("feature", feature), ("rule", rule) and ("rule", rule, feature)."""

    def __init__(self) -> None:
        self.rises: Counter[str] = Counter()  # Of each rule's flag.
        self._up: Set[Key] = set()
        self._held_until: dict[Key, float] = {}

    def observe(self, judgement: Judgement, now: float, hold: float) -> None:
        for raised in _raised(judgement):
            for key in raised - self._up:
                self._held_until[key] = now + hold
                if key[0] == "rule" and len(key) == 2:
                    self.rises[key[1]] += 1
            self._up = raised
        self._held_until = {key: end for key, end in self._held_until.items() if end > now}

    def flags(self, now: float) -> set[Key]:
        flags = {key for key, end in self._held_until.items() if end > now}.union(self._up)
        if CRITICAL in flags:
            flags.add(WARNING)
        if WARNING in flags:
            flags.add(ANOMALY)
        return flags if ANOMALY in flags else {key for key in flags if key[0] == "rule"}

    def lower(self, is_chosen: Callable[[Key], bool]) -> None:
        """At once: the operator has dismissed them."""
        self._up = {key for key in self._up if not is_chosen(key)}
        self._held_until = {key: end for key, end in self._held_until.items() if not is_chosen(key)}


def _raised(judgement: Judgement) -> Iterable[set[Key]]:
    """Row by row. Plain lists are quicker than numpy for a handful of rows, on which nothing is up."""
    verdict, names = judgement.verdict, judgement.frame.names
    rows: Sequence[set[Key]] = [{("feature", name) for name in leading} for leading in verdict.leading]
    columns = {ANOMALY: verdict.anomaly, WARNING: verdict.warning, CRITICAL: verdict.critical}
    columns |= {("rule", name): rule.flag for name, rule in judgement.rules.items()}
    for key, column in columns.items():
        for row, is_up in enumerate(column.tolist()):
            if is_up:
                rows[row].add(key)
                if key[0] == "rule" and (flags := judgement.rules[key[1]].feature_flags) is not None:
                    rows[row].update((*key, names[place]) for place in flags[row].nonzero()[0])
    return rows
