"""Kill the agent at random moments, and check what it restarts with: `python benchmarks/kills.py [KILLS]`.

Every second kill waits for a checkpoint to begin. Exits 1 if a state was unusable or too much was lost.
"""

import random
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from agent.store.state_file import load_state
from tests.agents import running_agent

INTERVAL, PERIOD_ROWS, BLOCK_ROWS = 0.05, 10, 5
CONFIG = {"sampling": {"interval": f"{INTERVAL}s"}, "state": {"save_interval": f"{INTERVAL * PERIOD_ROWS}s"}}


def rows_in(path: Path) -> int:
    arrays = load_state(path).arrays if path.exists() else {}
    return int(arrays.get("verdict.runs.learned", 0)) + int(arrays.get("verdict.runs.waiting", 0))


def main(kills: int) -> int:
    chance, losses, torn, unusable = random.Random(0), [], 0, 0
    with tempfile.TemporaryDirectory() as name:
        state, draft = Path(name, "state/state.zip"), Path(name, "state/.state.zip.tmp")
        for number in range(kills):
            before = rows_in(state)
            with running_agent(Path(name), CONFIG) as agent:
                draft.unlink(missing_ok=True)
                time.sleep(chance.uniform(0, 1))
                deadline = time.monotonic() + 5
                metrics = agent.metrics()
                while number % 2 and not draft.exists() and time.monotonic() < deadline:
                    time.sleep(0.0005)
            torn += draft.exists()
            unusable += not metrics["hostsigma_state_last_load_successful"]
            losses.append(before + metrics["hostsigma_samples_total"] - rows_in(state))
        learned = rows_in(state)
    print(
        f"{kills} kills, {torn} of them inside a checkpoint: {unusable} unusable states, {learned} rows kept"
    )
    print(f"at most {max(losses):.0f} judged rows lost, with a checkpoint every {PERIOD_ROWS}")
    # A checkpoint is taken between blocks, so its period is rounded up to the next one.
    return int(unusable > 0 or not learned or max(losses) > PERIOD_ROWS + BLOCK_ROWS + 1)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 200))
