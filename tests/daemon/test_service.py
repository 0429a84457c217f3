"""The process on its real clock: systemd's protocol, signals and missed ticks."""

import logging
import os
import signal
import socket
import time

from agent.runtime.log import _OneLine
from agent.runtime.schedule import Schedule
from tests.agents import QUICK, hostsigma, running_agent
from tests.programs import fetch


def test_systemd_hears_of_the_start_the_loop_and_the_stop(tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind("")
        systemd.settimeout(30)
        env = {"NOTIFY_SOCKET": f"@{systemd.getsockname()[1:].decode()}", "WATCHDOG_USEC": "600000"}
        with running_agent(tmp_path, {"sampling": {"interval": "1h"}}, env=env) as agent:
            assert [systemd.recv(99) for _ in range(2)] == [b"READY=1", b"WATCHDOG=1"]
            assert fetch(f"{agent.url}/-/healthy") + fetch(f"{agent.url}/-/ready") == b"healthy\nready\n"
            agent.process.terminate()
            assert set(iter(lambda: systemd.recv(99), b"STOPPING=1")) <= {b"WATCHDOG=1"}
            assert agent.process.wait(60) == 0
    assert (agent.state_dir / "state.zip").exists()


def test_a_stopped_process_counts_its_missed_ticks_and_goes_on(tmp_path):
    with running_agent(tmp_path, QUICK) as agent:
        agent.wait_for_samples(1)  # It says that it serves before its loop begins.
        agent.process.send_signal(signal.SIGSTOP)
        time.sleep(1)
        agent.process.send_signal(signal.SIGCONT)
        agent.wait_for_samples(10)
        assert agent.metrics()["hostsigma_missed_ticks_total"] >= 15


def test_ten_frozen_minutes_are_a_gap_and_not_a_burst(monkeypatch):
    now, ticks, health = [0.0], [], []
    monkeypatch.setattr("time.monotonic", lambda: now[0])
    monkeypatch.setattr("time.time", lambda: now[0])
    schedule = Schedule(1)

    class Signals:
        def wait(self, seconds):
            now[0] += seconds + {2: 0.2, 3: 600.3}.get(len(ticks), 0)
            health.append(schedule.is_ticking())
            return bytes([signal.SIGTERM] * (len(ticks) == 6))

    schedule.run(Signals(), ticks.append, reload=None)
    assert ticks == [0, 1, 2, 603.3, 604.3, 605.3]
    assert (schedule.missed_ticks, health.count(False), health[-1]) == (600, 1, True)


def test_a_bad_config_exits_with_the_code_that_stops_restarts(tmp_path):
    (tmp_path / "config.yaml").write_text("features:\n  '*': {mode: 'off'}\n")
    flags = "--config", tmp_path / "config.yaml", "--state-dir", tmp_path, "--listen", "127.0.0.1:0"
    done = hostsigma("run", *flags)
    assert (done.returncode, "there are 0 features" in done.stderr) == (78, True)


def test_the_journal_gets_one_line_with_its_priority(monkeypatch):
    monkeypatch.setenv("JOURNAL_STREAM", f"{os.fstat(2).st_dev}:{os.fstat(2).st_ino}")
    record = logging.makeLogRecord({"levelno": logging.WARNING, "msg": "%s", "args": ("a\n<0>b",)})
    assert _OneLine().format(record) == r"<4>a\n<0>b"
