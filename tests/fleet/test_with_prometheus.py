import time

import numpy as np
import pytest

from agent.fleet.poller import Poller
from agent.fleet.queries import FleetQueries
from agent.fleet.settings import FleetConfig, FleetSettings
from agent.sources.prometheus.client import PrometheusSettings
from tests.fleet.running import as_series, fleet_config, running_fleet
from tests.fleet.simulation import simulate
from tests.programs import backfill, fetch, node_exporter, prometheus, promtool, scraping, wait_until

HOSTS, MINUTES = 200, 30
FIRST = np.arange(HOSTS)
SCENARIOS = {
    "one": {"extra_cpu": 0.55 * (FIRST == 17)},
    "ten": {"extra_cpu": 0.55 * (FIRST < 10)},
    "surge": {"surge": np.where(np.arange(MINUTES) < 8, 1, 3)[:, None]},
}


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    folder, end = tmp_path_factory.mktemp("fleet"), time.time() // 1
    start = end - 60 * (MINUTES - 1)
    jobs = {job: simulate(HOSTS, MINUTES, seed, **how) for seed, (job, how) in enumerate(SCENARIOS.items())}
    jobs["few"] = simulate(3, MINUTES)
    backfill(folder, [one for job, features in jobs.items() for one in as_series(features, start, job)])
    with prometheus(folder) as server:
        yield server, end


def config_for(server, **settings):
    return FleetConfig(FleetSettings(PrometheusSettings(server.url), **{"preset": "hostsigma"} | settings))


def test_the_odd_hosts_are_named_and_a_surge_is_nobodys_fault(history):
    server, end = history
    view = Poller(config_for(server, hold=0)).poll(end)

    def flagged(job):
        return {peer.host for peer in view.peers if peer.flagged and peer.group == f"job={job}"}

    first = next(peer for peer in view.peers if peer.group == "job=one")
    assert (first.host, first.leads[0].feature) == ("host17", "cpu_busy_ratio")
    assert first.leads[0].value - first.leads[0].expected == pytest.approx(0.55, abs=0.15)
    assert flagged("one") == {"host17"}
    assert flagged("ten") == {f"host{i}" for i in range(10)}
    assert flagged("surge") == set()
    assert [(group.name, group.form, group.hosts) for group in view.groups] == [
        ("job=few", "too small", 3),
        *((f"job={job}", "multivariate", HOSTS) for job in sorted(SCENARIOS)),
    ]


def test_the_number_of_queries_does_not_grow_with_the_hosts(history):
    server, end = history

    def queries_for(selector):
        def count():
            lines = fetch(f"{server.url}/metrics").decode().splitlines()
            prefix = 'prometheus_http_requests_total{code="200",handler="/api/v1/query"}'
            return sum(int(line.split()[-1]) for line in lines if line.startswith(prefix))

        before = count()
        FleetQueries(config_for(server, selector=selector)).take(end)
        return count() - before

    assert queries_for('job="few"') == queries_for(None) > 0


def test_the_command_has_its_flags_from_the_first_scrape_on(history, tmp_path):
    server, _ = history
    config = fleet_config(server.url, selector='job="one"', sustain="10m", hold=0)
    with running_fleet(tmp_path, config) as fleet:
        metrics = fleet.wait_for("hostsigma_fleet_last_poll_successful")
        assert metrics['hostsigma_peer_anomaly{peer_group="job=one",peer_instance="host17"}'] == 1
        assert promtool("check", "metrics", stdin=fetch(f"{fleet.url}/metrics").decode()) == ""
        assert fleet.status()["hosts"][0]["host"] == "host17"
        assert "host17 is unlike its peers in job=one: cpu_busy_ratio 0." in fleet.log
        fleet.stop()


def test_hosts_that_run_only_node_exporter_are_grouped_and_judged(tmp_path):
    """Eight names for one real exporter."""
    with node_exporter(tmp_path, "cpu", "meminfo", "netdev") as exporter:
        config = scraping(node=[])
        config["scrape_configs"][0]["static_configs"] = [
            {"targets": [exporter.address], "labels": {"node": f"web{i}", "role": "web"}} for i in range(8)
        ]
        with prometheus(tmp_path, config) as server:
            wait_until(lambda: server.query("count(count_over_time(up[1m]) >= 3) == 8"), "scrapes", pause=0.2)
            poller = Poller(
                config_for(
                    server,
                    preset="node_exporter",
                    host_label="node",
                    group_by=("job", "role"),
                    sustain=0,
                    hold=0,
                )
            )
            view = poller.poll(time.time())
    assert [(group.name, group.hosts) for group in view.groups] == [("job=node,role=web", 8)]
    assert all(peer.score is not None for peer in view.peers)
