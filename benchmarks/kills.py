"""Kill the agent at bad moments, and check what it restarts with: `python benchmarks/kills.py [KILLS]`.

The agent watches a made-up host, whose memory leaps to open an incident. The state for the migration is
saved by the last release, from git. Exits 1 if anything was lost or an incident was open again.
"""

import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from itertools import cycle, islice
from pathlib import Path

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT))

from agent.store.state_file import load_state  # noqa: E402
from tests.agents import running_agent  # noqa: E402
from tests.daemon.stage import Stage  # noqa: E402
from tests.programs import wait_until  # noqa: E402

RELEASE = "d608ae0"
MOMENTS = ("at random", "in a checkpoint", "in an incident", "as an incident ends", "in a migration")
QUICK = {"learning": {"warmup": "3s"}, "verdict": {"sustain": "500ms", "hold": "1s"}}


class Drill:
    def __init__(self, folder: Path) -> None:
        self.stage, self.chance, self.counts = Stage(folder), random.Random(0), Counter()
        self.state, self.draft = folder / "state/state.zip", folder / "state/.state.zip.tmp"
        archive = subprocess.run(
            ["git", "archive", RELEASE, "agent"], cwd=ROOT, capture_output=True, check=True
        )
        subprocess.run(["tar", "-xC", folder], input=archive.stdout, check=True)
        with self.agent("1h", launcher=["env", "-C", folder, sys.executable, "-m", "agent"]) as agent:
            self.open_incident(agent)
            agent.stop()
        self.released = shutil.copy(self.state, folder / "released.zip")

    def agent(self, save_interval: str, **options):
        config = self.stage.config({"interval": "50ms"}, state={"save_interval": save_interval}, **QUICK)
        return running_agent(self.stage.folder, config, **options)

    def open_incident(self, agent) -> None:
        self.end_incident(agent)
        self.stage.use_memory(0.9)
        wait_until(lambda: agent.status()["status"] != "normal", "an incident", pause=0.01)

    def end_incident(self, agent) -> None:
        self.stage.use_memory(0.25)
        wait_until(lambda: agent.status()["status"] == "normal", "calm", pause=0.002)

    def kill(self, moment: str) -> None:
        if moment == "in a migration":
            shutil.copy(self.released, self.state)
        self.draft.unlink(missing_ok=True)
        # With checkpoints an hour apart, only the end of the incident itself can have saved it.
        with self.agent("1h" if moment == "as an incident ends" else "500ms") as agent:
            if "incident" in moment:
                self.open_incident(agent)
            if moment == "as an incident ends":
                wait_until(lambda: load_state(self.state).incidents[-1].end is None, "it to be saved open")
                self.end_incident(agent)
            elif moment != "in a migration":
                time.sleep(self.chance.uniform(0, 1))
            told, checkpoint = agent.status()["incidents"], load_state(self.state)
            if moment in ("in a checkpoint", "in a migration"):
                wait_until(self.draft.exists, "a checkpoint", pause=0.0002)
        self.counts["kills inside a write"] += self.draft.exists()
        self.check(checkpoint, told)

    def check(self, checkpoint, told: list[dict]) -> None:
        with self.agent("1h") as agent:
            status = agent.status()
            agent.stop()
        ends = {incident["number"]: incident["end"] for incident in status["incidents"]}
        self.counts["ended incidents checked"] += sum(bool(incident["end"]) for incident in told)
        self.counts["FAULT: unusable states"] += not status["health"]["state_loaded"]
        self.counts["FAULT: rows lost"] += max(0, rows_in(checkpoint) - rows_in(load_state(self.state)))
        self.counts["FAULT: incidents lost"] += sum(i.number not in ends for i in checkpoint.incidents)
        self.counts["FAULT: incidents open again"] += sum(
            ends.get(incident["number"]) != incident["end"] for incident in told if incident["end"]
        )


def rows_in(state) -> int:
    return int(state.arrays["verdict.runs.learned"] + state.arrays["verdict.runs.waiting"])


def main(kills: int) -> int:
    with tempfile.TemporaryDirectory() as folder:
        drill = Drill(Path(folder))
        for moment in islice(cycle(MOMENTS), kills):
            drill.kill(moment)
            drill.counts[f"kills {moment}"] += 1
    for name, count in sorted(drill.counts.items()):
        print(f"{count:5} {name}")
    return int(any(count for name, count in drill.counts.items() if name.startswith("FAULT")))


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 200))
