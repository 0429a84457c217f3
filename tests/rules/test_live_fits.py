"""Fitting in a child process, by itself and inside a real agent."""

import os
import signal
import time
from functools import partial

import psutil
import pytest

from agent.daemon.judging.fitter import ATTEMPTS, BackgroundFitter
from tests.agents import QUICK, running_agent
from tests.programs import wait_until


@pytest.mark.parametrize(
    ("job", "timeout", "cause"),
    [
        (partial(int, "one"), 60, "ValueError: invalid literal"),
        (partial(time.sleep, 120), 0.3, "took more than 0.3s"),
        (partial(signal.raise_signal, signal.SIGKILL), 60, "ended with status -9"),
    ],
    ids=["fails", "hangs", "is killed"],
)
def test_a_bad_fit_is_counted_tried_again_and_delivers_nothing(job, timeout, cause, caplog):
    fitter, delivered = BackgroundFitter(timeout, retry_after=0), []
    fitter("knn", job, delivered.append)
    wait_until(lambda: fitter.failures["knn"] == ATTEMPTS, "every attempt to fail")
    assert cause in caplog.text

    fitter.timeout = 60
    fitter("knn", os.getpid, delivered.append)
    wait_until(lambda: fitter.fits["knn"], "the next fit")
    (child,) = delivered
    assert not psutil.pid_exists(child)
    assert fitter.failures["knn"] == ATTEMPTS


def test_an_agent_fits_in_the_background_and_again_after_a_restart(tmp_path):
    config = QUICK | {"rules": {"knn": {"enabled": True}}}
    ready, failures = 'hostsigma_rule_ready{rule="knn"}', 'hostsigma_rule_fit_failures_total{rule="knn"}'
    with running_agent(tmp_path, config) as agent:
        assert agent.metrics()[ready] == 0
        metrics = agent.wait_for(ready, timeout=180)
        assert metrics['hostsigma_rule_fits_total{rule="knn"}'] >= 1
        assert metrics[failures] == 0
        agent.stop()
    # Frozen, it gathers no new sample, so only the saved one can make it ready.
    with running_agent(tmp_path, config | {"learning": {"frozen": True}}) as agent:
        agent.wait_for(ready, timeout=180)
