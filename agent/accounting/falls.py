"""Which service has died, when the host's work fell."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from agent.accounting.ledger import FEATURE, Ledger
from agent.accounting.rises import BEFORE
from agent.accounting.stretch import Stretch
from agent.accounting.suspects import GONE, family_of
from agent.frame import Mask
from agent.incidents.cause import Change
from agent.schema import MINUTE

AT_THE_TIME = MINUTE
STEADY_QUANTILE = 0.2  # A server works nearly all the time, which a login or a timer's job does not.
AS_OLD = 0.9


def dead_service(ledger: Ledger, stretch: Stretch, demand: Sequence[str]) -> tuple[str, Change] | None:
    """One that gave up its memory just then, since those that depend on it only have less to do.

    Failing that, one that has ceased to run while the `demand` keeps coming.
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
    dead: dict[Change, set[str]] = {"stopped": fallen("memory"), "idle": fallen("cpu") if is_asked else set()}
    servers = _servers(ledger, before)
    return next(((name, change) for change in dead for name in servers if name in dead[change]), None)


def _servers(ledger: Ledger, before: Mask) -> list[str]:
    """Those that worked steadily, the busiest first. A batch job is younger, and comes last."""
    names, cpu = ledger.services("cpu")
    steady = np.sort(cpu[before], axis=0)[int(STEADY_QUANTILE * before.sum())]
    past = ledger.ends <= ledger.ends[before][-1]
    ages = ledger.spans[past, 1] @ (cpu[past] > 0)
    ranked = sorted(
        zip(np.minimum(ages, AS_OLD * ages.max(initial=0)), steady, names, strict=True), reverse=True
    )
    return [name for _, cores, name in ranked if cores]
