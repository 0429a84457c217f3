"""The agent's cost on a large, fake cgroup v2 tree: `python benchmarks/many_services.py [HOURS]`.

500 cgroups work all the time, each under a memory limit and a CPU quota, and 10,000 a day are replaced. The
agent has its defaults and is scraped each minute. Its clock is moved on, so a day takes ten minutes.
"""

import random
import sys
import tempfile
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parents[1]))

from agent.schema import DAY, HOUR
from tests.daemon.stage import Stage
from tests.host.cgroups import FakeCgroups

SERVICES, REPLACED_A_DAY, STEP, MB = 500, 10_000, 15, 10**6
REPORT_EVERY = 3 * HOUR
ROW = "{:5.0f}  {:8}  {:11.2%}  {:3.0f}  {:9.0f}  {:6}"


def start_service(tree: FakeCgroups, chance: random.Random) -> str:
    path = f"system.slice/docker-{chance.getrandbits(256):064x}.scope"
    tree[path].update(anon=chance.randrange(10, 80) * MB, tasks=5)
    tree.limits[path] |= {"memory.max": 100 * MB, "memory.swap.max": 0, "cpu.max": "50000 100000"}
    return path


def work(tree: FakeCgroups, paths: list[str], chance: random.Random) -> None:
    for path in paths:
        tree[path].update(usec=chance.randrange(10**5, 10**6), written=chance.randrange(MB), ios=9)
    tree.write()


def main(hours: float) -> None:
    chance = random.Random(0)
    with tempfile.TemporaryDirectory() as folder:
        stage = Stage(Path(folder))
        stage.host.memory |= {"MemTotal": 64 * MB, "MemAvailable": 32 * MB}
        stage.host.write()
        tree = FakeCgroups(stage.host.sysfs)
        paths = [start_service(tree, chance) for _ in range(SERVICES)]
        tree.write()
        print("hours  replaced  % of a core  MiB  state KiB  series")
        with stage.agent() as agent:
            process, replaced, spent = psutil.Process(agent.process.pid), 0, 0.0
            for now in range(STEP, round(hours * HOUR) + 1, STEP):
                while replaced < REPLACED_A_DAY * now / DAY:
                    place, replaced = chance.randrange(SERVICES), replaced + 1
                    if (tree.root / paths[place]).exists():
                        tree.remove(paths[place])
                        paths[place] = start_service(tree, chance)
                work(tree, paths, chance)
                stage.let_pass(STEP)
                series = len(agent.metrics()) if now % 60 == 0 else 0
                if now % REPORT_EVERY == 0:
                    before, spent = spent, sum(process.cpu_times()[:2])
                    share, resident = (spent - before) / REPORT_EVERY, process.memory_info().rss / 2**20
                    state = (agent.state_dir / "state.zip").stat().st_size / 1024
                    print(ROW.format(now / HOUR, replaced, share, resident, state, series), flush=True)


if __name__ == "__main__":
    main(float(sys.argv[1]) if sys.argv[1:] else 24)
