"""Maintenance, relearning and reloads."""

import json
import math
import os
import re
import shutil
import socket
import subprocess
import sys

import pytest

from agent.errors import UserError
from agent.runtime import control
from tests.agents import hostsigma
from tests.daemon.stage import MEMORY, WARM, of

SWAP = "swap_used_ratio"


def test_maintenance_pauses_verdicts_and_learning_survives_a_restart_and_ends_by_itself(stage):
    with stage.agent() as agent:
        stage.open_incident()
        assert "paused until" in agent.command("maintenance", "20", "minutes").stdout
        before = agent.metrics()
        assert (before["hostsigma_maintenance"], before["hostsigma_anomaly"]) == (1, 0)
        end = before["hostsigma_maintenance_end_timestamp_seconds"]
        assert end - before["hostsigma_last_sample_timestamp_seconds"] == pytest.approx(1200, abs=5)
        stage.use_memory(0.6)
        after = stage.advance(300, set_clock_by=3600)
        assert after["hostsigma_maintenance"] == 1
        assert (after[of("feature_value")], after[of("feature_mean")]) == (0.6, before[of("feature_mean")])
        assert agent.status()["incidents"][0]["outcome"] == "dismissed"
        agent.stop()
    with stage.agent() as agent:
        assert agent.status()["status"] == "maintenance"
        stage.use_memory(0.25)
        after = stage.advance(1260)
        assert after["hostsigma_maintenance"] == after["hostsigma_incidents_total"] == 0
        assert after["hostsigma_ready"] == 1
        agent.command("maintenance", "1h")
        agent.command("maintenance", "off")
        assert agent.status()["status"] == "normal"
        assert not (agent.state_dir / "maintenance").exists()


@pytest.mark.parametrize(("duration", "cause"), [("2", "with its unit"), ("31d", "30d at most")])
def test_a_doubtful_duration_is_refused(tmp_path, duration, cause):
    done = hostsigma("maintenance", duration, "--state-dir", tmp_path)
    assert done.returncode == 1
    assert cause in done.stderr


def test_relearning_takes_a_deliberate_change_as_normal(stage):
    with stage.agent() as agent:
        stage.open_incident()
        assert f"the nearest is {MEMORY}" in agent.command("relearn", "memory_use_ratio").stderr
        assert agent.command("relearn", "memory_*").stdout == f"Learning afresh: {MEMORY}.\n"
        metrics = agent.metrics()
        assert metrics["hostsigma_anomaly"] == 0
        assert math.isnan(metrics[of("feature_mean")])
        assert metrics[of("feature_mean", SWAP)] == pytest.approx(0.1)
        metrics = stage.advance(WARM)
        assert metrics[of("feature_expected")] == pytest.approx(0.9, abs=0.01)
        assert (metrics["hostsigma_anomaly"], metrics["hostsigma_incidents_total"]) == (0, 1)
        agent.command("relearn")
        assert agent.status()["status"] == "warming_up"
        stage.advance(WARM)
        assert agent.log.count("the warm-up is over") == 2


def test_muting_by_reload_ends_the_incident_and_keeps_what_was_learned(stage):
    with stage.agent() as agent:
        mean = stage.open_incident()[of("feature_mean")]
        agent.reload(stage.config(features={MEMORY: {"mode": "export"}}))
        metrics = agent.metrics()
        assert (metrics["hostsigma_anomaly"], metrics["hostsigma_ready"], metrics[of("feature_mean")]) == (
            0,
            1,
            mean,
        )
        metrics = stage.advance(30)
        assert (metrics["hostsigma_anomaly"], metrics["hostsigma_incidents_total"]) == (0, 1)
        assert metrics[of("feature_mean")] < 0.5
        assert agent.status()["incidents"][0]["outcome"] == "dismissed"


def test_muting_one_of_two_features_leaves_the_other_in_the_incident(stage):
    with stage.agent() as agent:
        assert stage.open_incident(swap=0.9)[of("feature_anomaly", SWAP)] == 1
        agent.reload(stage.config(features={SWAP: {"mode": "export"}}))
        for metrics in (agent.metrics(), stage.advance(10)):
            assert (metrics[of("feature_anomaly")], metrics[of("feature_anomaly", SWAP)]) == (1, 0)
            assert of("incident_feature_value", SWAP) not in metrics


