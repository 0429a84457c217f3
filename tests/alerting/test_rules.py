import json
import re
import urllib.request
from pathlib import Path

import pytest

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


def test_a_widespread_anomaly_is_one_page_and_hides_no_full_disk(tmp_path):
    def alert(name, severity, job="web", **labels):
        return {"labels": {"alertname": f"Hostsigma{name}", "severity": severity, "job": job, **labels}}

    alerts = [
        alert("WidespreadAnomaly", "critical"),
        *(alert("Anomaly", "warning", instance=f"web{i}") for i in range(6)),
        alert("AnomalyCritical", "critical", instance="web0"),
        alert("DiskNearlyFull", "warning", instance="web1", feature="filesystem_used_ratio"),
        alert("DiskNearlyFull", "critical", instance="web1", feature="filesystem_used_ratio"),
        *(alert("Anomaly", "warning", "db", instance=f"db{i}") for i in range(3)),
        alert("AnomalyCritical", "critical", "db", instance="db0"),
    ]
    with webhook() as (config, messages), alertmanager(tmp_path, config) as manager:
        url = f"{manager.url}/api/v2/alerts"
        fetch(urllib.request.Request(url, json.dumps(alerts).encode(), {"Content-Type": "application/json"}))
        wait_until(lambda: len(messages) >= 4, "four messages")
        let_through = json.loads(fetch(f"{url}?inhibited=false"))
    assert len(let_through) == 5
    assert sorted(
        (
            m["receiver"],
            m["groupLabels"]["alertname"],
            sorted(a["labels"].get("instance") for a in m["alerts"]),
        )
        for m in messages
    ) == [
        ("pager", "HostsigmaAnomalyCritical", ["db0"]),
        ("pager", "HostsigmaDiskNearlyFull", ["web1"]),
        ("pager", "HostsigmaWidespreadAnomaly", [None]),
        ("tickets", "HostsigmaAnomaly", ["db1", "db2"]),
    ]
