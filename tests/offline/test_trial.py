"""`hostsigma trial`, against real servers and on folders."""

import json
import os
import pty
import signal
import subprocess
import threading
import urllib.error
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import psutil
import pytest

from agent.offline import terminal
from agent.schema import HOUR, MINUTE
from agent.sources.prometheus import patient
from tests.agents import HOSTSIGMA
from tests.fleet.exporters import exported
from tests.fleet.simulation import simulate
from tests.harm.hosts import MEMORY, Server
from tests.offline.conftest import rows_of
from tests.pages.looking import assert_fit_for_use
from tests.programs import chromium, fetch, free_port, on_each_server, serving_history, victoria_metrics

START, MINUTES, HOSTS = 1_700_000_017, 1440, 5  # The start is no multiple of the step.
SPAN = ("--start", START, "--end", START + (MINUTES - 1) * 60, "--timezone", "UTC")
ODD_NAME = '../<img src=x>"$1 é\\:9100'
LEAKED, FILLING, GONE = "host1:9100", ODD_NAME, "host2:9100"


def name_of(host):
    return ODD_NAME if host == 0 else f"host{host}:9100"


def alert(name, instance, first, last, severity="critical", state="firing", **more):
    times = START + 60 * np.arange(first, last)
    labels = {"alertname": name, "instance": instance, "severity": severity, "alertstate": state} | more
    return "ALERTS", labels, times, np.ones(len(times))


def fleet_series():
    features, minutes = simulate(HOSTS, MINUTES), np.arange(MINUTES)
    features["memory_used_ratio"][:, 1] = np.interp(minutes, [600, 800, 801], [0.45, 0.995, 0.45])
    features["filesystem_used_ratio"][:, 0] = np.interp(minutes, [900, MINUTES], [0.4, 0.8])
    features["cpu_busy_ratio"][1000:, 2] = np.nan
    return [
        *sorted(exported(features, START, name=name_of), key=lambda one: one[0]),
        alert("MemoryFull", "host1:9187", 790, 801),
        alert("MemoryFull", "host1:9187", 700, 790, state="pending"),
        alert("MemoryLow", "host1:9187", 780, 801, "warning"),
        alert("ClockSkew", LEAKED, 0, MINUTES, "warning"),
        alert("CpuHigh", "host3:9100", 100, 110, "warning", cluster="us"),
        alert("Chatter", "host3:9100", 100, 110, "info"),
        alert("Elsewhere", "stranger:9100", 100, 110),
    ]


@pytest.fixture(scope="module")
def url(tmp_path_factory, request):
    with serving_history(request, tmp_path_factory.mktemp("trial"), fleet_series()) as server:
        yield server.url


