"""What the incidents' records cost: `python benchmarks/records.py`.

First 1,000 incidents under the default cap, each with the curves of the kernel drill's leak, for the time
that it takes to open them. Then a calm day on this host's own /proc, by a fast clock, for the bytes that the
kernel counts as written.
"""

import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parents[1]))

from agent.config.settings import Config
from agent.daemon.records.draft import Draft
from agent.daemon.records.shelf import Shelf
from agent.frame import Frame
from agent.offline.inputs.history import History
from agent.offline.inputs.spool import Spool
from agent.offline.replay.close_ups import CloseUps
from agent.pipeline import Pipeline
from agent.record.curves import join
from agent.record.record import Record
from agent.schema import DAY
from agent.store.record_format import pack_curves
from tests.agents import running_agent
from tests.daemon.stage import Stage
from tests.harm.test_kernel import START, recording
from tests.programs import fetch

INCIDENTS, REPEATS = 1000, 9
TURN = 45  # Seconds. The clock waits after each, or one write would serve for many.


def megabytes_a_day(folder: Path) -> float:
    stage = Stage(folder)
    stage.config = lambda: {"verdict": {"sensitivity": 0.001}}  # A fast clock makes the real rates wild.
    with stage.agent() as agent:
        process = psutil.Process(agent.process.pid)
        stage.let_pass(600)
        before = process.io_counters().write_bytes
        for _ in range(round(DAY / TURN)):
            stage.let_pass(TURN)
        print(f"  {len(agent.status()['features'])} features, {len(agent.status()['incidents'])} incidents")
        return (process.io_counters().write_bytes - before) / 1e6


def recorded_leak() -> Record:
    frames, start = list[Frame](), START
    for name in ("quiet", "quiet", "quiet", "leak", "quiet"):
        frames.append(recording(name, start))
        start = frames[-1].times[-1] + 1
    pipeline = Pipeline(Config(), 1)
    close_ups = CloseUps(History("a leak", Spool(frames), frames[0].names, None, True, 1), pipeline)
    blocks = [close_ups.add(pipeline.process(frame)) for frame in frames]
    return Record.of(close_ups.worst()[0].story, [join(blocks)])


def fill(state_folder: Path) -> None:
    """One in ten is critical."""
    record, shelf = recorded_leak(), Shelf(state_folder, Config().incidents.max_megabytes)
    curves = pack_curves([record.curves])
    state_folder.mkdir()
    for number in range(1, INCIDENTS + 1):
        incident = replace(record.story.incident, number=number, critical=number % 10 == 0)
        shelf.file(Draft(replace(record.story, incident=incident), (curves,)))
        shelf.finish()
    size = sum(path.stat().st_blocks * 512 for path in shelf.archive.folder.iterdir())
    listed = shelf.summaries()
    whole = sum(shelf.read(number).pieces == (curves,) for number in listed)
    print(f"  {len(listed)} listed in {size / 1e6:.1f} MB; {whole} keep their {len(curves):,} B of curves")


def show_time(name: str, action: Callable[[], object]) -> None:
    times = []
    for _ in range(REPEATS):
        started = time.monotonic()
        action()
        times.append(1000 * (time.monotonic() - started))
    print(f"  {name:34}{statistics.median(times):5.0f} ms, and {max(times):.0f} at worst")


def open_them(folder: Path) -> None:
    def command(*arguments: object) -> None:
        agent.command("incident", *arguments).check_returncode()

    with running_agent(folder, {}) as agent:
        for path in ("/incidents", "/incidents/1", "/incidents/500", "/incidents/500.csv"):
            show_time(path, partial(fetch, agent.url + path))
        show_time("hostsigma incident", command)
        show_time("hostsigma incident 500", partial(command, 500))
    show_time("the same without an agent", partial(command, 500))
    show_time("the list without an agent", command)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name:  # /tmp may be in memory.
        print(f"{INCIDENTS} incidents")
        fill(Path(name, "state"))
        open_them(Path(name))
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name:
        print("A calm day")
        print(f"  {megabytes_a_day(Path(name)):.1f} MB written")