def test_a_bad_reload_changes_nothing_and_a_good_one_keeps_what_was_learned(stage):
    with stage.agent() as agent:
        stage.advance(WARM)
        for config, cause in [
            ("verdict:\n  sensitivty: 2\n", "config.yaml:2: verdict.sensitivty: unknown key"),
            (stage.config(sampling={"interval": "5s"}), "needs a restart"),
            (stage.config() | {"features": {"*": {"mode": "off"}}}, "there are 0 features"),
            (stage.config(web={"bearer_token_file": "absent"}), "absent: No such file"),
        ]:
            agent.reload(config)
            assert cause in agent.log
            metrics = stage.advance(5)
            assert (metrics["hostsigma_config_last_reload_successful"], metrics["hostsigma_ready"]) == (0, 1)
        assert "! The last reload failed" in agent.command("status").stdout

        changes = {"derived": {"twice": f"2 * {MEMORY}"}, "rules": {"gaussian": {"enabled": False}}}
        agent.reload(stage.config(sampling={"network": {"separate": True}}, **changes))
        assert agent.metrics()["hostsigma_config_last_reload_successful"] == 1
        metrics = stage.advance(10)
        assert (metrics["hostsigma_ready"], metrics[of("feature_value", "twice")]) == (1, 0.5)
        assert of("feature_value", "eth0:network_errors_per_second") in metrics
        assert 'hostsigma_rule_flag{rule="gaussian"}' not in metrics


def test_the_reload_command_fails_when_the_agent_refuses(stage):
    with stage.agent() as agent:
        for sampling, code in (({"interval": "5s"}, 1), ({"disabled_collectors": ["tcp"]}, 0)):
            (stage.folder / "config.yaml").write_text(json.dumps(stage.config(sampling)))
            done = agent.command("reload")
            assert (done.returncode, "sampling.interval: a change needs" in done.stderr) == (code, code)
            assert agent.metrics()["hostsigma_config_last_reload_successful"] == 1 - code


def test_a_config_that_is_empty_at_a_reload_changes_nothing(stage):
    with stage.agent() as agent:
        agent.reload("")
        assert "config.yaml: is empty" in agent.log
        assert stage.advance(5)[of("feature_value")] == 0.25


@pytest.mark.parametrize("is_warm", [False, True])
def test_an_agent_that_cannot_see_says_unknown(stage, is_warm):
    with stage.agent() as agent:
        stage.advance(WARM * is_warm)
        stage.host.procfs.rename(away := stage.folder / "away")
        shutil.copytree(away, kept := stage.folder / "kept")
        shutil.rmtree(away)
        assert stage.advance(90)["hostsigma_ready"] == 0
        status = agent.command("status")
        assert (status.returncode, agent.status()["status"]) == (3, "unknown")
        assert "UNKNOWN" in status.stdout
        kept.rename(stage.host.procfs)
        stage.advance(90)
        assert agent.command("status").returncode == 0


def test_status_without_an_agent_is_unknown_and_imports_nothing_heavy(tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "agent", "status", "--state-dir", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 3
    assert f"no agent is running with its state in {tmp_path}" in done.stderr
    assert "agent.daemon.outputs.terminal" in done.stderr
    assert not re.search(r"\| +(numpy|yaml|psutil|ssl)$", done.stderr, re.MULTILINE)


def test_a_mistyped_status_is_unknown_and_not_critical():
    assert [hostsigma("status", flag).returncode for flag in ("--jsno", "--url", "--help")] == [3, 3, 0]


@pytest.fixture
def service(tmp_path, monkeypatch):
    """A control socket whose path is longer than a socket's may be."""
    folder = tmp_path / ("long" * 40)
    folder.mkdir()
    monkeypatch.setattr(control, "SERVICE_FOLDER", folder)
    monkeypatch.setenv("STATE_DIRECTORY", str(tmp_path / "own"))
    control.ControlSocket(folder, {"echo": lambda text: text}).open()
    return folder


def test_the_service_is_found_and_outlasts_bad_requests(service, monkeypatch):
    monkeypatch.chdir(service)
    for request in (b"", b"[1]\n", b"\xff\n", b"[" * 100_000 + b"\n"):
        with socket.socket(socket.AF_UNIX) as line:
            line.connect(control.SOCKET_FILE)
            line.sendall(request)
    with pytest.raises(UserError, match="takes only these commands: echo"):
        control.call(None, "unknown")
    assert control.call(None, "echo", text="é") == "é"


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root to become another user")
def test_another_user_is_refused_even_where_the_files_would_let_them_in(service):
    service.chmod(0o755)
    (service / control.SOCKET_FILE).chmod(0o666)
    script = "from agent.runtime.control import *; os.setuid(65534); call(Path('.'), 'echo', text='')"
    script = script.replace("os.setuid", f"os.chdir({str(service)!r}); os.setuid")
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "only root and the agent's user may give it commands" in done.stderr


def test_a_calm_agent_judges_when_asked_and_by_itself_within_15_seconds(stage):
    with stage.agent() as agent:
        before = stage.advance(WARM)["hostsigma_samples_total"]
        for seconds in range(7, 50, 7):
            assert before + seconds - stage.advance(7)["hostsigma_samples_total"] < 5
        stage.use_memory(0.9)
        stage.let_pass(15 + 15)  # The level moves within the first 15 s.
        assert "incident 1 opened" in agent.log
