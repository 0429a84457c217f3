"""Real programs for tests to talk to. All of them listen on loopback, and end with their `with` block."""

import json
import os
import shutil
import socket
import subprocess
import time
import urllib.parse
import urllib.request
from contextlib import contextmanager
from dataclasses import dataclass

import pytest
import yaml

SERVERS = ("prometheus", "victoria-metrics")
_direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def need(program):
    """The program's path. Without it the test is skipped, or under CI=true fails."""
    return shutil.which(program, path=f"{os.environ['PATH']}:/usr/sbin:/sbin") or do_without(program)


def do_without(what):
    give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
    give_up(f"{what} is not installed")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_until(condition, what="the condition", timeout=60, pause=0.05):
    """The first true result of `condition()`. An OSError, such as a refused connection, means not yet."""
    deadline = time.monotonic() + timeout
    while True:
        try:
            if last := condition():
                return last
        except OSError as error:
            last = error
        if time.monotonic() > deadline:
            pytest.fail(f"waited {timeout}s for {what}; the last result was {last!r}")
        time.sleep(pause)


def fetch(url):
    with _direct.open(url, timeout=30) as response:
        return response.read()


@dataclass(frozen=True)
class Server:
    address: str
    process: subprocess.Popen

    @property
    def url(self):
        return f"http://{self.address}"

    def api(self, path, **parameters):
        """The `data` of a reply from Prometheus's /api/v1."""
        return json.loads(fetch(f"{self.url}/api/v1/{path}?{urllib.parse.urlencode(parameters)}"))["data"]

    def query(self, expression, **parameters):
        """An instant query's result, as (labels, value) pairs."""
        found = self.api("query", query=expression, **parameters)["result"]
        return [(series["metric"], float(series["value"][1])) for series in found]


@contextmanager
def _serving(folder, program, *flags, ready_path="/-/ready", port=None, listen="--web.listen-address"):
    address, log = f"127.0.0.1:{port or free_port()}", folder / f"{program}.log"
    command = [need(program), f"{listen}={address}", *flags]
    with log.open("wb") as output, subprocess.Popen(command, stdout=output, stderr=output) as process:

        def is_ready():
            assert process.poll() is None, log.read_text()
            return fetch(f"http://{address}{ready_path}")

        try:
            wait_until(is_ready, f"{program} to start")
            yield Server(address, process)
        finally:
            process.kill()


def _config_flag(path, config):
    path.write_text(yaml.safe_dump(config))
    return f"--config.file={path}"


def prometheus(folder, config=None, *flags, port=None):
    """A Prometheus that keeps its files in `folder`, and serves what `backfill` put there."""
    config_flag = _config_flag(folder / "prometheus.yml", config or {})
    storage = f"--storage.tsdb.path={folder / 'tsdb'}", "--storage.tsdb.retention.time=100y"
    return _serving(folder, "prometheus", config_flag, *storage, *flags, port=port)


@contextmanager
def victoria_metrics(folder, series, *flags):
    """With the series that `backfill` would take."""
    flags = f"-storageDataPath={folder / 'victoria'}", "-retentionPeriod=100y", *flags
    lines = []
    for name, labels, times, values in series:
        points = {round(1000 * at): float(v) for at, v in zip(times, values, strict=True) if v == v}
        metric = {"__name__": name, **labels}
        lines.append(json.dumps({"metric": metric, "timestamps": [*points], "values": [*points.values()]}))
    with _serving(
        folder, "victoria-metrics", *flags, ready_path="/health", listen="-httpListenAddr"
    ) as server:

        def has_them_all():
            fetch(f"{server.url}/internal/force_flush")
            return server.api("series/count") == [len(lines)]

        _direct.open(f"{server.url}/api/v1/import", "\n".join(lines).encode(), timeout=60).close()
        wait_until(has_them_all, "the import")
        yield server


def on_each_server(fixture):
    """Without it, a test whose fixture is `serving_history` gets Prometheus alone."""
    return pytest.mark.parametrize(fixture, SERVERS, indirect=True)


@contextmanager
def serving_history(request, folder, series):
    """A server with these series, of the kind that is the fixture's parameter."""
    kind = getattr(request, "param", "prometheus")
    if kind == "prometheus":
        backfill(folder, series)
    with prometheus(folder) if kind == "prometheus" else victoria_metrics(folder, series) as server:
        yield server


def scraping(interval="1s", **jobs):
    """A Prometheus config that scrapes each job's list of HOST:PORT."""
    return {
        "global": {"scrape_interval": interval, "evaluation_interval": interval},
        "scrape_configs": [
            {"job_name": job, "static_configs": [{"targets": targets}]} for job, targets in jobs.items()
        ],
    }


def backfill(folder, series):
    """Store history for a later `prometheus(folder)`. Each series is (name, labels, times, values).

    A NaN value is left out, as a gap. promtool reads the whole text once for each block, so blocks are long.
    """
    text = folder / "backfill.txt"
    with text.open("w") as file:
        for name, labels, times, values in series:
            pairs = ",".join(
                f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in labels.items()
            )
            points = zip(map(float, values), map(float, times), strict=True)
            file.writelines(f"{name}{{{pairs}}} {value} {at:.3f}\n" for value, at in points if value == value)
        file.write("# EOF\n")
    promtool("tsdb", "create-blocks-from", "openmetrics", "--max-block-duration=9999h", text, folder / "tsdb")
    text.unlink()


def promtool(*arguments, stdin=None):
    """Its output. The test fails if promtool does."""
    done = subprocess.run([need("promtool"), *arguments], input=stdin, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def alertmanager(folder, config):
    config_flag = _config_flag(folder / "alertmanager.yml", config)
    storage, no_cluster = f"--storage.path={folder / 'alertmanager'}", "--cluster.listen-address="
    return _serving(folder, "prometheus-alertmanager", config_flag, storage, no_cluster)


def node_exporter(folder, *collectors):
    """Only these collectors run. Some of the default ones, such as systemd's, talk to the host's sockets."""
    flags = "--collector.disable-defaults", *(f"--collector.{name}" for name in collectors)
    return _serving(folder, "prometheus-node-exporter", *flags, ready_path="/")


def chromium():
    """A headless browser that can reach nothing but 127.0.0.1."""
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = need("chromium")
    for flag in ("headless", "no-sandbox", "disable-dev-shm-usage", "disable-background-networking"):
        options.add_argument(f"--{flag}")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    return webdriver.Chrome(options, webdriver.ChromeService(need("chromedriver")))
