"""History is judged alike on one core and on two."""

import errno
import os
import signal

import numpy as np
import pytest

from agent.errors import UserError
from agent.runtime.ahead import in_a_fork
from agent.store.state_file import load_state
from tests.offline.conftest import ROOT


@pytest.fixture(autouse=True)
def _two_cores(monkeypatch):
    monkeypatch.setattr(os, "process_cpu_count", lambda: 2)


def no_room():
    raise OSError(errno.EAGAIN, "no room")


@pytest.mark.parametrize(
    "hindrance", [("process_cpu_count", lambda: 1), ("fork", no_room)], ids=lambda h: h[0]
)
@pytest.mark.parametrize("is_leak", [False, True])
def test_rows_incidents_and_the_state_are_the_same(cli, server, tmp_path, monkeypatch, hindrance, is_leak):
    history = ROOT / "tests/harm/recordings/leak.csv.gz" if is_leak else server[0]
    monkeypatch.setattr("agent.offline.inputs.spool.MAX_BLOCK_ROWS", 150)
    two = cli("replay", history, "--output", "two.csv", "--save-state", "two.zip")
    monkeypatch.setattr(os, *hindrance)
    one = cli("replay", history, "--output", "one.csv", "--save-state", "one.zip")
    assert one.out == two.out
    assert ("critical incident" if is_leak else "incident, ") in one.out
    assert (tmp_path / "one.csv").read_text() == (tmp_path / "two.csv").read_text()
    np.testing.assert_equal(*(dict(load_state(tmp_path / name).arrays) for name in ("one.zip", "two.zip")))


def test_an_error_in_the_fork_is_raised_in_its_turn():
    with in_a_fork(1 / number for number in (1, 2, 0)) as items:
        assert [next(items), next(items)] == [1, 0.5]
        with pytest.raises(ZeroDivisionError):
            next(items)


def test_a_fork_that_is_killed_is_told_of():
    dying = (os.kill(os.getpid(), signal.SIGKILL) for _ in range(1))
    with in_a_fork(dying) as items, pytest.raises(UserError, match="killed"):
        next(items)


def test_a_fork_ends_when_its_items_are_no_longer_wanted():
    with in_a_fork(iter(os.getpid, None)) as items:
        child = next(items)
    assert child != os.getpid()
    with pytest.raises(ProcessLookupError):
        os.kill(child, 0)
