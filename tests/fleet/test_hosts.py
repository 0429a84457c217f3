"""Each host's own verdict, against real servers. Polls are given their times, so days take seconds."""

import time
from pathlib import Path

import numpy as np
import pytest

from agent.errors import UserError
from agent.features.settings import FeatureSettings
from agent.fleet.hosts.states import HostStates
from agent.fleet.hosts.watch import Watch
from agent.fleet.poller import Poller, Snapshot
from agent.fleet.queries import FleetQueries
from agent.fleet.report import Health, families, status_report
from agent.fleet.settings import FleetConfig, FleetSettings
from agent.frame import Frame
from agent.pipeline import Pipeline
from agent.schema import DAY, MINUTE
from agent.sources.prometheus.client import PrometheusSettings
from agent.store.state_file import load_state
from tests.agents import hostsigma
from tests.fleet.exporters import exported
from tests.fleet.running import fleet_config, running_fleet
from tests.fleet.simulation import simulate
from tests.pages.looking import assert_fit_for_use
from tests.programs import chromium, fetch, on_each_server, promtool, serving_history, wait_until

HOSTS, MINUTES, NOW = 8, 700, 600  # The rest lies ahead.
LEAKING, CRASHED, DIES_AT = range(5), 4, NOW - 10
ODD_NAME = '../<b>"$1 é\\.x:9100'
GROUP = "job=node"


def name_of(host):
    return ODD_NAME if host == 0 else f"host{host}:9100"


@pytest.fixture(scope="module")
def history(tmp_path_factory, request):
    """Five hosts leak, and one of them has died of it."""
    features, start = simulate(HOSTS, MINUTES), time.time() // 1 - NOW * MINUTE
    leak = np.interp(np.arange(MINUTES), [NOW - 200, NOW, MINUTES], [0.45, 0.95, 0.99])
    features["memory_used_ratio"][:, LEAKING] = leak[:, None]
    features["cpu_busy_ratio"][DIES_AT:, CRASHED] = np.nan
    series = sorted(exported(features, start, name=name_of), key=lambda one: one[0])
    with serving_history(request, tmp_path_factory.mktemp("hosts"), series) as server:
        yield server, start


class Fleet:
    def __init__(self, history, folder, **settings):
        self.server, self.start = history
        self.watch = Watch(HostStates(folder))
        self.reload(**settings)

    def reload(self, features=None, **settings):
        keys = {"judge_hosts": True, "history": DAY, "sustain": 0, "hold": 0} | settings
        self.config = FleetConfig(FleetSettings(PrometheusSettings(self.server.url), **keys), features or {})
        self.poller = Poller(self.config, self.watch)

    def poll(self, minute, with_chores=True):
        self.last = self.poller.poll(self.start + minute * MINUTE + 7)
        while with_chores and self.watch.do_a_chore():
            pass
        return [view.status for view in self.watch.views]

    def learned(self, host):
        return self.watch._hosts[GROUP, name_of(host)].pipeline.state().arrays

    def shown(self, health=None):
        state = (
            Snapshot(self.last.time, self.last.groups, self.last.peers, self.watch.views),
            health or Health(0),
        )
        return status_report(*state, "url"), {
            f.name: dict(zip(f.series, f.values, strict=True)) for f in families(*state)
        }


def assert_alike(arrays, others):
    for key, array in arrays.items():
        np.testing.assert_allclose(array, others[key], rtol=1e-6, atol=1e-6, err_msg=key)


@on_each_server("history")
def test_polls_history_an_outage_and_a_restart_all_come_to_what_one_replay_does(history, tmp_path):
    fleet = Fleet(history, tmp_path)
    assert fleet.poll(300, with_chores=False) == ["learning"] * HOSTS
    assert set(fleet.poll(301)) <= {"normal", "anomaly"}
    for minute in 302, 303, 330, 331, 500:  # A short outage, and a long one.
        fleet.poll(minute)
    fleet.watch.finish()
    fleet = Fleet(history, tmp_path)
    assert fleet.poll(570)[:5] == ["critical"] * 5

    queries, times = FleetQueries(fleet.config), fleet.start + 7 + MINUTE * np.arange(571)
    queries.take(times[-1])
    pipeline = Pipeline(fleet.config.as_for_one_host(), MINUTE)
    pipeline.process(Frame(times, queries.take_history(times, None)[GROUP, ODD_NAME], queries.names))
    assert_alike(fleet.learned(0), pipeline.state().arrays)


@on_each_server("history")
def test_a_host_that_stops_reporting_is_unknown_and_keeps_its_page(history, tmp_path):
    fleet = Fleet(history, tmp_path, forget_after=30 * MINUTE)
    fleet.poll(DIES_AT - 1)
    assert fleet.poll(NOW)[CRASHED] == "unknown"
    key = GROUP, name_of(CRASHED)
    for _ in "before", "after a restart":
        report, metrics = fleet.shown()
        assert (
            metrics["hostsigma_fleet_host_ready"][key],
            metrics["hostsigma_fleet_host_critical"][key],
        ) == (0, 1)
        assert report["missing"] == [{"group": GROUP, "host": key[1]}]
        story = report["verdicts"]["stories"][0]
        assert (report["status"], story["trouble"], story["count"]) == (
            "critical",
            "memory is running out",
            5,
        )
        fleet.watch.finish()
        fleet = Fleet(history, tmp_path, forget_after=30 * MINUTE)
        fleet.poll(NOW)
    fleet.reload(forget_after=MINUTE)
    assert len(fleet.poll(NOW + 1)) == HOSTS - 1


