"""A real systemd, booted in a folder by the script that SYSTEMD_SANDBOX names."""

import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path

from tests.agents import parse_metrics
from tests.programs import wait_until


@dataclass
class Sandbox:
    script: str
    root: Path
    address: str = "127.0.0.1:19973"

    def control(self, verb):
        subprocess.run([self.script, verb, self.root], check=True, stdout=subprocess.DEVNULL, timeout=900)

    def attempt(self, command):
        inside = [self.script, "run", self.root, "bash", "-ec", command]
        return subprocess.run(inside, capture_output=True, text=True, timeout=600, stdin=subprocess.DEVNULL)

    def run(self, command):
        done = self.attempt(command)
        assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}\n{self.journal()}"
        return done.stdout.strip()

    def write(self, path, text):
        self.run(f"printf %s {shlex.quote(text)} | install -D -m 644 /dev/stdin {path}")

    def journal(self):
        return self.attempt("journalctl --unit hostsigma --output cat --lines 100").stdout

    def show(self, name):
        return self.run(f"systemctl show --value --property {name} hostsigma")

    def metrics(self):
        """Empty while nothing answers."""
        return parse_metrics(self.attempt(f"curl --silent --max-time 5 http://{self.address}/metrics").stdout)

    def wait_for(self, series, value=1, timeout=90):
        wait_until(lambda: self.metrics().get(series) == value, f"{series} to be {value}", timeout, pause=0.5)