@contextmanager
def proxy(url, obstacle):
    """`obstacle` is given each request, and may give the status and body to answer with."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            with lock:
                server.under_way += 1
                server.most = max(server.most, server.under_way)
                refusal = obstacle(self)
            try:
                status, body = refusal or (200, fetch(url + self.path))
            except urllib.error.HTTPError as error:
                status, body = error.code, error.read()
            with lock:
                server.under_way -= 1
            with suppress(OSError):
                self.send_response_only(status)
                self.end_headers()
                self.wfile.write(body)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        lock, server.under_way, server.most = threading.Lock(), 0, 0
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(patient, "WAITS", (0.01, 0.01))


@on_each_server("url")
def test_it_tells_what_would_have_been_told_beside_the_alerts_that_fired(cli, url):
    trial = cli("trial", url, *SPAN, "--json").json
    hosts = {host["name"]: host for host in trial["hosts"]}
    assert set(hosts) == set(map(name_of, range(HOSTS)))
    assert (trial["pages"], trial["tickets"], trial["failed"], trial["gone"]) == (1, 1, [], [GONE])
    assert trial["pages_a_week"] == pytest.approx(7, rel=0.01)
    assert [(call["host"], call["trouble"]) for call in trial["worst"]] == [
        (LEAKED, "memory is running out"),
        (FILLING, "disk space is running out"),
    ]
    [filling] = trial["running_out"]
    assert (filling["host"], filling["seconds_left"]) == (FILLING, pytest.approx(4.5 * HOUR, rel=0.1))
    assert (trial["hosts"][0]["name"], trial["features"][0]["name"]) == (LEAKED, MEMORY)

    alerts = trial["alerts"]
    [both] = alerts["both"]
    assert (both["alert"]["name"], both["alert"]["start"]) == ("MemoryFull", START + 790 * 60)
    assert both["lead_seconds"] == both["alert"]["start"] - trial["worst"][0]["paged_at"] > HOUR / 2
    assert [each["name"] for each in alerts["only_alerts"]] == ["ClockSkew", "CpuHigh"]
    assert [call["host"] for call in alerts["only_hostsigma"]] == [FILLING]


@on_each_server("url")
def test_another_clusters_alerts_are_not_these_hosts(cli, url):
    alerts = cli("trial", url, *SPAN, "--json", "--selector", 'job="node", cluster!="us"').json["alerts"]
    assert [each["name"] for each in alerts["only_alerts"]] == ["ClockSkew"]


@on_each_server("url")
def test_each_host_gets_what_replay_gives_it_and_an_agent_can_start_from_that(cli, url):
    cli(
        "trial",
        url,
        *SPAN,
        "--selector",
        'instance=~"host[12].*"',
        "--output",
        "out",
        "--save-state",
        "states",
    )
    cli("replay", url, *SPAN, "--selector", f'instance="{LEAKED}"', "--output", "one.csv")
    assert sorted(path.name for path in Path("out").iterdir()) == [f"{LEAKED}.csv", f"{GONE}.csv"]
    rows = rows_of("one.csv")
    assert rows_of(f"out/{LEAKED}.csv") == rows
    assert {int(row["timestamp"]) % 60 for row in rows} == {START % 60}
    write_host(Path("seconds.csv"), HOUR, 1)
    assert "carry over" in cli("replay", "seconds.csv", "--initial-state", f"states/{LEAKED}.zip").err


def test_the_page_and_the_text(cli, url):
    text = cli("trial", url, *SPAN, "--report", "trial.html", "--output", "out").out
    assert text.startswith(
        "7 pages and 7 tickets a week\nThat is 1 page and 1 ticket from 5 hosts in 23h 59m."
    )
    assert "hostsigma was earlier in 1, by a median of 4" in text
    assert len(list(Path("out").iterdir())) == HOSTS
    with chromium() as browser:
        browser.get(Path("trial.html").absolute().as_uri())
        assert_fit_for_use(browser)
        browser.find_element("link text", ODD_NAME).click()
        assert (
            browser.find_element("css selector", ":target .word").text == f"Incident 2 on {ODD_NAME}: warning"
        )
        assert browser.find_elements("css selector", ":target .chart")
        assert not browser.find_elements("css selector", "script, link, img")


@pytest.mark.parametrize(
    "query", ["load=node_load1", 'load=max by (instance) (node_load1{$selector,job!=""})']
)
@on_each_server("url")
def test_queries_of_ones_own_find_their_hosts(cli, url, query):
    trial = cli("trial", url, *SPAN, "--query", query, "--json").json
    assert sorted(host["name"] for host in trial["hosts"]) == sorted(map(name_of, range(HOSTS)))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--selector", 'job="none"'], "no host matches"),
        (["--query", "sum(node_load1)"], "must keep the label `instance`"),
        (["--end", START + 120], "before the warm-up does"),
        (["--header", "X Y: z"], "a header's name"),
    ],
)
def test_refusals(cli, url, options, cause):
    assert cause in cli("trial", url, *SPAN, *options, status=1).err


def test_it_backs_off_keeps_to_its_share_and_goes_on_past_a_host_that_fails(cli, url, impatient):
    seen = []

    def obstacle(request):
        seen.append(request.headers["X-Scope-OrgID"])
        if "host3" in request.path:
            return 500, b"a store has broken"
        if "ALERTS" in request.path:
            return 400, b"not allowed"
        return (429, b"slow down") if len(seen) % 7 == 1 else None

    with proxy(url, obstacle) as server:
        options = "--jobs", 4, "--requests", 2, "--header", "X-Scope-OrgID: team", "--json"
        trial = cli("trial", server.url, *SPAN, *options).json
    assert (server.most, set(seen)) == (2, {"team"})
    assert [(each["host"], "has broken" in each["cause"]) for each in trial["failed"]] == [
        ("host3:9100", True)
    ]
    assert (len(trial["hosts"]), trial["pages"], trial["alerts"]) == (HOSTS - 1, 1, None)
    assert "could not be read" in trial["notes"][0]


def test_a_server_that_is_gone_ends_it_soon(cli, url, impatient, monkeypatch):
    monkeypatch.setattr("agent.offline.trial.runner.UNANSWERED_IN_A_ROW", 2)
    with proxy(url, lambda request: (503, b"") if "%22host" in request.path else None) as server:
        trial = cli("trial", server.url, *SPAN, "--jobs", 1, "--json").json
    assert ["not tried" in each["cause"] for each in trial["failed"]] == [False, False, True, True]
    assert "refused" in cli("trial", f"http://127.0.0.1:{free_port()}", status=1).err


def test_it_keeps_to_a_servers_limit_on_points(cli, tmp_path):
    with victoria_metrics(tmp_path, fleet_series(), "-search.maxPointsPerTimeseries=500") as server:
        trial = cli("trial", server.url, *SPAN, "--selector", f'instance="{LEAKED}"', "--json").json
    assert (trial["hosts"][0]["rows"], trial["pages"], trial["alerts"]["fired"]) == (MINUTES, 1, 3)


def write_host(path, seconds, step=MINUTE, leak_at=np.inf):
    host = Server(seconds, step)
    host[MEMORY][:] += 0.54 * host.ramp(min(leak_at, 1e9), 2 * HOUR)
    frame = host.frame()
    table = np.column_stack([frame.times, frame.values])
    np.savetxt(path, table, "%.10g", ",", header=",".join(["time", *frame.names]), comments="")


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "hosts").mkdir()
    write_host(folder / "db.example.com.csv.gz", 8 * HOUR, leak_at=5 * HOUR)
    write_host(folder / "web.CSV", 8 * HOUR)
    return folder


def test_a_folder_has_a_file_for_each_host(cli, folder):
    write_host(folder / "new.csv", 3 * MINUTE)
    (folder / "timeless.csv").write_text("a\n1\n2\n")
    (folder / ".DS_Store").write_bytes(b"\0")
    trial = cli("trial", folder, "--json", "--output", "out").json
    assert [(host["name"], host["pages"]) for host in trial["hosts"]] == [("db.example.com", 1), ("web", 0)]
    assert [each["host"] for each in trial["failed"]] == ["new", "timeless"]
    assert sorted(path.name for path in Path("out").iterdir()) == ["db.example.com.csv", "web.csv"]
    assert "must not be overwritten" in cli("trial", folder, "--output", folder, status=1).err
    assert "would overwrite" in cli("trial", folder, "--report", folder / "web.CSV", status=1).err


def test_hosts_that_come_and_go_share_the_weeks(cli, tmp_path):
    for day in range(3):
        rows = "".join(f"{START + 86400 * day + 600 * row},0.5\n" for row in range(145))
        (tmp_path / f"{day}.csv").write_text(f"time,{MEMORY}\n{rows}")
    assert cli("trial", tmp_path, "--json").json["weeks"] == pytest.approx(3 / 7)


def test_a_terminal_gets_a_progress_bar(cli, folder, monkeypatch):
    reader, writer = pty.openpty()
    monkeypatch.setattr(terminal, "QUIET_SECONDS", 0)
    with open(writer, "w") as screen, monkeypatch.context() as patch:  # noqa: PTH123
        patch.setattr("sys.stderr", screen)
        cli("trial", folder)
        assert b"[############            ] 1 of 2 hosts" in os.read(reader, 1000)
    os.close(reader)


@pytest.mark.parametrize("victim", ["parent", "interrupt", "worker"])
def test_no_worker_is_left_behind(url, victim):
    is_stuck, release = threading.Event(), threading.Event()

    def obstacle(request):
        if "%22host" in request.path:
            is_stuck.set()
            release.wait(60)

    with proxy(url, obstacle) as server:
        command = [
            *HOSTSIGMA,
            "trial",
            server.url,
            *map(str, SPAN),
            "--jobs",
            "1",
            "--requests",
            "1",
            "--json",
        ]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as trial:
            assert is_stuck.wait(60)
            [worker] = psutil.Process(trial.pid).children()
            (worker if victim == "worker" else trial).send_signal(
                signal.SIGINT if victim == "interrupt" else signal.SIGKILL
            )
            if victim == "worker":
                release.set()
            out, err = trial.communicate(timeout=30)  # Its pipes close only with the worker.
            release.set()
    assert "Traceback" not in err
    if victim == "worker":
        [failed] = json.loads(out)["failed"]
        assert "a worker was killed" in failed["cause"]
