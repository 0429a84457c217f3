"""From every service's change to the few that explain the host's."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from agent.accounting.ledger import Table
from agent.frame import Array

MOST_NAMED, LEAST_SHARE, EXPLAINED = 3, 0.2, 0.5
GONE = 0.1  # Of what a service uses at other times.

_NUMBERING = re.compile(r"(?<=@)[^. ]+|(?<=[ -])[a-z]?[0-9a-f-]{8,}|\d+")


class Suspect(NamedTuple):
    service: str
    change: float
    level: float  # Its use afterwards.


def family_of(service: str) -> str:
    """Numbered units, containers and pods belong together, as worker@*.service."""
    return _NUMBERING.sub("*", service)


def suspects_of(names: Sequence[str], changes: Array, levels: Array, whole: float) -> list[Suspect]:
    """The largest first, or none if they do not explain `whole`."""
    each = list(map(Suspect, names, changes.tolist(), levels.tolist(), strict=True))
    return _explaining(each, whole) or _explaining(_in_families(each), whole)


def net_of_replacements(names: Sequence[str], earlier: Array, later: Array, latest: Table) -> Array:
    """Each service's change. A newcomer has grown only by its excess over those of its family that left."""
    changes, is_new, has_left = later - earlier, earlier <= GONE * later, latest <= GONE * earlier
    if not ((changes > 0) & is_new).any():
        return changes
    families = np.array(list(map(family_of, names)))
    for family in set(families[has_left & (changes < 0)].tolist()):
        leavers, newcomers = (is_so & (families == family) for is_so in (has_left, is_new & (changes > 0)))
        if newcomers.any():
            taken_over = min(-changes[leavers].sum(), changes[newcomers].sum())
            for members in (leavers, newcomers):
                changes[members] *= 1 - taken_over / abs(changes[members].sum())
    return changes


def _explaining(suspects: list[Suspect], whole: float) -> list[Suspect]:
    ranked = sorted(suspects, key=lambda suspect: -suspect.change)[:MOST_NAMED]
    named = [suspect for suspect in ranked if suspect.change > LEAST_SHARE * whole > 0]
    return named if sum(suspect.change for suspect in named) >= EXPLAINED * whole else []


def _in_families(suspects: list[Suspect]) -> list[Suspect]:
    families = defaultdict(list)
    for suspect in suspects:
        families[family_of(suspect.service)].append(suspect)
    return [
        Suspect(name, sum(m.change for m in members), sum(m.level for m in members))
        if members[1:]
        else members[0]
        for name, members in families.items()
    ]
