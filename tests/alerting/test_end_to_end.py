"""The real agent, Prometheus and Alertmanager, with the shipped rules."""

import os
import re
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

import numpy as np
import psutil
import pytest
import trustme

from tests.agents import running_agent
from tests.alerting.dashboard import empty_queries
from tests.alerting.shipped import CONFIGS, webhook
from tests.fleet.running import as_series, fleet_config, running_fleet
from tests.programs import (
    alertmanager,
    backfill,
    fetch,
    free_port,
    prometheus,
    promtool,
    scraping,
    wait_until,
)

CORES = min(4, len(os.sched_getaffinity(0)))
# Two processes pass a byte to and fro, until the first is ended or 100 s are over.
RALLY = """
import os, signal, socket
ends = socket.socketpair()
side = bool(os.fork())
ends[not side].close()
signal.alarm(100)
while ends[side].send(b"x") and ends[side].recv(1):
    pass
"""


@contextmanager
def cpu_load():
    with ExitStack() as stack:
        for _ in range(2 * CORES):
            rally = subprocess.Popen([sys.executable, "-Sc", RALLY], stderr=subprocess.DEVNULL)
            stack.callback(stack.enter_context(rally).terminate)
        yield


def feature_with_room():
    """On a machine that is busy already, more load cannot raise the busy time. It still switches tasks."""
    if psutil.cpu_percent(0.5) < 10:
        return "cpu_busy_ratio", 0.4 * CORES / os.cpu_count()
    return "context_switches_per_second", 6000


def agent_config(feature, min_deviation, frozen=False):
    judged = {"mode": "judge", "direction": "up", "min_deviation": min_deviation}
    return {
        "sampling": {"interval": "100ms"},
        "learning": {"warmup": "3s", "frozen": frozen},
        "features": {"*": {"mode": "export"}, feature: judged},
        # The verdict by itself would rightly pass over a small load on a restless machine.
        "rules": {"three_sigma": {"sustain": "1s", "verdict_weight": 1}},
        "verdict": {"sustain": "500ms", "hold": "1s"},
        "web": {"flag_hold": "1s", "export_process_names": True},
    }


@contextmanager
def alerting_stack(folder, settings):
    """An agent, and a fleet process that watches ten simulated hosts, of which the first is odd."""
    backfill(folder, as_series({"cpu_busy_ratio": np.array([[0.9] + [0.2] * 9])}, time.time() - 10, "web"))
    for name in ("alerts.yml", "fleet-alerts.yml"):
        (folder / name).write_text((CONFIGS / name).read_text().replace("[5m]", "[3s]"))
    port = free_port()
    peers = fleet_config(f"http://127.0.0.1:{port}", selector='job="web"', interval="1s", sustain=0, hold=0)
    with (
        webhook() as (routing, messages),
        alertmanager(folder, routing) as manager,
        running_agent(folder / "agent", settings) as agent,
        running_fleet(folder, peers) as fleet,
    ):
        config = scraping("500ms", hostsigma=[agent.address], hostsigma_fleet=[fleet.address])
        config["rule_files"] = ["alerts.yml", "fleet-alerts.yml"]
        config["alerting"] = {"alertmanagers": [{"static_configs": [{"targets": [manager.address]}]}]}
        with prometheus(folder, config, "--rules.alert.resend-delay=1s", port=port) as server:
            yield agent, server, messages


def unabridged(figure):
    return float(figure.replace("k", "e3").replace("M", "e6"))


@pytest.mark.serial
def test_a_real_load_is_flagged_explained_paged_graphed_and_resolved(tmp_path):
    feature, min_deviation = feature_with_room()
    with alerting_stack(tmp_path, agent_config(feature, min_deviation)) as (agent, server, messages):

        def told(status, name, text):
            def found():
                alerts = [alert for message in messages for alert in message["alerts"]]
                named = [
                    a for a in alerts if a["labels"]["alertname"].startswith(name) and a["status"] == status
                ]
                return next(
                    (a["annotations"] for a in named if text in a["annotations"]["description"]), None
                )

            return wait_until(found, f"{name} to be {status}")

        wait_until(lambda: server.query("hostsigma_ready == 1 and hostsigma_anomaly == 0"), "a calm agent")
        # Seconds of history would give way to the load before it had lasted long enough to count.
        agent.reload(agent_config(feature, min_deviation, frozen=True))
        messages.clear()
        with cpu_load():
            flag = f'hostsigma_rule_feature_flag{{rule="three_sigma",feature="{feature}"}} == 1'
            wait_until(lambda: server.query(flag), "the flag")
            page = told("firing", "HostsigmaAnomaly", feature)
            wait_until(
                lambda: server.query('hostsigma_incident_process_ratio{resource="cpu"}'), "the process"
            )
            assert promtool("check", "metrics", stdin=fetch(f"{agent.url}/metrics").decode()) == ""
            wait_until(lambda: server.query('ALERTS{alertname="HostsigmaPeerOutlier"}'), "the odd peer")
            assert empty_queries(server) == []
        assert agent.address in page["summary"]
        seen, expected = re.match(
            rf"{feature} reached (\S+), expected (\S+)\.\n", page["description"]
        ).groups()
        assert unabridged(seen) > unabridged(expected)
        told("resolved", "HostsigmaAnomaly", feature)
        failing = [
            rule
            for group in server.api("rules")["groups"]
            for rule in group["rules"]
            if rule["health"] != "ok"
        ]
        assert failing == []
        outlier = next(a for a in server.api("alerts")["alerts"] if "peer_instance" in a["labels"])
        assert outlier["annotations"]["description"] == "cpu_busy_ratio is 0.9, against 0.2 on its peers.\n"


def test_a_scrape_over_tls_needs_the_client_certificate(tmp_path):
    authority, ca_file = trustme.CA(), str(tmp_path / "ca.pem")
    authority.cert_pem.write_to_path(ca_file)

    def identity(name):
        path = str(tmp_path / f"{name}.pem")
        authority.issue_cert(name).private_key_and_cert_chain_pem.write_to_path(path)
        return {"cert_file": path, "key_file": path}

    tls = identity("127.0.0.1") | {
        "client_ca_file": ca_file,
        "client_auth_type": "RequireAndVerifyClientCert",
    }
    with running_agent(tmp_path / "agent", {"web": {"tls_server_config": tls}}) as agent:
        config = scraping("2s", known=[agent.address], stranger=[agent.address])
        for job, client in zip(config["scrape_configs"], [identity("prometheus"), {}], strict=True):
            job |= {"scheme": "https", "tls_config": {"ca_file": ca_file, **client}}
        with prometheus(tmp_path, config) as server:
            wait_until(lambda: server.query('hostsigma_ready{job="known"}'), "a scrape", pause=0.2)
            wait_until(lambda: server.query('up{job="stranger"} == 0'), "a refusal", pause=0.2)
            assert server.query('last_over_time(hostsigma_ready{job="stranger"}[1h])') == []
