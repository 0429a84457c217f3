"""The agent with every core saturated and the disk busy: `python benchmarks/saturation.py [SECONDS]`.

It has the same priority as the load, and saves to the busy disk. Exits 1 if over 1% of its ticks were late,
or a scrape took longer than Prometheus waits.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from benchmarks.loads import ticks
from tests.agents import running_agent

LOADS = ["cpu"] * 4 + ["disk"]  # Two runnable processes for each core.
SCRAPE_EVERY, SCRAPE_TIMEOUT = 2, 10


def main(seconds: float) -> int:
    scrapes, delays = [], []
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/var/tmp")))
        agent = stack.enter_context(running_agent(folder, {"state": {"save_interval": "10s"}}))
        for load in LOADS:
            command = [sys.executable, Path(__file__).with_name("loads.py"), load, str(seconds)]
            stack.enter_context(subprocess.Popen(command))
        for _ in ticks(seconds, SCRAPE_EVERY):
            start = time.monotonic()
            scrapes.append(agent.metrics())
            delays.append(time.monotonic() - start)

    def usual(feature: str) -> float:
        values = [scrape[f'hostsigma_feature_value{{feature="{feature}"}}'] for scrape in scrapes]
        return statistics.median(value for value in values if value == value)

    missed = scrapes[-1]["hostsigma_missed_ticks_total"]
    due = scrapes[-1]["hostsigma_samples_total"] + missed
    busy, written = usual("cpu_busy_ratio"), usual("disk_write_bytes_per_second")
    print(f"CPU {busy:.0%} busy, {written / 1e6:.0f} MB/s written")
    print(f"{due - missed:.0f} of {due:.0f} ticks on time")
    print(f"{len(delays)} scrapes: median {statistics.median(delays):.3f} s, slowest {max(delays):.3f} s")
    return int(missed > 0.01 * due or max(delays) > SCRAPE_TIMEOUT)


if __name__ == "__main__":
    sys.exit(main(float(sys.argv[1]) if sys.argv[1:] else 100))
