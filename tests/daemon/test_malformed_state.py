"""State files with sound checksums and unsound contents. FUZZ_SECONDS=120 makes the fuzzer run that long."""

import itertools
import json
import os
import random
import time
from dataclasses import replace

import numpy as np
import pytest

from agent.config.settings import Config
from agent.daemon.judging.monitor import Monitor
from agent.daemon.outputs.metrics import Health, families
from agent.daemon.outputs.report import status_report
from agent.daemon.outputs.terminal import describe
from agent.daemon.storage.folder import StateFolder
from agent.errors import ConfigError
from agent.frame import Frame
from agent.incidents.incident import Incident, Lead, Process
from agent.store.state_file import load_state, save_state
from agent.web.exposition import encode
from tests.daemon.simulation import start_in
from tests.daemon.stage import MEMORY, WARM
from tests.daemon.test_state import SAMPLE, learned
from tests.programs import wait_until

LEAD, PROCESS = Lead(MEMORY, 0.9, 0.5, 0.4, 0.6, 4), Process("hog", 7, None, "memory", 0.5)
INCIDENT = Incident(1, 1.7e9, 2, False, ("burst",), (LEAD,), (PROCESS,), 1.8e9, "recovered")
ODD_VALUES = [None, True, -1, 0, 1.5, 10**400, float("nan"), float("inf"), "", "x", ("x",), ((),), {"x": 1}]
ODD_ARRAYS = [
    lambda a: a[None],
    lambda a: a.ravel()[:1],
    lambda a: np.atleast_1d(a)[1:],
    lambda a: np.atleast_1d(a)[..., :0],
    lambda a: np.concatenate([np.atleast_1d(a)] * 2),
    lambda a: a.T,
    lambda a: a.astype("U3"),
    lambda a: a.astype(complex),
    lambda a: a > 0,
    *(lambda a, x=x: np.full(a.shape, x) for x in (np.nan, np.inf, -1, 0, 1e300, 2**62)),
]


@pytest.fixture(scope="module")
def sound():
    return replace(learned(), incidents=(INCIDENT,))


def with_array(state, name, change):
    return replace(state, arrays={**state.arrays, name: change(state.arrays[name])})


def malformed(state, chance):
    if chance.random() < 0.7:
        return with_array(state, chance.choice(list(state.arrays)), chance.choice(ODD_ARRAYS))

    def spoil(record):
        fields = [name for name in vars(record) if name not in ("leads", "processes")]
        return replace(record, **{chance.choice(fields): chance.choice(ODD_VALUES)})

    incidents = spoil(INCIDENT), replace(INCIDENT, leads=(spoil(LEAD),), processes=(spoil(PROCESS),))
    odd = chance.choice(ODD_VALUES)
    changes = [{"step": odd}, {"features": {MEMORY: odd}}, *({"incidents": (i,)} for i in incidents)]
    return replace(state, **chance.choice(changes))


def test_fuzzed_states_are_set_aside_or_can_be_run_and_shown(sound, tmp_path):
    chance, folder, health = random.Random(0), StateFolder(tmp_path), Health(0, 0, {}, True, True, True)
    trouble = Frame(2e9 + 1 + np.arange(130), np.full((130, 1), 0.99), (MEMORY,))
    deadline = time.monotonic() + float(os.environ.get("FUZZ_SECONDS", 0))
    for count in itertools.takewhile(lambda n: n < 30 or time.monotonic() < deadline, itertools.count()):
        folder.save(malformed(sound, chance))
        if (state := start_in(SAMPLE, folder)) is None:
            assert folder.awaits_save, count
            continue
        monitor = Monitor(Config(), state, SAMPLE)
        try:
            monitor.process(trouble)
        except Exception:  # As the agent does.
            monitor.start_afresh()
            monitor.process(trouble)
        view = monitor.snapshot()
        assert b"hostsigma_anomaly " in encode(list(families(view, health)), "").body, count
        assert MEMORY in describe(json.loads(json.dumps(status_report(view, health, True), allow_nan=False)))


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("verdict.surprise.views.each.shift/spread.squares", lambda a: a * np.nan, "not numbers"),
        ("verdict.surprise.routine.slots", lambda a: a + 0.5, "wrong shape or type"),
        ("verdict.surprise.band.floor", lambda a: a.astype(str), "wrong shape or type"),
        ("verdict.last_time", lambda a: a[None], "wrong shape or type"),
        ("verdict.surprise.band.floor", lambda a: a[:0], "do not fit together"),
    ],
)
def test_a_malformed_array_is_named(sound, tmp_path, name, change, cause):
    save_state(path := tmp_path / "given.zip", with_array(sound, name, change))
    with pytest.raises(ConfigError, match=f"given.zip: .*{cause}"):
        start_in(SAMPLE, StateFolder(tmp_path), path)


def test_a_state_that_fails_only_later_is_set_aside_and_the_agent_goes_on(sound, stage):
    path = stage.folder / "state/state.zip"
    path.parent.mkdir()
    save_state(path, with_array(sound, "verdict.surprise.routine.evidence", lambda a: a[:1]))
    content = path.read_bytes()
    with stage.agent() as agent:
        assert agent.metrics()["hostsigma_state_last_load_successful"] == 1
        metrics = stage.advance(WARM + 100)
        assert (metrics["hostsigma_state_last_load_successful"], metrics["hostsigma_ready"]) == (0, 1)
        assert agent.log.count("starting afresh") == 1
        wait_until(path.exists, "the checkpoint after the new warm-up")
    assert path.with_name("state.unusable-1.zip").read_bytes() == content
    assert load_state(path).incidents == (INCIDENT,)
