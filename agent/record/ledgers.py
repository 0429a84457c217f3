"""What a record takes from the account of services: the far past, and the culprits' own curves."""

from collections.abc import Iterator, Mapping

from agent.accounting.ledger import FEATURE, Ledger
from agent.features.settings import Resource
from agent.incidents.incident import Incident
from agent.record.curves import Curves

# For the resource of a cause, the ledger's column that shows it, and that as a feature's name, for its unit.
_MEMORY, _CPU = ("memory", "memory_bytes"), ("cpu", "cpu_cores")
_WRITES = ("writes", "disk_write_bytes_per_second")
SHOWN_BY: Mapping[Resource | None, tuple[str, str]] = {
    "memory": _MEMORY,
    "kills": _MEMORY,
    "cpu": _CPU,
    "core": _CPU,
    None: _CPU,
    "tasks": ("tasks", "tasks"),
    "reads": ("reads", "disk_read_bytes_per_second"),
    "writes": _WRITES,
    "space": _WRITES,
    "operations": ("operations", "disk_operations_per_second"),
}


def far_past(ledger: Ledger) -> Curves:
    columns = {key[1]: ledger.column(key) for key in ledger.keys if key[0] == FEATURE}
    return Curves.of_means(ledger.ends, ledger.spans[:, 1], columns)


def culprits_of(incident: Incident) -> Iterator[tuple[str, tuple[str, str]]]:
    """The name of each one's curve, and its key in the ledger."""
    for cause in incident.causes:
        resource, name = SHOWN_BY[cause.resource]
        if cause.service:
            yield f"{cause.service}:{name}", (resource, cause.service)


def usage_of(ledger: Ledger, name: str, key: tuple[str, str], after: float) -> Curves:
    curves = Curves.of_means(ledger.ends, ledger.spans[:, 1], {name: ledger.column(key)})
    return curves[curves.times > after]
