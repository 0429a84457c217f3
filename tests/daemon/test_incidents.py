"""An incident, from the sample to the log, the metrics and the terminal."""

import json
import re
from pathlib import Path

import pytest

from tests.agents import hostsigma
from tests.daemon.stage import MEMORY, PROCESS, WARM, of
from tests.programs import fetch, promtool, wait_until


def test_an_incident_is_explained_everywhere_and_survives_a_restart(stage):
    with stage.hog() as pid, stage.agent() as agent:
        cold = stage.advance(10)
        assert (cold["hostsigma_ready"], cold["hostsigma_incidents_total"], cold[of("feature_value")]) == (
            0,
            0,
            0.25,
        )
        assert "warming up" in agent.command("status").stdout

        metrics = stage.open_incident()
        assert metrics["hostsigma_incidents_total"] == metrics[of("feature_anomaly")] == 1
        assert metrics[of("incident_feature_value")] == pytest.approx(0.9)
        assert metrics[of("incident_feature_lower")] < 0.25 < metrics[of("incident_feature_upper")] < 0.9
        assert metrics['hostsigma_rule_events_total{rule="three_sigma"}'] == 1
        assert metrics[f'hostsigma_rule_feature_flag{{feature="{MEMORY}",rule="three_sigma"}}'] == 1
        line = wait_until(lambda: re.search("incident 1 opened.*", agent.log))[0]
        assert f"{MEMORY} 0.9, usually 0." in line
        assert r'; <img src=x>"\x1b[ grew by 666 MB in' in line
        assert b"img src=x>" not in fetch(f"{agent.url}/metrics")

        status = agent.command("status")
        assert status.returncode == 1 + metrics["hostsigma_anomaly_critical"]
        assert f"({pid})" in status.stdout
        assert "\x1b" not in status.stdout + agent.log

        stage.use_memory(0.25)
        metrics = stage.advance(600)
        assert metrics["hostsigma_anomaly"] == metrics[of("feature_anomaly")] == 0
        assert of("incident_feature_value") not in metrics
        wait_until(lambda: "incident 1 ended as recovered" in agent.log)
        agent.stop()

    with stage.agent() as agent:
        assert agent.metrics()["hostsigma_ready"] == 1
        assert agent.metrics()["hostsigma_incidents_total"] == 0
        status = hostsigma("status", "--json", "--url", agent.address)
        (incident,) = json.loads(status.stdout)["incidents"]
        assert (status.returncode, incident["outcome"], incident["processes"][0]["name"]) == (
            0,
            "recovered",
            PROCESS,
        )


def test_every_metric_is_clean_and_documented(stage):
    with stage.hog(), stage.agent(web={"export_process_names": True}) as agent:
        stage.open_incident()
        wait_until(lambda: "grew by" in agent.log)
        text, metrics = fetch(f"{agent.url}/metrics").decode(), agent.metrics()
    assert any(f'process="{PROCESS}",resource="memory"' in series for series in metrics)
    assert len(metrics) <= 500
    assert {
        value for series, value in metrics.items() if re.match(r"\w+(_flag|_anomaly|_ready)\b", series)
    } == {0, 1}
    manual = (Path(__file__).parents[2] / "docs/metrics.md").read_text()
    assert set(re.findall(r"# TYPE (\w+)", text)) <= set(re.findall(r"`(hostsigma_\w+)", manual))
    assert promtool("check", "metrics", stdin=text) == ""


def test_an_incident_between_two_scrapes_is_seen(stage):
    with stage.agent(verdict={"hold": "5s"}, web={"flag_hold": "20m"}) as agent:
        stage.open_incident()
        stage.use_memory(0.25)
        metrics = stage.advance(600)
        assert agent.status()["status"] == "normal"
        assert metrics["hostsigma_anomaly"] == metrics['hostsigma_rule_flag{rule="three_sigma"}'] == 1
        assert metrics[of("incident_feature_value")] == pytest.approx(0.9)
        assert agent.metrics()["hostsigma_anomaly"] == 1, "a second scraper must see it too"
        assert stage.advance(610)["hostsigma_anomaly"] == 0


def test_an_incident_outlives_the_crash_that_it_leads_to(stage):
    with stage.agent(state={"save_interval": "1h"}) as agent:
        stage.advance(WARM)
        wait_until((agent.state_dir / "state.zip").exists, "the checkpoint after the warm-up")
        before = (agent.state_dir / "state.zip").stat().st_ino
        stage.open_incident()
        wait_until(
            lambda: (agent.state_dir / "state.zip").stat().st_ino != before, "the incident's checkpoint"
        )
    with stage.agent() as agent:
        assert len(agent.status()["incidents"]) == 1


@pytest.mark.parametrize("hours", [1, -1])
def test_a_clock_step_raises_nothing_and_stalls_nothing(stage, hours):
    with stage.agent() as agent:
        before = stage.advance(WARM)
        after = stage.advance(200, set_clock_by=3600 * hours)
        times = json.loads(fetch(f"{agent.url}/api/history"))["history"]["times"]
    passed = {
        name: after[f"hostsigma_{name}"] - before[f"hostsigma_{name}"]
        for name in ("samples_total", "last_sample_timestamp_seconds")
    }
    assert passed == pytest.approx(
        {"samples_total": 200, "last_sample_timestamp_seconds": 200 + 3600 * hours}, abs=0.01
    )
    assert after["hostsigma_incidents_total"] == after["hostsigma_missed_ticks_total"] == 0
    assert after["hostsigma_ready"] == 1
    assert times == sorted(times)
