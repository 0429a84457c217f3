import argparse
from pathlib import Path

from agent.cli.run import add_service_arguments, service_config


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_service_arguments(parser, "start from `hostsigma example fleet`; read again on SIGHUP", 19974)
    about = (
        "for `hostsigma reload`, and the hosts' states (default for those: ~/.local/state/hostsigma-fleet)"
    )
    parser.add_argument("--state-dir", type=Path, metavar="DIR", help=about)


def run(arguments: argparse.Namespace) -> int:
    from agent.runtime.log import start_logging
    from agent.runtime.signals import Signals

    signals = Signals()

    from agent.fleet.service import FleetService
    from agent.fleet.settings import FleetConfig

    start_logging()
    FleetService(service_config(arguments, FleetConfig), arguments.state_dir).run(signals)
    return 0
