"""Whose use of a resource rose over a stretch, and by how much of the host's rise."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from agent.accounting.ledger import FEATURE, Ledger, Table
from agent.accounting.stretch import Stretch
from agent.accounting.suspects import EXPLAINED, LEAST_SHARE, Suspect, net_of_replacements, suspects_of
from agent.accounting.usage import HOST, LEVELS, Usage, Volume, writes_to
from agent.features.settings import Resource
from agent.frame import Array, Mask
from agent.schema import MINUTE

BEFORE, LATELY = 5 * MINUTE, 3 * MINUTE  # Long enough to even out writeback and jobs that run each minute.
SMOOTHING = 1 / 16  # Of the stretch, so that a garbage collector's teeth do not count in a leak of days.
WRITEBACK = MINUTE
RISEN = 0.25  # Of a service's change.
BUSIER = 0.5  # The least growth of disk traffic that is a change and not its usual ups and downs.
AMPLIFICATION = 4  # Journals and logs write a byte that stays up to this many times.

# The features whose sum is the host's use. The census itself tells the levels.
_HOST_FEATURES = {
    "cpu": ("cpu_user_ratio", "cpu_system_ratio"),
    "reads": ("disk_read_bytes_per_second",),
    "writes": ("disk_write_bytes_per_second",),
    "operations": ("disk_read_operations_per_second", "disk_write_operations_per_second"),
}


class Rise(NamedTuple):
    whole: float
    suspects: Sequence[Suspect]  # Largest first. Empty if they do not explain it.


def rise_in_use(ledger: Ledger, host: Usage, resource: Resource, stretch: Stretch) -> Rise:
    kept_as = _kept_as(resource)
    before, after = _windows(ledger, stretch, kept_as in LEVELS)
    names, table = ledger.services(kept_as)
    earlier, later = ledger.mean(table, before), ledger.mean(table, after)
    host_earlier = _host_use(ledger, host, kept_as, before, earlier.sum())
    whole = _host_use(ledger, host, kept_as, after, later.sum()) - host_earlier
    changes = net_of_replacements(names, earlier, later, table[after][-1])
    least = _least_rise(resource, host, host_earlier)
    if kept_as in LEVELS:
        # After a restart or a reboot a service fills up again. That counts only if nobody went further.
        refills = np.clip(_usual(ledger, table, stretch.since) - earlier, 0, np.maximum(changes, 0))
        rest, refilled = whole - refills.sum(), dict(zip(names, refills.tolist(), strict=True))
        further = suspects_of(names, changes - refills, later, max(rest, least))
        if further and rest >= LEAST_SHARE * whole:
            in_full = [one._replace(change=one.change + refilled.get(one.service, 0)) for one in further]
            return Rise(whole, in_full)
    # A host that was already flat out cannot rise. A service can still take much from the others.
    return Rise(whole, suspects_of(names, changes, later, max(whole, least)))


def seconds_at_it(ledger: Ledger, resource: Resource, suspect: Suspect, stretch: Stretch) -> float:
    """Since its own use rose, as it may have joined an older trouble. Not while the agent was away."""
    rows = ledger.between(stretch.since, stretch.until)
    is_up = (
        ledger.column((_kept_as(resource), suspect.service)) > suspect.level - (1 - RISEN) * suspect.change
    )
    return ledger.seconds_in(rows & np.logical_or.accumulate(rows & is_up)) or ledger.seconds_in(rows)


def largest_user(ledger: Ledger, resource: str, until: float) -> Rise:
    """For trouble that is older than the record: one that uses more than all the others."""
    names, table = ledger.services(resource)
    used = ledger.mean(table, ledger.between(until - (0 if resource in LEVELS else LATELY), until))
    whole = used.sum().item()
    return Rise(
        whole, [one for one in suspects_of(names, used, used, whole) if one.change > EXPLAINED * whole]
    )


def rise_in_space(ledger: Ledger, feature: str, volume: Volume, stretch: Stretch) -> Rise:
    """Who wrote more to its disk than before. If it was always filling, the only one who writes enough."""
    since, reached, until, _ = stretch
    curve = ledger.curve((FEATURE, feature))
    growth = volume.size * float(np.ptp(np.interp([since, until], curve.ends, curve.values)))
    names, table = ledger.services(writes_to(volume.disk))
    if not names:  # Btrfs, ZFS and the account of processes do not tell the disk.
        names, table = ledger.services("writes")
    during = ledger.between(since, reached + WRITEBACK)
    before = ledger.between(since - max(BEFORE, reached - since), since)
    written, usual = (ledger.mean(table, rows) * ledger.seconds_in(during) for rows in (during, before))
    extra = np.where(written > (1 + BUSIER) * usual, written - usual, 0)
    if suspects := suspects_of(names, extra, written, growth):
        return Rise(growth, suspects)
    is_enough = written >= EXPLAINED * growth
    was_never_flat = since - curve.ends[0] < SMOOTHING * (reached - since)
    is_sole = was_never_flat and is_enough.sum() == 1 and written.max() <= AMPLIFICATION * growth
    return Rise(growth, suspects_of(names, written * is_enough, written, growth) if is_sole else [])


def _kept_as(resource: Resource) -> str:
    return "cpu" if resource == "core" else resource


def _usual(ledger: Ledger, table: Table, until: float) -> Array:
    """Each column's median over the time before."""
    rows = ledger.between(-np.inf, until)
    order = table[rows].argsort(axis=0)
    covered = ledger.spans[rows, 1][order].cumsum(axis=0)
    middle = (covered >= covered[-1] / 2).argmax(axis=0)
    return np.take_along_axis(table[rows], order, axis=0)[middle, np.arange(table.shape[1])].astype(float)


def _windows(ledger: Ledger, stretch: Stretch, is_level: bool) -> tuple[Mask, Mask]:
    since, reached, until, _ = stretch
    if is_level:
        length = SMOOTHING * (reached - since)
        # A level is read at its row's end, so it may show a step that the feature's mean does not yet.
        foot = np.nextafter(since, -np.inf)
        return ledger.between(foot - length, foot), ledger.between(until - length, until)
    return ledger.between(since - BEFORE, since), ledger.between(max(since, until - LATELY), until)


def _host_use(ledger: Ledger, host: Usage, resource: str, rows: Mask, of_services: float) -> float:
    keys = [(FEATURE, name) for name in _HOST_FEATURES.get(resource, ())] or [(resource, HOST)]
    use = sum(ledger.mean(ledger.column(key), rows).item() for key in keys)
    return float(of_services) if np.isnan(use) else use * (host.cores if resource == "cpu" else 1)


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