def test_without_an_answer_no_host_is_called_healthy(history, tmp_path):
    fleet = Fleet(history, tmp_path)
    fleet.poll(NOW)
    _, metrics = fleet.shown(Health(0, error="refused"))
    assert set(metrics["hostsigma_fleet_host_ready"].values()) == {0}
    assert list(metrics["hostsigma_fleet_host_critical"].values()) == [1] * 4


def test_history_that_cannot_be_read_is_given_up(history, tmp_path, monkeypatch):
    fleet, take = Fleet(history, tmp_path, selector='instance="host1:9100"'), FleetQueries.take_history

    def only_lately(queries, times, only):
        if times[0] < fleet.start + 200 * MINUTE:
            raise UserError("the answer may be partial")
        return take(queries, times, only)

    monkeypatch.setattr(FleetQueries, "take_history", only_lately)
    statuses = [fleet.poll(NOW + minute)[0] for minute in range(6)]
    assert statuses == ["learning"] * 4 + ["critical"] * 2


def test_a_fleet_gives_up_such_history_together(history, tmp_path, monkeypatch):
    fleet, take = Fleet(history, tmp_path), FleetQueries.take_history

    def only_lately(queries, times, only):
        if times[0] < fleet.start + 400 * MINUTE:
            raise UserError("the answer may be partial")
        return take(queries, times, only)

    monkeypatch.setattr(FleetQueries, "take_history", only_lately)
    statuses = [fleet.poll(NOW + minute) for minute in range(14)]
    assert "learning" in statuses[8]
    assert "learning" not in statuses[-1]


def test_a_restart_at_another_interval_or_with_other_groups(history, tmp_path):
    fleet = Fleet(history, tmp_path)
    assert fleet.poll(570)[:5] == ["critical"] * 5
    fleet.watch.finish()
    fleet = Fleet(history, tmp_path, interval=MINUTE / 2)
    assert fleet.poll(571)[:5] == ["critical"] * 5
    fleet.watch.finish()
    assert not Fleet(history, tmp_path, group_by=("job", "role")).watch.views


def test_a_reload_keeps_what_was_learned_and_may_mute_a_trouble(history, tmp_path):
    fleet = Fleet(history, tmp_path, selector='instance="host1:9100"')
    assert fleet.poll(NOW) == ["critical"]
    rows = fleet.learned(1)["verdict.surprise.rows_learned"]
    fleet.reload({"memory_used_ratio": FeatureSettings(mode="off")}, selector='instance="host1:9100"')
    assert fleet.poll(NOW + 1, with_chores=False) in (["normal"], ["anomaly"])
    assert fleet.learned(1)["verdict.surprise.rows_learned"] >= rows > 500


def test_a_damaged_state_is_set_aside_and_a_full_disk_stops_nothing(history, tmp_path, caplog, monkeypatch):
    fleet = Fleet(history, tmp_path, selector='instance="host1:9100"')
    fleet.poll(NOW)
    fleet.watch.finish()
    [path] = (tmp_path / "hosts").iterdir()
    assert load_state(path).last_time == fleet.last.time
    path.write_bytes(b"PK torn")
    monkeypatch.setattr("agent.fleet.hosts.states.save_state", lambda *_: Path("/dev/full").write_text("x"))
    fleet = Fleet(history, tmp_path, selector='instance="host1:9100"')
    assert fleet.poll(NOW + 1) == ["critical"]
    assert (path.with_suffix(".unusable").read_bytes(), fleet.watch.states.save_succeeded) == (
        b"PK torn",
        False,
    )
    assert "host1:9100 is learned afresh" in caplog.text


@on_each_server("history")
def test_a_query_of_ones_own_is_fetched_for_each_host_and_is_no_sign_of_life(history, tmp_path):
    own = {"plain": "last_over_time(node_load1[1d]) # Any comment", "narrow": "node_load1{$selector}"}
    fleet = Fleet(history, tmp_path, queries=own)
    assert "unknown" not in fleet.poll(NOW)
    assert len(fleet.watch.views) == HOSTS - 1
    assert fleet.learned(0)["rules.moments.count"][-4:-2].min() >= NOW


def test_the_command_tells_many_hosts_as_one_story(history, tmp_path):
    config = fleet_config(history[0].url, preset="node_exporter", judge_hosts=True, history="1d", hold=0)
    with running_fleet(tmp_path, config) as fleet, chromium() as browser:
        wait_until(
            lambda: "learning" not in (counts := fleet.status()["verdicts"]["counts"]) and counts,
            "the verdicts",
        )
        assert promtool("check", "metrics", stdin=fetch(f"{fleet.url}/metrics").decode()) == ""
        browser.get(fleet.url)
        assert browser.title == "4 hosts: memory is running out · hostsigma fleet"
        assert ODD_NAME in browser.find_element("id", "stories").get_attribute("textContent")
        assert_fit_for_use(browser)
        assert f"host1:9100 of {GROUP} is critical: memory runs out in about" in fleet.log
        second = hostsigma("fleet", "--config", tmp_path / "config.yaml", "--state-dir", fleet.state_dir)
        assert (second.returncode, "its own --state-dir" in second.stderr) == (1, True)
        fleet.stop()
    assert len(list((fleet.state_dir / "hosts").glob("*.zip"))) == HOSTS - 1
