"""Which service has died, when the host's work fell."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from agent.accounting.ledger import FEATURE, Ledger
from agent.accounting.rises import BEFORE
from agent.accounting.stretch import Stretch
from agent.accounting.suspects import GONE, MOST_NAMED, family_of
from agent.frame import Mask
from agent.incidents.cause import Change
from agent.schema import MINUTE

AT_THE_TIME = MINUTE
STEADY_QUANTILE = 0.2  # A server works nearly all the time, which a login or a timer's job does not.
AS_OLD = 0.75


def dead_services(ledger: Ledger, stretch: Stretch, demand: Sequence[str]) -> list[tuple[str, Change]]:
    """Those that gave up their memory just then, since those that depend on them only have less to do.

    Failing that, the one that has ceased to run while the `demand` keeps coming.
    """
    start = stretch.since - AT_THE_TIME / 2
    before = ledger.between(start - BEFORE, start)
    # The row in which the fall began is half of each.
    after = int(np.searchsorted(ledger.ends, min(stretch.since + AT_THE_TIME, stretch.until))) + 1
    after = min(after, int(np.searchsorted(ledger.ends, stretch.until)))

    def fallen(resource: str) -> set[str]:
        """Without those that one of their family has replaced."""
        names, table = ledger.services(resource)
        usual, then = ledger.mean(table, before), table[after]
        renewed = set(map(family_of, compress(names, (then > 0) & (usual <= GONE * then))))
        return {
            n for n in compress(names, (usual > 0) & (then <= GONE * usual)) if family_of(n) not in renewed
        }

    requests = [ledger.column((FEATURE, name)) for name in demand]
    is_asked = any(column[after] > GONE * ledger.mean(column, before) for column in requests)
    stopped = _servers(ledger, before, fallen("memory"))[:MOST_NAMED]
    if stopped or not is_asked:
        return [(name, "stopped") for name in stopped]
    return [(name, "idle") for name in _servers(ledger, before, fallen("cpu"))[:1]]


def _servers(ledger: Ledger, before: Mask, among: set[str]) -> list[str]:
    """The oldest of those that worked steadily, the busiest first. A batch job is younger than a server."""
    names, cpu = ledger.services("cpu")
    steady = np.sort(cpu[before], axis=0)[int(STEADY_QUANTILE * before.sum())].tolist()
    past = ledger.ends <= ledger.ends[before][-1]
    ages = dict(zip(names, (ledger.spans[past, 1] @ (cpu[past] > 0)).tolist(), strict=True))
    working = {name: cores for name, cores in zip(names, steady, strict=True) if cores and name in among}
    least_age = AS_OLD * max((ages[name] for name in working), default=0)
    return sorted((name for name in working if ages[name] >= least_age), key=lambda name: -working[name])
