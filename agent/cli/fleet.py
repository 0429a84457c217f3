import argparse
from dataclasses import replace
from pathlib import Path

from agent.cli.run import address


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--config",
        type=Path,
        metavar="FILE",
        help="start from `hostsigma example fleet`; read again on SIGHUP",
    )
    add("--listen", type=address, metavar="HOST:PORT", help="overrides web.listen (default: 127.0.0.1:19974)")


def run(arguments: argparse.Namespace) -> int:
    from agent.runtime.log import start_logging
    from agent.runtime.signals import Signals

    signals = Signals()

    from agent.config.reader import load
    from agent.fleet.service import FleetService
    from agent.fleet.settings import FleetConfig

    def load_config() -> FleetConfig:
        config = load(arguments.config, FleetConfig)
        return replace(config, web=replace(config.web, listen=arguments.listen or config.web.listen))

    start_logging()
    FleetService(load_config).run(signals)
    return 0
