"""`hostsigma` on a clock that the test moves, so that the shipped defaults can be tested in moments.

The file $TIMEWARP holds "elapsed offset": how far the agent may run, and how far its wall clock is set off.
When it has got there, it copies that to $TIMEWARP.done.
"""

import os
import select
import sys
import threading  # noqa: F401  It must keep the real clock.
import time
from pathlib import Path

ORDERS, DONE = Path(os.environ["TIMEWARP"]), Path(os.environ["TIMEWARP"] + ".done")
real_select, start = select.select, time.time()
elapsed, offset = 0.0, float(ORDERS.read_text().split()[1])


def wait(readers, writers, errors, seconds):
    global elapsed, offset
    orders = ORDERS.read_text()
    goal, offset = map(float, orders.split())
    if elapsed + seconds <= goal:
        elapsed += seconds
        return real_select(readers, writers, errors, 0)
    if not DONE.exists():
        DONE.write_text(orders)
    return real_select(readers, writers, errors, 0.005)


time.monotonic, time.time, select.select = lambda: elapsed, lambda: start + elapsed + offset, wait

from agent.cli import main  # noqa: E402

sys.exit(main())
