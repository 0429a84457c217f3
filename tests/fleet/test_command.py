"""The command against a stand-in for Prometheus, which can be made to misbehave."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from agent.config.reader import load
from agent.fleet.report import families, status_report
from agent.fleet.service import FleetService
from agent.fleet.settings import FleetConfig, FleetSettings
from agent.sources.prometheus.client import PrometheusSettings
from agent.text import printable
from agent.web.settings import ServerSettings
from tests.agents import hostsigma
from tests.alerting.shipped import ROOT
from tests.fleet.running import fleet_config, running_fleet
from tests.pages.looking import assert_fit_for_use
from tests.programs import chromium, free_port, wait_until

FLAG = 'hostsigma_peer_anomaly{peer_group="job=web",peer_instance="0"}'
SEEING = "hostsigma_fleet_last_poll_successful"
ONE_QUERY = {"preset": None, "queries": {"cpu_busy_ratio": "cpu"}}
QUICK = ONE_QUERY | {"interval": "50ms", "sustain": "100ms", "hold": "100ms"}


def answer(values, labels=lambda i: {"job": "web", "instance": str(i)}, **extra):
    result = [{"metric": labels(i), "value": [1, str(value)]} for i, value in enumerate(values)]
    return json.dumps({"status": "success", "data": {"resultType": "vector", "result": result}, **extra})


ONE_BAD, ALL_GOOD = [0.9] + [0.2] * 9, [0.2] * 10
FAULTS = {
    "may be partial: a store is down": answer(ALL_GOOD, warnings=["a store is down"]),
    "marks its answer as partial": answer(ALL_GOOD, isPartial=True),
    "may be partial: cut": answer(ALL_GOOD, warnings=[*(f"PromQL warning: {i}" for i in range(30)), "cut"]),
    "no host matches": answer([]),
    "not valid JSON": answer(ALL_GOOD)[:-20],
    "lacks the label instance": answer(ALL_GOOD, lambda i: {"node": str(i)}),
    "one series for each instance": answer(ALL_GOOD, lambda i: {"instance": "0", "cpu": str(i)}),
    "no whole answer within": None,
}


@pytest.fixture
def stand_in():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if (reply := server.reply) is None:
                self.rfile.read()  # Until the client gives up.
                return
            self.send_response(200)
            self.end_headers()
            self.wfile.write(reply.encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.reply, server.url = answer(ONE_BAD), f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        yield server
        server.shutdown()


def test_no_fault_of_prometheus_clears_a_flag(stand_in, tmp_path):
    config = fleet_config(stand_in.url, **QUICK)
    config["fleet"]["prometheus"]["timeout"] = "1s"
    with running_fleet(tmp_path, config) as fleet:
        fleet.wait_for(FLAG)
        for cause, reply in FAULTS.items():
            stand_in.reply = reply
            wait_until(lambda cause=cause: cause in (fleet.status()["health"]["error"] or ""), cause)
            metrics = fleet.metrics()
            assert (metrics[FLAG], metrics[SEEING], fleet.status()["status"]) == (1, 0, "blind")
            stand_in.reply = answer(ONE_BAD)
            fleet.wait_for(SEEING)
        stand_in.reply = answer(ALL_GOOD, infos=["PromQL info: metric might not be a counter"])
        fleet.wait_for(FLAG, 0)
        assert "Traceback" not in fleet.log


@pytest.mark.parametrize(("age", "status"), [(120, "normal"), (600, "blind")])
def test_an_old_answer_is_no_all_clear(stand_in, age, status):
    stand_in.reply = answer(ALL_GOOD)
    fleet = FleetSettings(PrometheusSettings(stand_in.url), **ONE_QUERY)
    service = FleetService(lambda: FleetConfig(fleet, web=ServerSettings(listen=f"127.0.0.1:{free_port()}")))
    with service._server:
        service._poll(time.time() - age)
        state = service._state()
    assert status_report(*state, "")["status"] == status
    assert [family.values for family in families(*state) if family.name == SEEING] == [[status == "normal"]]


def poll_once(stand_in, service=None):
    fleet = FleetSettings(PrometheusSettings(stand_in.url), **ONE_QUERY)
    service = service or FleetService(lambda: FleetConfig(fleet, web=ServerSettings(listen="127.0.0.1:0")))
    service._poll(time.time())
    return service


@pytest.mark.parametrize(
    ("remarks", "status"),
    [
        ({"isPartial": True}, "blind"),
        ({"isPartial": False}, "normal"),
        ({"infos": ["a hint in other words"], "warnings": ["PromQL warning: bad quantile"]}, "normal"),
    ],
)
def test_only_a_partial_answer_is_dropped(stand_in, remarks, status):
    """Checked against VictoriaMetrics's query_range_response.qtpl, and `infos` in Prometheus's schema."""
    stand_in.reply = answer(ALL_GOOD, **remarks)
    with (service := poll_once(stand_in))._server:
        assert service._status()["status"] == status


def test_hosts_that_cannot_be_seen_are_not_shown_as_fine(stand_in):
    with (service := poll_once(stand_in))._server:
        assert len(service._status()["hosts"]) == 10
        stand_in.reply = ""
        state = poll_once(stand_in, service)._state()
    assert [(host["host"], host["score"]) for host in status_report(*state, "")["hosts"]] == [("0", None)]
    flags = next(families(*state))
    assert (flags.series, flags.values) == ((("job=web", "0"),), [True])


def test_a_half_written_config_leaves_the_fleet_locked(stand_in, tmp_path):
    (tmp_path / "token").write_text("t0ken")
    config = fleet_config(stand_in.url, **QUICK)
    with running_fleet(tmp_path, config | {"web": {"bearer_token_file": "token"}}) as fleet:
        fleet.reload(config)
        with pytest.raises(OSError, match="401"):
            fleet.metrics()


def test_retries_back_off(stand_in, tmp_path):
    stand_in.reply = ""
    with running_fleet(tmp_path, fleet_config(stand_in.url, **QUICK)) as fleet:
        wait_until(lambda: fleet.status()["health"]["failures"] >= 6, "six failures")
        assert time.time() - fleet.status()["health"]["start_time"] >= 0.05 * (1 + 2 + 4 + 8 + 15)
        assert fleet.log.count("a poll failed") == 1
        assert not any(name.startswith("hostsigma_peer") for name in fleet.metrics())


def test_a_reload_takes_effect_and_a_bad_one_does_not(stand_in, tmp_path):
    config = fleet_config(stand_in.url, **QUICK)
    with running_fleet(tmp_path, config) as fleet:
        fleet.wait_for(FLAG)
        fleet.reload(config | {"features": {"*": {"mode": "export"}}})
        assert fleet.wait_for("hostsigma_config_last_reload_successful", 0)[FLAG] == 1
        fleet.reload(config | {"features": {"cpu_busy_ratio": {"direction": "down"}}})
        assert fleet.wait_for(FLAG, 0)["hostsigma_config_last_reload_successful"] == 1


def test_the_page_ranks_the_hosts_and_shows_names_as_text(stand_in, tmp_path):
    name = '<img src=x onerror="alert(1)">\x1b{}'.format
    stand_in.reply = answer([0.6, 0.9, *ALL_GOOD], lambda i: {"job": "<b>", "instance": name(i)})
    with running_fleet(tmp_path, fleet_config(stand_in.url, **QUICK)) as fleet, chromium() as browser:
        fleet.wait_for(SEEING)
        browser.get(fleet.url)
        cards = wait_until(lambda: browser.find_elements("css selector", ".outlier .row b"), "the outliers")
        assert [card.get_attribute("textContent") for card in cards] == [printable(name(n)) for n in (1, 0)]
        assert "cpu_busy_ratio 90% peers 20%" in browser.find_element("css selector", ".outlier").text
        assert len(browser.find_elements("css selector", "#hosts tr:has(td)")) == 10
        assert stand_in.url in browser.find_element("id", "verdict").text

        stand_in.reply = answer(ALL_GOOD, lambda i: {"job": "<b>", "instance": name(i + 2)})
        missing = wait_until(
            lambda: browser.find_elements("css selector", "#missing li"), "the missing hosts"
        )
        assert sorted(each.text for each in missing) == [f"{printable(name(n))} job=<b>" for n in (0, 1)]
        assert "When it was last odd, at" in browser.find_element("css selector", ".outlier").text
        assert_fit_for_use(browser)
        assert "\x1b" not in fleet.log


def test_the_example_config_is_the_defaults_and_check_config_takes_it():
    example = ROOT / "configs/fleet.yaml"
    assert load(example, FleetConfig) == FleetConfig(FleetSettings(judge_hosts=True))
    checked = hostsigma("check-config", "--strict", example)
    assert (checked.returncode, checked.stderr) == (0, "")
    assert "sustain: 15m" in checked.stdout


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("groupby: [job]", "the nearest valid one is group_by"),
        ("group_by: job, role", "write several as [job, role]"),
        ("group_by: [instance]", "each host would be alone"),
    ],
)
def test_a_bad_config_names_its_line(tmp_path, line, cause):
    (path := tmp_path / "fleet.yaml").write_text(f"fleet:\n  {line}\n")
    checked = hostsigma("check-config", path)
    assert checked.returncode == 78
    assert f"{path}:2: " in checked.stderr
    assert cause in checked.stderr
