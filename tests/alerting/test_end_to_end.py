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
from tests.daemon.stage import WARM, Stage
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
def alerting_stack(folder, agent, leak=()):
    """Also scrapes a fleet process that watches ten simulated hosts, of which the first is odd."""
    backfill(
        folder,
        [*as_series({"cpu_busy_ratio": np.array([[0.9] + [0.2] * 9])}, time.time() - 10, "web"), *leak],
    )
    for name in ("alerts.yml", "fleet-alerts.yml"):
        rules = (CONFIGS / name).read_text().replace("[5m]", "[3s]").replace("5 * 60", "3")
        (folder / name).write_text(rules.replace("for: 2m", "for: 1s"))
    port = free_port()
    peers = fleet_config(f"http://127.0.0.1:{port}", selector='job="web"', interval="1s", sustain=0, hold=0)
    peers["fleet"] |= {"judge_hosts": bool(leak), "history": "20m", "window": "1s"}
    with (
        webhook() as (routing, messages),
        alertmanager(folder, routing) as manager,
        running_fleet(folder / "fleet", peers) as fleet,
    ):
        config = scraping("500ms", hostsigma=[agent.address], hostsigma_fleet=[fleet.address])
        config["rule_files"] = ["alerts.yml", "fleet-alerts.yml"]
        config["alerting"] = {"alertmanagers": [{"static_configs": [{"targets": [manager.address]}]}]}
        with prometheus(folder, config, "--rules.alert.resend-delay=1s", port=port) as server:
            yield server, messages


def unabridged(figure):
    return float(figure.replace("k", "e3").replace("M", "e6"))


@pytest.mark.serial
def test_a_real_load_is_flagged_explained_ticketed_and_resolved(tmp_path):
    feature, min_deviation = feature_with_room()
    with (
        running_agent(tmp_path / "agent", agent_config(feature, min_deviation)) as agent,
        alerting_stack(tmp_path, agent) as (server, messages),
    ):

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
            ticket = told("firing", "HostsigmaAnomaly", feature)
            wait_until(
                lambda: server.query('hostsigma_incident_process_ratio{resource="cpu"}'), "the process"
            )
            assert promtool("check", "metrics", stdin=fetch(f"{agent.url}/metrics").decode()) == ""
            wait_until(lambda: server.query('ALERTS{alertname="HostsigmaPeerOutlier"}'), "the odd peer")
        assert agent.address in ticket["summary"]
        seen, expected = re.search(
            rf"{feature} reached (\S+), expected (\S+)\.\n", ticket["description"]
        ).groups()
        assert unabridged(seen) > unabridged(expected)
        told("resolved", "HostsigmaAnomaly", feature)
        assert {message["receiver"] for message in messages} == {"tickets"}
        failing = [
            rule
            for group in server.api("rules")["groups"]
            for rule in group["rules"]
            if rule["health"] != "ok"
        ]
        assert failing == []
        outlier = next(a for a in server.api("alerts")["alerts"] if "peer_instance" in a["labels"])
        assert outlier["annotations"]["description"] == "cpu_busy_ratio is 0.9, against 0.2 on its peers.\n"


@pytest.mark.serial
def test_a_leak_is_one_ticket_and_then_one_page_that_outlasts_the_crash(tmp_path):
    stage = Stage(tmp_path)
    shares = iter(np.arange(0.4, 1, 0.005))

    def leak_until(flag, swap=0.1):
        for share in shares:
            stage.use_memory(share, swap)
            if stage.advance(15)[flag]:
                return
        pytest.fail(f"{flag} never rose")

    def told():
        """Of this host, and not of the odd peer."""
        alerts = [(message["receiver"], alert) for message in messages for alert in message["alerts"]]
        return [(to, alert) for to, alert in alerts if alert["labels"]["instance"] == agent.address]

    def leak_of(instance):
        labels, ages = (
            {"job": "web", "instance": instance, "feature": "memory_used_ratio"},
            np.arange(-1200, -10),
        )
        return "hostsigma_feature_value", labels, time.time() + ages, 0.88 + ages / 3000

    stage.use_memory(0.4)
    # The first is the agent's own host.
    leaks = [leak_of("127.0.0.1:9100"), leak_of("agentless:9100")]
    with stage.agent() as agent, alerting_stack(tmp_path, agent, leaks) as (server, messages):
        stage.advance(WARM)
        leak_until("hostsigma_anomaly_warning")
        wait_until(told, "the ticket")
        leak_until("hostsigma_anomaly_critical", swap=0.9)  # A surprise beside the harm.
        [incident] = agent.status()["incidents"]
        wait_until(lambda: len(told()) > 1, "the page")
        assert promtool("check", "metrics", stdin=fetch(f"{agent.url}/metrics").decode()) == ""
        wait_until(lambda: server.query('ALERTS{alertname="HostsigmaPeerOutlier"}'), "the odd peer")
        wait_until(
            lambda: server.query("count(hostsigma_fleet_host_critical == 1) == 2"), "the fleet's verdicts"
        )
        by_fleet = wait_until(
            lambda: [
                a for m in messages for a in m["alerts"] if "FleetHostCritical" in a["labels"]["alertname"]
            ],
            "its page",
        )
        assert {alert["labels"]["instance"] for alert in by_fleet} == {"agentless:9100"}
        assert by_fleet[0]["annotations"]["summary"].startswith(
            "agentless:9100: memory is running out, in about "
        )
        assert empty_queries(server) == []

        agent.process.kill()
        # Twice as long as an alert outlasts its flag here, so a false "resolved" would have come.
        wait_until(lambda: server.query(f'max_over_time(up{{instance="{agent.address}"}}[6s]) == 0'))
        [still] = [a for a in server.api("alerts")["alerts"] if "AnomalyCritical" in a["labels"]["alertname"]]
    assert [(to, alert["status"]) for to, alert in told()] == [("tickets", "firing"), ("pager", "firing")]
    ticket, page = (alert["annotations"] for _, alert in told())
    assert ticket["description"].startswith("Warning: memory runs out in about")
    sentence = incident["harms"][0]["text"]
    assert sentence.startswith("memory runs out in about")
    assert (
        page["summary"] == f"{agent.address}: {sentence.partition(' (')[0]} (incident {incident['number']})"
    )
    assert page["description"].startswith(f"Critical: {sentence}.\n")
    assert still["annotations"]["summary"] == f"{page['summary']}, and now it does not answer"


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
