"""The state folder under faults, and starting from a state that was learned elsewhere."""

import errno
import os
import random
import shutil
import zipfile
from dataclasses import replace

import numpy as np
import pytest

from agent.config.settings import Config
from agent.daemon.storage.folder import StateFolder
from agent.errors import ConfigError
from agent.frame import Frame
from agent.pipeline import Pipeline, State
from agent.store.state_file import FORMAT, HEADER, StateError, load_state, save_state
from tests.agents import hostsigma
from tests.daemon.simulation import start_in
from tests.daemon.stage import MEMORY, WARM, of
from tests.programs import need

SAMPLE = Frame(np.array([2e9]), np.array([[0.5]]), (MEMORY,))


def learned(step=1, name=MEMORY, rows=WARM):
    pipeline, values = Pipeline(Config(), step), np.random.default_rng(0).normal(0.5, 0.01, (rows, 1))
    pipeline.process(Frame(1.7e9 + step * np.arange(rows), values, (name,)))
    return pipeline.state()


@pytest.fixture
def saved(tmp_path):
    save_state(tmp_path / "state.zip", learned())
    return tmp_path / "state.zip"


def test_damage_anywhere_is_noticed_or_harmless(saved):
    whole, good, chance = saved.read_bytes(), load_state(saved), random.Random(0)
    for place in chance.sample(range(len(whole)), 100):
        saved.write_bytes(whole[:place])
        with pytest.raises(StateError):
            load_state(saved)
        saved.write_bytes(
            whole[:place] + bytes([whole[place] ^ 1 << chance.randrange(8)]) + whole[place + 1 :]
        )
        try:
            state = load_state(saved)
        except StateError:
            continue
        np.testing.assert_equal(vars(state), vars(good))


def test_a_pickle_is_never_loaded(saved):
    with zipfile.ZipFile(saved, "w") as archive:
        header = f'{{"format": {FORMAT}, "step": 1, "features": {{}}, "incidents": [], "arrays": ["x"]}}'
        archive.writestr(HEADER, header)
        with archive.open("x.npy", "w") as member:
            np.save(member, np.array([print]))
    with pytest.raises(StateError, match="pickle"):
        load_state(saved)


@pytest.mark.parametrize("fault", ["truncated", "newer", "other shapes"])
def test_an_unusable_state_is_set_aside_and_never_overwritten(saved, fault, monkeypatch):
    state = learned()
    if fault == "other shapes":
        state = replace(state, arrays={name: np.zeros((2, 0, 3)) for name in state.arrays})
    for number in (1, 2):
        with monkeypatch.context() as patch:
            patch.setattr("agent.store.state_file.FORMAT", FORMAT + (fault == "newer"))
            patch.setattr("fcntl.flock", lambda *_: None)
            save_state(saved, state)
            folder = StateFolder(saved.parent)
        if fault == "truncated":
            os.truncate(saved, 1000)
        content = saved.read_bytes()
        assert start_in(SAMPLE, folder) is None
        folder.save(learned())
        assert (folder.load_succeeded, folder.save_succeeded) == (False, True)
        assert saved.with_name(f"state.unusable-{number}.zip").read_bytes() == content


@pytest.mark.parametrize("place", ["zipfile.ZipFile.open", "agent.pipeline.Pipeline.process"])
def test_a_shortage_of_memory_does_not_condemn_the_state(saved, place, monkeypatch):
    def refuse(*_, **__):
        raise MemoryError

    monkeypatch.setattr(place, refuse)
    with pytest.raises(MemoryError):
        start_in(SAMPLE, StateFolder(saved.parent))
    assert list(saved.parent.iterdir()) == [saved]


def test_an_array_that_claims_a_terabyte_is_a_fault_of_the_file(saved):
    with zipfile.ZipFile(saved, "w") as archive:
        archive.writestr(HEADER, f'{{"format": {FORMAT}, "arrays": ["x"]}}')
        with archive.open("x.npy", "w") as member:
            claim = {"descr": "<f8", "fortran_order": False, "shape": (2**37,)}
            np.lib.format.write_array_header_1_0(member, claim)
    with pytest.raises(StateError, match="cut short"):
        load_state(saved)


def test_a_state_that_cannot_be_opened_for_now_is_neither_moved_nor_overwritten(saved, monkeypatch):
    def refuse(_):
        raise OSError(errno.EMFILE, "Too many open files")

    content, folder = saved.read_bytes(), StateFolder(saved.parent)
    monkeypatch.setattr("agent.daemon.storage.folder.load_state", refuse)
    assert start_in(SAMPLE, folder) is None
    folder.save(learned(name="other"))
    assert (folder.load_succeeded, folder.save_succeeded) == (False, False)
    assert [path.read_bytes() for path in saved.parent.iterdir()] == [content]


