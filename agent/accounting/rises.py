"""Whose use of a resource rose over a stretch, and by how much of the host's rise."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from agent.accounting.ledger import FEATURE, Ledger
from agent.accounting.stretch import Stretch
from agent.accounting.usage import HOST, LEVELS, Usage, Volume, writes_to
from agent.features.settings import Resource
from agent.frame import Array, Mask
from agent.schema import MINUTE

BEFORE, LATELY = 5 * MINUTE, 3 * MINUTE  # Long enough to even out writeback and jobs that run each minute.
SMOOTHING = 1 / 16  # Of the stretch, so that a garbage collector's teeth do not count in a leak of days.
WRITEBACK = MINUTE
MOST_NAMED, LEAST_SHARE, EXPLAINED = 3, 0.2, 0.5
BUSIER = 0.5  # The least growth of disk traffic that is a change and not its usual ups and downs.
AMPLIFICATION = 4  # Journals and logs write a byte that stays up to this many times.

# The features whose sum is the host's use. The census itself tells the levels.
_HOST_FEATURES = {
    "cpu": ("cpu_user_ratio", "cpu_system_ratio"),
    "reads": ("disk_read_bytes_per_second",),
    "writes": ("disk_write_bytes_per_second",),
    "operations": ("disk_read_operations_per_second", "disk_write_operations_per_second"),
}
_NUMBERING = re.compile(r"(?<=@)[^. ]+|(?<=[ -])[a-z]?[0-9a-f-]{8,}|\d+")


class Suspect(NamedTuple):
    service: str
    change: float
    level: float  # Its use afterwards.


class Rise(NamedTuple):
    whole: float
    suspects: Sequence[Suspect]  # Largest first. None if they do not explain it.


def rise_in_use(ledger: Ledger, host: Usage, resource: Resource, stretch: Stretch) -> Rise:
    kept_as = "cpu" if resource == "core" else resource
    before, after = _windows(ledger, stretch, kept_as in LEVELS)
    names, table = ledger.services(kept_as)
    earlier, later = ledger.mean(table, before), ledger.mean(table, after)
    host_earlier, host_later = (
        _host_use(ledger, host, kept_as, rows, sum(used))
        for rows, used in ((before, earlier), (after, later))
    )
    # A host that was already flat out cannot rise. A service can still take much from the others.
    whole = max(host_later - host_earlier, _least_rise(resource, host, host_earlier))
    return Rise(host_later - host_earlier, _suspects(names, later - earlier, later, whole))


def largest_users(ledger: Ledger, resource: str, until: float) -> Rise:
    """For trouble that is older than the record."""
    names, table = ledger.services(resource)
    used = ledger.mean(table, ledger.between(until - (0 if resource in LEVELS else LATELY), until))
    return Rise(used.sum(), _suspects(names, used, used, used.sum())[:1])


def rise_in_space(ledger: Ledger, feature: str, volume: Volume, stretch: Stretch) -> Rise:
    """Who wrote more to its disk than before. Or else the only one who wrote about what it gained."""
    curve = ledger.curve((FEATURE, feature))
    growth = volume.size * float(np.ptp(np.interp([stretch.since, stretch.until], curve.ends, curve.values)))
    names, table = ledger.services(writes_to(volume.disk))
    if not names:  # Btrfs, ZFS and the account of processes do not tell the disk.
        names, table = ledger.services("writes")
    during = ledger.between(stretch.since, stretch.reached + WRITEBACK)
    before = ledger.between(stretch.since - max(BEFORE, stretch.reached - stretch.since), stretch.since)
    written, usual = (ledger.mean(table, rows) * ledger.spans[during, 1].sum() for rows in (during, before))
    extra = np.where(written > (1 + BUSIER) * usual, written - usual, 0)
    if suspects := _suspects(names, extra, written, growth):
        return Rise(growth, suspects)
    is_enough = written >= EXPLAINED * growth
    is_sole = is_enough.sum() == 1 and written.max() <= AMPLIFICATION * growth
    return Rise(growth, _suspects(names, written * is_enough, written, growth) if is_sole else [])


def _windows(ledger: Ledger, stretch: Stretch, is_level: bool) -> tuple[Mask, Mask]:
    since, reached, until, _ = stretch
    if is_level:
        length = SMOOTHING * (reached - since)
        return ledger.between(since - length, since), ledger.between(until - length, until)
    return ledger.between(since - BEFORE, since), ledger.between(max(since, until - LATELY), until)


def _host_use(ledger: Ledger, host: Usage, resource: str, rows: Mask, of_services: float) -> float:
    keys = [(FEATURE, name) for name in _HOST_FEATURES.get(resource, ())] or [(resource, HOST)]
    use = sum(ledger.mean(ledger.column(key), rows).item() for key in keys)
    return of_services if np.isnan(use) else use * (host.cores if resource == "cpu" else 1)


def _least_rise(resource: Resource, host: Usage, earlier: float) -> float:
    """Less than this has harmed nobody, so whoever has risen by less is a bystander."""
    match resource:
        case "cpu":
            return 0.2 * host.cores
        case "core":
            return 0.5
        case "memory":
            return 0.02 * host.memory_bytes
        case "tasks":
            return 100
        case "operations":
            return max(100, BUSIER * earlier)
    return max(2e6, BUSIER * earlier)


def _suspects(names: list[str], changes: Array, levels: Array, whole: float) -> list[Suspect]:
    each = list(map(Suspect, names, changes.tolist(), levels.tolist()))
    return _explaining(each, whole) or _explaining(_in_families(each), whole)


def _explaining(suspects: list[Suspect], whole: float) -> list[Suspect]:
    ranked = sorted(suspects, key=lambda suspect: -suspect.change)[:MOST_NAMED]
    named = [suspect for suspect in ranked if suspect.change > LEAST_SHARE * whole > 0]
    return named if sum(suspect.change for suspect in named) >= EXPLAINED * whole else []


def _in_families(suspects: list[Suspect]) -> list[Suspect]:
    """Numbered units together, as worker@*.service."""
    families = defaultdict(list)
    for suspect in suspects:
        families[_NUMBERING.sub("*", suspect.service)].append(suspect)
    return [
        Suspect(name, sum(m.change for m in members), sum(m.level for m in members))
        if members[1:]
        else members[0]
        for name, members in families.items()
    ]
