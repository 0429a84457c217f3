"""What a live agent has learned outlasts what operators and hosts do to it."""

import subprocess
import sys

import numpy as np
import pytest

from agent.store.state_file import load_state, save_state
from tests.daemon.stage import MEMORY, WARM, of
from tests.daemon.test_state import learned
from tests.programs import wait_until

# Runs the script that follows it, on a host that has no thread to give while the file `full` exists.
SHORT_OF_THREADS = """import os, runpy, sys, threading
start, full = threading.Thread.start, sys.argv[1]
def start_or_fail(thread):
    if os.path.exists(full):
        raise RuntimeError("can't start new thread")
    start(thread)
threading.Thread.start, sys.argv = start_or_fail, sys.argv[3:]
runpy.run_path(sys.argv[0])"""
SHORT_OF_MEMORY_IN_A_SCRAPE = """import runpy, sys, threading
from agent.verdict.verdict import Verdict
judge = Verdict.judge
def judge_or_fail(*arguments):
    if threading.current_thread() is not threading.main_thread():
        raise MemoryError
    return judge(*arguments)
Verdict.judge, sys.argv = judge_or_fail, sys.argv[2:]
runpy.run_path(sys.argv[0])"""


def rows_learned(path):
    arrays = load_state(path).arrays
    return int(arrays["verdict.runs.learned"] + arrays["verdict.runs.waiting"])


def test_an_initial_state_is_taken_once_and_again_when_it_changes(stage):
    save_state(initial := stage.folder / "initial.zip", learned())
    stage.use_memory(0.52)
    with stage.agent("--initial-state", initial) as agent:
        mean = stage.advance(WARM)[of("feature_mean")]
        agent.stop()
    assert mean == pytest.approx(0.51, abs=0.002)
    for change in (initial.touch, initial.unlink):
        change()
        with stage.agent("--initial-state", initial) as agent:
            assert agent.metrics()[of("feature_mean")] == pytest.approx(mean, abs=0.002)
            agent.stop()
    assert not list(agent.state_dir.glob("state.replaced-*"))

    save_state(initial, learned(rows=WARM + 1))
    with stage.agent("--initial-state", initial) as agent:
        assert agent.metrics()[of("feature_mean")] == pytest.approx(0.5, abs=0.002)
    assert rows_learned(agent.state_dir / "state.replaced-1.zip") > 2 * WARM


def test_an_interval_that_is_changed_back_resumes_without_its_old_trouble(stage):
    with stage.agent() as agent:
        stage.open_incident()
        stage.use_memory(0.999)
        assert stage.advance(200)["hostsigma_anomaly_critical"] == 1
        agent.stop()
    stage.use_memory(0.25)
    for interval in ("5s", "50ms") * 3 + ("1s",):
        with stage.agent(sampling={"interval": interval}) as agent:
            assert stage.advance(20 * (interval == "1s"))["hostsigma_ready"] == (interval == "1s")
            assert [incident["outcome"] for incident in agent.status()["incidents"]] == ["dismissed"]
            agent.stop()
    assert len(list(agent.state_dir.glob("state.*-*"))) == 3


@pytest.mark.parametrize("names", [[], [MEMORY]])
def test_relearning_keeps_a_copy_that_can_be_started_from(stage, names):
    with stage.agent() as agent:
        stage.open_incident()
        assert agent.command("relearn", *names).returncode == 0
        agent.stop()
    (copy,) = agent.state_dir.glob("state.*-1.zip")
    stage.use_memory(0.25)
    with stage.agent("--initial-state", copy) as agent:
        assert stage.advance(30)[of("feature_mean")] > 0.25
        assert [incident["outcome"] for incident in agent.status()["incidents"]] == ["dismissed"]


@pytest.mark.parametrize("by_reload", [False, True])
def test_a_config_that_drops_what_was_learned_keeps_a_copy(stage, by_reload):
    without = {"features": {MEMORY: {"mode": "off"}}}
    with stage.agent() as agent:
        stage.advance(WARM)
        agent.reload(stage.config(verdict={"sensitivity": 2}))
        assert not list(agent.state_dir.glob("state.*-*"))
        if by_reload:
            agent.reload(stage.config(**without))
        agent.stop()
    with stage.agent(**without) as agent:
        agent.stop()
    (copy,) = agent.state_dir.glob("state.*-*")
    assert MEMORY in load_state(copy).features


def test_an_incident_that_has_ended_stays_so_after_a_kill(stage):
    with stage.agent() as agent:
        stage.open_incident()
        path = agent.state_dir / "state.zip"
        wait_until(lambda: path.exists() and load_state(path).incidents, "the open incident to be saved")
        stage.use_memory(0.25)
        stage.advance(600)
        wait_until(lambda: "incident 1 ended" in agent.log)
        wait_until(lambda: load_state(path).incidents[0].end, "its end to be saved", timeout=10)
    with stage.agent() as agent:
        assert [incident["outcome"] for incident in agent.status()["incidents"]] == ["recovered"]


def test_an_incident_on_a_host_without_threads_costs_nothing_that_was_learned(stage):
    full = stage.folder / "full"
    with stage.agent(launcher=[sys.executable, "-c", SHORT_OF_THREADS, full]) as agent:
        stage.advance(WARM)
        stage.use_memory(0.9)
        full.touch()
        stage.let_pass(90)
        full.unlink()
        metrics = agent.metrics()
        assert (metrics["hostsigma_anomaly"], metrics["hostsigma_state_last_load_successful"]) == (1, 1)
        wait_until(lambda: "incident 1 opened" in agent.log)
    assert not list(agent.state_dir.glob("*unusable*"))


@pytest.mark.parametrize("how", ["rm -r $0", "rm -r $0/*", "rm $0/state.zip", "mv $0 $0.old"])
def test_a_deleted_folder_comes_back_with_its_socket_its_lock_and_the_maintenance(stage, how):
    with stage.agent() as agent:
        stage.advance(WARM)
        agent.command("maintenance", "10h")
        wait_until((agent.state_dir / "state.zip").exists, "the first checkpoint")
        subprocess.run(["sh", "-c", how, agent.state_dir], check=True)
        files = [agent.state_dir / name for name in ("state.zip", "maintenance", "control.sock")]
        wait_until(lambda: stage.advance(5) and all(file.exists() for file in files), "the files", timeout=20)
        assert "in maintenance" in agent.command("status").stdout
        assert "another agent" in agent.command("run", "--listen", "127.0.0.1:0").stderr
    with stage.agent() as agent:
        assert (agent.metrics()["hostsigma_ready"], agent.metrics()["hostsigma_maintenance"]) == (1, 1)


def test_rows_that_a_scrape_leaves_half_learned_are_never_saved(stage):
    with stage.agent(launcher=[sys.executable, "-c", SHORT_OF_MEMORY_IN_A_SCRAPE]) as agent:
        stage.let_pass(WARM)
        with pytest.raises(OSError, match="500"):
            list(map(stage.advance, [7, 7, 7]))
        with pytest.raises(AssertionError, match="hostsigma: out of memory"):
            stage.let_pass(5)
        assert agent.process.wait(10) == 1
    assert rows_learned(agent.state_dir / "state.zip") < WARM


def test_the_services_readings_keep_their_times_whenever_scrapes_come(stage):
    with stage.agent() as agent:
        stage.let_pass(WARM)
        for seconds in (7, 11, 13, 17, 19, 23) * 2:
            stage.advance(seconds)
        agent.stop()
    ends = load_state(agent.state_dir / "state.zip").ledger.ends
    assert np.diff(ends[-10:]) == pytest.approx(15, abs=0.01)
