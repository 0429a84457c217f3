import argparse
from dataclasses import replace

from agent.cli.run import add_service_arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_service_arguments(parser, "start from `hostsigma example fleet`; read again on SIGHUP", 19974)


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