def test_copies_are_bounded_and_the_largest_stays(tmp_path):
    folder = StateFolder(tmp_path)
    for state in [learned(), *[State(1)] * 11]:
        folder.keep_copy(state, "relearned")
        folder.save(State(1))
    names = {path.name for path in tmp_path.iterdir()}
    assert names == {"state.zip", *(f"state.relearned-{number}.zip" for number in (1, 10, 11, 12))}


def test_a_save_that_fails_halfway_leaves_the_old_state(saved):
    whole = saved.read_bytes()
    with pytest.raises(ValueError, match="pickle"):
        save_state(saved, replace(learned(), arrays={"good": np.ones(9), "bad": np.array([print])}))
    assert [path.read_bytes() for path in saved.parent.iterdir()] == [whole]


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root to mount")
@pytest.mark.parametrize("fault", ["head -c 1M /dev/zero > $0/filler", "mount -o remount,ro $0"])
def test_monitoring_goes_on_with_a_full_or_read_only_disk(stage, saved, fault):
    if os.system(f"{need('unshare')} --mount true"):
        pytest.skip("needs a mount namespace")
    (stage.folder / "state").mkdir()
    script = f'mount -t tmpfs -o size=1M none $0 && cp {saved} $0 && {fault}; exec "$@"'
    with stage.agent(launcher=["unshare", "--mount", "sh", "-c", script, stage.folder / "state"]) as agent:
        assert agent.metrics()["hostsigma_state_last_save_successful"] == 0
        metrics = stage.advance(200)
        assert (metrics["hostsigma_state_last_save_successful"], metrics["hostsigma_ready"]) == (0, 1)
        assert metrics["hostsigma_samples_total"] == 201
        assert agent.log.count("cannot save the state") == 1
        inside = agent.state_dir.relative_to("/")
        shutil.copy(f"/proc/{agent.process.pid}/root/{inside}/state.zip", stage.folder / "kept")
        assert (stage.folder / "kept").read_bytes() == saved.read_bytes()
        agent.stop()


def test_two_agents_cannot_share_a_folder_or_a_port(stage):
    with stage.agent() as agent:
        done = hostsigma("run", "--listen", "127.0.0.1:0", "--state-dir", agent.state_dir)
        assert (done.returncode, "another agent uses it" in done.stderr) == (1, True)
        done = hostsigma("run", "--listen", agent.address, "--state-dir", stage.folder / "other")
        assert done.stderr == f"hostsigma: cannot listen on {agent.address}: Address already in use\n"
        assert agent.command("status").returncode == 0


def test_a_frozen_initial_state_judges_at_once_and_keeps_the_folders_own(stage, saved):
    own = stage.folder / "state/state.zip"
    own.parent.mkdir()
    own.write_bytes(b"earlier")
    stage.use_memory(0.5)
    with stage.agent("--initial-state", saved, "--frozen") as agent:
        before = agent.metrics()
        assert before["hostsigma_ready"] == 1
        stage.use_memory(0.9)
        after = stage.advance(120)
        assert (after["hostsigma_anomaly"], after[of("feature_mean")]) == (1, before[of("feature_mean")])
        assert "frozen" in agent.command("relearn").stderr
        assert f"kept as {own.with_name('state.replaced-1.zip')}" in agent.log
    assert own.with_name("state.replaced-1.zip").read_bytes() == b"earlier"


@pytest.mark.parametrize("is_initial", [True, False])
def test_a_state_from_another_step_keeps_its_usual_levels(stage, is_initial):
    stage.use_memory(0.5)
    (folder := stage.folder / "state").mkdir(exist_ok=True)
    save_state(
        path := stage.folder / "initial" if is_initial else folder / "state.zip", before := learned(step=60)
    )
    with stage.agent(*["--initial-state", path] * is_initial) as agent:
        assert (agent.metrics()["hostsigma_state_last_load_successful"], "carry over" in agent.log) == (
            1,
            True,
        )
        agent.stop()
    after, key = load_state(agent.state_dir / "state.zip"), "verdict.harm.timeline.means"
    means = after.arrays[key][:, list(after.features).index(MEMORY)]
    assert (after.step, np.nanmean(means)) == (1, np.nanmean(before.arrays[key]))


def test_an_initial_state_that_does_not_fit_is_refused_and_nothing_is_moved(saved):
    save_state(initial := saved.with_name("initial"), learned(name="x"))
    with pytest.raises(ConfigError, match=r"no feature in common.*\(x\)"):
        start_in(SAMPLE, StateFolder(saved.parent), initial)
    assert sorted(saved.parent.iterdir()) == [initial, saved]
