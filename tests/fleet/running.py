"""A real `hostsigma fleet`, and simulated hosts for its Prometheus."""

import re
import subprocess
from contextlib import contextmanager

import numpy as np
import yaml

from tests.agents import HOSTSIGMA, Agent
from tests.programs import wait_until


def as_series(features, start, job, name="host{}".format):
    """A simulation as the agents would have exported it, for `backfill`."""
    for feature, values in features.items():
        times = start + 60 * np.arange(len(values))
        for host, column in enumerate(values.T):
            labels = {"job": job, "instance": name(host), "feature": feature}
            yield "hostsigma_feature_value", labels, times, column


def fleet_config(url, **settings):
    return {"fleet": {"prometheus": {"url": url}, "preset": "hostsigma", **settings}}


@contextmanager
def running_fleet(folder, config):
    folder.mkdir(exist_ok=True)
    (folder / "config.yaml").write_text(yaml.safe_dump(config))
    command = [*HOSTSIGMA, "fleet", "--config", folder / "config.yaml", "--listen", "127.0.0.1:0"]
    command += ["--state-dir", folder / "state"]
    with (folder / "agent.log").open("wb") as log, subprocess.Popen(command, stderr=log) as process:
        fleet = Agent(folder, process)

        def serving():
            assert process.poll() is None, fleet.log
            return re.search(r"is serving (\S+) ", fleet.log)

        try:
            fleet.url = wait_until(serving, "the fleet to start")[1]
            yield fleet
        finally:
            process.kill()
