"""Which service has died, when the host's work fell."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from agent.accounting.ledger import FEATURE, Ledger
from agent.accounting.rises import BEFORE
from agent.accounting.stretch import Stretch
from agent.incidents.cause import Change
from agent.schema import MINUTE

GONE = 0.1  # Of what it used before.
AT_THE_TIME = MINUTE
STEADY_QUANTILE = 0.2  # A server works nearly all the time, which a login or a timer's job does not.


def dead_service(ledger: Ledger, stretch: Stretch, demand: Sequence[str]) -> tuple[str, Change] | None:
    """The busiest that gave up its memory just then, since those that depend on it only have less to do.

    Failing that, the busiest that has ceased to run while the `demand` keeps coming.
    """
    start = stretch.since - AT_THE_TIME / 2
    before = ledger.between(start - BEFORE, start)
    # The row in which the fall began is half of each.
    after = int(np.searchsorted(ledger.ends, min(stretch.since + AT_THE_TIME, stretch.until))) + 1
    after = min(after, int(np.searchsorted(ledger.ends, stretch.until)))

    def fallen(resource: str) -> set[str]:
        names, table = ledger.services(resource)
        usual = ledger.mean(table, before)
        return set(compress(names, (usual > 0) & (table[after] <= GONE * usual)))

    names, cpu = ledger.services("cpu")
    steady = np.sort(cpu[before], axis=0)[int(STEADY_QUANTILE * before.sum())].tolist()
    workers = [name for cores, name in sorted(zip(steady, names, strict=True), reverse=True) if cores]
    requests = [ledger.column((FEATURE, name)) for name in demand]
    is_asked = any(column[after] > GONE * ledger.mean(column, before) for column in requests)
    dead: dict[Change, set[str]] = {"stopped": fallen("memory"), "idle": fallen("cpu") if is_asked else set()}
    return next(((name, change) for change in dead for name in workers if name in dead[change]), None)
