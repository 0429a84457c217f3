"""Print a file that comes with hostsigma."""

import argparse
import sys
from pathlib import Path

from agent.shipped import shipped

NAMED = {
    "config": "configs/hostsigma.yaml",
    "alerts": "configs/prometheus/alerts.yml",
    "dashboard": "configs/grafana/hostsigma.json",
    "unit": "systemd/hostsigma.service",
    "fleet-unit": "systemd/hostsigma-fleet.service",
    "installer": "systemd/install.sh",
}


def examples() -> dict[str, Path]:
    """Profiles and Prometheus's other files go by their own names."""
    named = {name: shipped(path) for name, path in NAMED.items()}
    others = [*shipped("configs").glob("*.yaml"), *shipped("configs/prometheus").glob("*.yml")]
    return named | {path.stem: path for path in sorted(others) if path not in named.values()}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", choices=examples(), help="one of: %(choices)s")


def run(arguments: argparse.Namespace) -> int:
    sys.stdout.write(examples()[arguments.name].read_text(encoding="utf-8"))
    return 0
