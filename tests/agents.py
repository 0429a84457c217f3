"""A real `hostsigma run` for tests to talk to. It listens on loopback, and ends with its `with` block."""

import json
import os
import re
import signal
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import yaml
from prometheus_client.parser import text_string_to_metric_families

from tests.programs import fetch, wait_until

HOSTSIGMA = [sys.executable, "-m", "agent"]
# Warm within three seconds.
QUICK = {"sampling": {"interval": "50ms"}, "learning": {"warmup": "2s"}}


def hostsigma(*arguments, **options):
    return subprocess.run(
        [*HOSTSIGMA, *map(str, arguments)], capture_output=True, text=True, timeout=120, **options
    )


def parse_metrics(text):
    """Each value under its series as PromQL spells it, such as `hostsigma_rule_flag{rule="gaussian"}`."""
    found = {}
    for family in text_string_to_metric_families(text):
        for sample in family.samples:
            labels = ",".join(f'{key}="{value}"' for key, value in sorted(sample.labels.items()))
            found[sample.name + (f"{{{labels}}}" if labels else "")] = sample.value
    return found


@dataclass
class Agent:
    folder: Path
    process: subprocess.Popen
    url: str = ""

    @property
    def address(self):
        return self.url.partition("://")[2]

    @property
    def state_dir(self):
        return self.folder / "state"

    @property
    def log(self):
        return (self.folder / "agent.log").read_text()

    def metrics(self):
        return parse_metrics(fetch(f"{self.url}/metrics").decode())

    def status(self):
        return json.loads(fetch(f"{self.url}/api/status"))

    def wait_for(self, series, value=1, timeout=60):
        """All the metrics, from the first scrape in which `series` has that value."""

        def reached():
            assert self.process.poll() is None, self.log
            return (found := self.metrics()).get(series) == value and found

        return wait_until(reached, f"{series} to be {value}", timeout)

    def wait_for_samples(self, count):
        goal = self.metrics()["hostsigma_samples_total"] + count
        wait_until(lambda: self.metrics()["hostsigma_samples_total"] >= goal, f"{count} more samples")

    def command(self, *arguments):
        """Run `status`, `maintenance` or `relearn` against this agent."""
        return hostsigma(*arguments, "--state-dir", self.state_dir)

    def reload(self, config):
        """Returns once the agent has taken the config, or refused it."""
        pattern = "reloaded the config|the reload failed"
        before = len(re.findall(pattern, self.log))
        _write_config(self.folder, config)
        self.process.send_signal(signal.SIGHUP)
        wait_until(lambda: len(re.findall(pattern, self.log)) > before, "the reload")

    def stop(self):
        """Gracefully, so that the state is saved."""
        self.process.terminate()
        assert self.process.wait(60) == 0, self.log


@contextmanager
def running_agent(folder, config=QUICK, *flags, listen="127.0.0.1:0", env=None, launcher=HOSTSIGMA):
    """`config` is a dict or YAML text. A second agent in the same folder resumes the first one's state."""
    folder.mkdir(parents=True, exist_ok=True)
    places = ["--config", _write_config(folder, config), "--state-dir", folder / "state", "--listen", listen]
    command, env = [*launcher, "run", *map(str, [*places, *flags])], os.environ | (env or {})
    with (
        (folder / "agent.log").open("wb") as output,
        subprocess.Popen(command, stdout=output, stderr=output, env=env) as process,
    ):
        agent = Agent(folder, process)

        def serving():
            assert process.poll() is None, agent.log
            return re.search(r"is serving (\S+) ", agent.log)

        try:
            agent.url = wait_until(serving, "the agent to start", pause=0.02)[1]
            yield agent
        finally:
            process.kill()


def _write_config(folder, config):
    path = folder / "config.yaml"
    path.write_text(config if isinstance(config, str) else yaml.safe_dump(config, sort_keys=False))
    return path
