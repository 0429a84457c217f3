import json
import re
import urllib.request
from dataclasses import replace
from pathlib import Path

import pytest
import yaml

from agent.incidents.harm import Harm
from tests.alerting.shipped import CONFIGS, ROOT, shipped, webhook
from tests.programs import alertmanager, fetch, promtool, wait_until

RULE_FILES = ["alerts.yml", "fleet-alerts.yml"]
ALERTS = [
    rule
    for name in RULE_FILES
    for group in shipped(name)["groups"]
    for rule in group["rules"]
    if "alert" in rule
]


@pytest.mark.parametrize("name", RULE_FILES)
def test_rules_pass_their_promtool_tests(name):
    cases = Path(__file__).with_name(name.replace(".yml", ".test.yml"))
    promtool("test", "rules", cases)
    for group in shipped(name)["groups"]:
        assert [rule for rule in group["rules"] if rule.get("alert", "") not in cases.read_text()] == []


def test_scrape_example_is_valid():
    promtool("check", "config", CONFIGS / "prometheus.yml")


def test_each_alert_links_to_its_own_section_of_the_runbook():
    sections = re.findall(r"^## (.*)", (ROOT / "docs/runbook.md").read_text(), re.MULTILINE)
    assert set(sections) == {rule["alert"] for rule in ALERTS}
    for rule in ALERTS:
        assert rule["annotations"]["runbook_url"].endswith(f"#{rule['alert'].lower()}")


MOUNT = '/mnt/<b>{{ .x }} "%s\\ é'
DISK = Harm("exhaustion", f"{MOUNT}:filesystem_used_ratio", f"disk space on {MOUNT}", True, 0.98, 1)
LEAK = Harm("exhaustion", "memory_used_ratio", "memory", True, 0.88, 1, 2150)
STALLS = Harm("saturation", "pressure_io_ratio", "the disks", True, 0.9, 0.6)
KILLS = Harm("errors", "oom_kills_per_second", "OOM kills", False, 0.00333, 0, extent="1 in 5 min")
SILENCE = Harm("silence", "network_transmit_bytes_per_second", "traffic", False, 1200, 40_000)
RAID = Harm("damage", "md0:raid_missing_disks", "a degraded RAID on md0", False, 1, 0)
INCIDENTS = [
    *([replace(LEAK, seconds_left=left)] for left in (10, 420, 890, 2150, 5300, 5500, 170_000, 250_000)),
    *([harm] for harm in (DISK, replace(DISK, seen=1), STALLS, KILLS, SILENCE, RAID)),
    *([replace(harm, ended=True)] for harm in (replace(DISK, seen=1), STALLS, KILLS, SILENCE, RAID)),
    [DISK, LEAK, replace(LEAK, feature="slower", seconds_left=9500), STALLS],
    [STALLS, replace(LEAK, critical=False), KILLS, replace(SILENCE, ended=True)],
]


def sentence(harm):
    """No metric has the extent of errors in words."""
    return str(harm).replace(f": {harm.extent} (", " (")


def case_of(harms):
    """The harms are in the order in which the alert must tell them."""

    def series(name, value, **labels):
        labels |= {"job": "hostsigma", "instance": "a"}
        pairs = ",".join(f"{key}={json.dumps(text, ensure_ascii=False)}" for key, text in labels.items())
        return {"series": f"hostsigma_{name}{{{pairs}}}", "values": f"{value}x1"}

    scrape, lines = [series("anomaly_critical", 1), series("incident_number", 7)], []
    for harm in harms:
        tier, word = (1, "Ended") if harm.ended else (3, "Critical") if harm.critical else (2, "Warning")
        labels = {"feature": harm.feature, "kind": harm.kind, "subject": harm.subject}
        for name, value in {"tier": tier, "value": harm.seen, "limit": harm.limit}.items():
            scrape.insert(0, series(f"incident_harm_{name}", value, **labels))
        if harm.seconds_left:
            scrape.append(series("time_left_seconds", harm.seconds_left, feature=harm.feature))
        lines.append(f"{word}: {sentence(harm)}.\n")
    alert = {
        "exp_labels": {"job": "hostsigma", "instance": "a", "severity": "critical"},
        "exp_annotations": {
            "summary": f"a: {sentence(harms[0]).rpartition(' (')[0]} (incident 7)",
            "description": "".join(lines)
            + "http://a/incidents/7 has its record, as has `hostsigma incident 7` on the host.",
            "runbook_url": "docs/runbook.md#hostsigmaanomalycritical",
        },
    }
    check = {"eval_time": "1m", "alertname": "HostsigmaAnomalyCritical", "exp_alerts": [alert]}
    return {"interval": "1m", "input_series": scrape, "alert_rule_test": [check]}


def test_alerts_tell_harms_in_the_agents_own_words_and_the_gravest_first(tmp_path):
    cases = {"rule_files": [str(CONFIGS / "alerts.yml")], "tests": [case_of(harms) for harms in INCIDENTS]}
    (tmp_path / "cases.yml").write_text(yaml.safe_dump(cases))
    promtool("test", "rules", tmp_path / "cases.yml")


def test_a_page_holds_back_its_own_hosts_tickets_and_nothing_holds_back_a_page(tmp_path):
    def alert(name, instance, severity="warning"):
        labels = {"alertname": f"Hostsigma{name}", "severity": severity, "job": "web", "instance": instance}
        return {"labels": labels}

    alerts = [
        *(alert("Anomaly", f"web{i}") for i in range(6)),
        *(alert("AnomalyCritical", f"web{i}", "critical") for i in range(2)),
        *(alert("Down", instance) for instance in ("web0", "web5")),
        alert("StateNotSaved", "web1"),
    ]
    with webhook() as (config, messages), alertmanager(tmp_path, config) as manager:
        url = f"{manager.url}/api/v2/alerts"
        fetch(urllib.request.Request(url, json.dumps(alerts).encode(), {"Content-Type": "application/json"}))
        wait_until(lambda: len(messages) >= 3, "three messages")
        let_through = json.loads(fetch(f"{url}?inhibited=false"))
    assert len(let_through) == 7
    assert sorted(
        (m["receiver"], m["groupLabels"]["alertname"], sorted(a["labels"]["instance"] for a in m["alerts"]))
        for m in messages
    ) == [
        ("pager", "HostsigmaAnomalyCritical", ["web0", "web1"]),
        ("tickets", "HostsigmaAnomaly", ["web2", "web3", "web4", "web5"]),
        ("tickets", "HostsigmaDown", ["web5"]),
    ]
