"""Culprits in a real agent's outputs, and who may see their names."""

import pytest

from tests.daemon.stage import WARM
from tests.host.cgroups import FakeCgroups
from tests.programs import fetch, wait_until
from tests.witnesses import alert_text, verdict_on_page

MB = 10**6
NAME = "secret<b>.service"
MAILER, DB = f"system.slice/{NAME}", "system.slice/db.service"


@pytest.fixture
def tree(stage):
    stage.use_memory(0.25, swap=0)
    tree = FakeCgroups(stage.host.sysfs)
    tree[DB].update(anon=200 * MB)
    tree[MAILER].update(anon=10 * MB)
    tree.write()
    return tree


def leak_to_the_limit(stage, tree):
    stage.advance(WARM)
    for _ in range(28):
        tree[MAILER].update(anon=3 * MB, usec=1)
        tree.write()
        stage.let_pass(15)


@pytest.mark.parametrize("is_exported", [False, True])
def test_a_service_at_its_limit_is_named_and_only_as_openly_as_processes_are(stage, tree, is_exported):
    tree.limits[MAILER] |= {"memory.max": 100 * MB, "memory.swap.max": 0}
    tree.write()
    recording = stage.folder / "samples.csv"
    with stage.agent("--record", recording, web={"export_process_names": is_exported}) as agent:
        leak_to_the_limit(stage, tree)
        metrics, page = (fetch(f"{agent.url}/{path}").decode() for path in ("metrics", ""))
        told = [
            wait_until(lambda: "became critical" in agent.log and agent.log),
            agent.command("status").stdout,
        ]
        agent.stop()
    for text in (*told, verdict_on_page(page)):
        assert f"{NAME}'s memory runs out in about" in text
        assert f"{NAME} grew by" in text
    assert "service_memory_used_ratio" in recording.read_text()
    assert "secret" not in recording.read_text()
    assert ("secret" in metrics) == is_exported
    assert metrics.count("\nhostsigma_") <= 500
    summary, description = alert_text(metrics).split("\n", 1)
    assert f": {NAME if is_exported else 'a service'}'s memory runs out in about 1 min" in summary
    assert (f"Cause: {NAME} grew by 84MB in 7m" in description) == is_exported, description

    with stage.agent() as agent:
        assert agent.status()["status"] == "critical"
        assert not list(agent.state_dir.glob("*reconfigured*"))


def test_the_victim_of_a_kill_is_named_in_the_alert_although_it_is_gone(stage, tree):
    with stage.agent(web={"export_process_names": True}) as agent:
        stage.advance(WARM)
        tree[MAILER].update(kills=1, oom=1)
        tree.remove(MAILER)
        tree.write()
        stage.host.counters["oom_kill"] += 1
        stage.host.write()
        stage.advance(45)
        assert f"{NAME} was hit by the OOM killer" in agent.status()["incidents"][0]["explanation"]
        text = alert_text(fetch(f"{agent.url}/metrics").decode())
    assert f"work is being lost to OOM kills; the victim is {NAME} (incident 1)" in text
    assert f"Cause: {NAME} was hit by the OOM killer.\n" in text


def test_a_reboot_is_shown(stage):
    with stage.agent() as agent:
        stage.advance(WARM)
        stage.host.uptime = 30
        stage.host.write()
        stage.advance(30)
        assert "the host rebooted at" in agent.log
        assert "Only harm is judged for 9m" in agent.command("status").stdout
        assert "Rebooted at" in verdict_on_page(fetch(f"{agent.url}/").decode())
