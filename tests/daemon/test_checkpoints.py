"""How often a state is saved."""

from types import SimpleNamespace

import numpy as np
import pytest

from agent.daemon.storage.checkpoints import Checkpoints
from agent.daemon.storage.folder import StateFolder
from agent.pipeline import State
from agent.schema import DAY, HOUR


@pytest.mark.parametrize(
    ("kilobytes", "interval", "is_calm", "saves"),
    [
        (50, None, True, 24),
        (600, None, True, 4),
        (5000, None, True, 2),
        (600, None, False, 24),
        (600, HOUR, True, 24),
    ],
)
def test_a_calm_host_saves_a_large_state_less_often(
    tmp_path, monkeypatch, kilobytes, interval, is_calm, saves
):
    monkeypatch.setattr("agent.daemon.storage.checkpoints.time", SimpleNamespace(monotonic=lambda: now))
    now, state = (
        0,
        State(1, arrays={"noise": np.frombuffer(np.random.default_rng(0).bytes(1000 * kilobytes), "u1")}),
    )
    checkpoints, count = Checkpoints(StateFolder(tmp_path), interval), 0
    checkpoints.save(state, wait=60)
    while (now := now + 60) <= DAY:
        if checkpoints.is_due(has_news=False, is_calm=is_calm):
            checkpoints.save(state, wait=60)
            count += 1
    assert count == saves


def test_checkpoints_are_rationed_however_much_happens(tmp_path, monkeypatch):
    now, saves = [0], []
    monkeypatch.setattr("agent.daemon.storage.checkpoints.time.monotonic", lambda: now[0])
    checkpoints = Checkpoints(StateFolder(tmp_path), None)
    for now[0] in range(0, 86400, 5):
        if checkpoints.is_due(has_news=True, is_calm=False):
            checkpoints.save(State(1), wait=60)
            saves.append(now[0])
    assert 24 <= len(saves) < 50
    assert max(np.diff(saves)) <= HOUR
