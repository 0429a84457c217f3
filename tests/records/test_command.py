"""`hostsigma incident` and the incidents' pages, with a real agent."""

import json
import urllib.error

import pytest

from tests.agents import hostsigma
from tests.daemon.stage import MEMORY, WARM, Stage
from tests.host.cgroups import FakeCgroups
from tests.pages.looking import assert_fit_for_use
from tests.programs import chromium, fetch, wait_until
from tests.witnesses import alert_text

MB = 10**6
NAME = "cache<b>.service"


@pytest.fixture(scope="module")
def crashed(tmp_path_factory):
    """An agent that has come up again after a leak has ended its host, and the alert that came before."""
    stage = Stage(tmp_path_factory.mktemp("crashed"))
    tree = FakeCgroups(stage.host.sysfs)

    def use(share, more):
        tree[f"system.slice/{NAME}"].update(anon=more, usec=1)
        tree.write()
        stage.use_memory(share, swap=0)

    use(0.3, 10 * MB)
    with stage.agent() as agent:
        stage.advance(WARM)
        for turn in range(1, 44):
            use(0.3 + turn * 0.015, 15 * MB)
            stage.let_pass(15)
        alert = alert_text(fetch(f"{agent.url}/metrics").decode())
        wait_until(lambda: "critical" in hostsigma("incident", "--state-dir", agent.state_dir).stdout)
    left = agent.command("incident", 1)
    stage.host.uptime = 20
    stage.use_memory(0.3, swap=0)
    with stage.agent(set_clock_by=stage.elapsed + 100) as agent:
        stage.advance(120)
        yield agent, left, alert


def test_the_command_tells_the_same_leak_without_an_agent_and_after_the_boot(crashed):
    agent, left, _ = crashed
    told = agent.command("incident", 1)
    for text in (left.stdout, told.stdout):
        assert text.index(f"{MEMORY} began to rise") < text.index("the incident became critical")
        assert f"Who did it\n  {NAME} grew by" in text
        assert "▆▇" in text
    assert "the last sample before the host went down without a shutdown" in told.stdout
    assert "critical, crashed after" in agent.command("incident").stdout
    document = json.loads(agent.command("incident", 1, "--json").stdout)
    assert max(filter(None, document["curves"][0]["max"])) >= 0.915


def test_the_alert_leads_to_the_record(crashed):
    assert "/incidents/1 has its record, as has `hostsigma incident 1` on the host." in crashed[2]


def test_replay_finds_the_leak_again_in_the_samples(crashed, tmp_path):
    crashed[0].command("incident", 1, "--csv", csv := tmp_path / "leak.csv").check_returncode()
    told = hostsigma("replay", csv).stdout
    assert "every 1s" in told
    assert "critical incident" in told
    assert fetch(f"{crashed[0].url}/incidents/1.csv")[:2000] == csv.read_bytes()[:2000]


def test_the_pages_show_it(crashed, tmp_path):
    agent, file = crashed[0], tmp_path / "post-mortem.html"
    agent.command("incident", 1, "--report", file)
    with chromium() as browser:
        browser.get(agent.url)
        browser.find_element("link text", "All incidents").click()
        assert_fit_for_use(browser)
        browser.find_element("partial link text", "#1").click()
        assert browser.current_url == f"{agent.url}/incidents/1"
        stories = []
        for _ in ("served", "saved"):
            assert_fit_for_use(browser)
            parts = browser.find_elements("css selector", ".verdict, .timeline, .large h3")
            stories.append([part.text for part in parts])
            browser.get(file.as_uri())
        assert not browser.find_elements("css selector", "script, link, img")
    assert stories[0] == stories[1]
    assert stories[0][2:4] == [MEMORY, f"{NAME}:memory_bytes"]


def test_answers_are_listed_undone_and_exported_as_labels(crashed, tmp_path):
    agent, labels, csv = crashed[0], tmp_path / "labels.csv", tmp_path / "leak.csv"

    def caught():
        agent.command("incident", "--export-labels", labels)
        scored = json.loads(hostsigma("evaluate", csv, "--labels", labels, "--json").stdout)
        return scored["detectors"]["critical"]["incidents"]["caught"]

    agent.command("incident", 1, "--csv", csv)
    assert caught() == 1
    assert (
        "Harm is never muted, so this is still told: memory."
        in agent.command("incident", 1, "--expected").stdout
    )
    assert ", expected" in agent.command("incident", "--expected").stdout
    assert caught() == 0
    assert agent.command("incident", 1, "--undo").returncode == 0
    assert agent.command("incident", "--expected").stdout == "None so far.\n"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([7], "there is no incident 7"),
        ([7, "--expected"], "there is no incident 7"),
        ([1, "--undo"], "incident 1 is not among the expected ones"),
        (["--csv", "x.csv"], "need an incident's number"),
        (["last"], "'last' is not the number of an incident"),
        ([1, "--csv", "{state}/incidents/1.rec"], "is among an agent's own records"),
    ],
)
def test_a_mistake_is_named(crashed, arguments, cause):
    agent = crashed[0]
    done = agent.command("incident", *(str(each).format(state=agent.state_dir) for each in arguments))
    assert done.returncode
    assert cause in done.stderr


@pytest.mark.parametrize("path", ["7", "1.zip", "..", "1/x", ""])
def test_an_address_that_is_no_incidents_is_not_found(crashed, path):
    with pytest.raises(urllib.error.HTTPError, match="404"):
        fetch(f"{crashed[0].url}/incidents/{path}")
