import argparse
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from agent.config.reader import ConfigFile
from agent.web.settings import split_address

if TYPE_CHECKING:
    from agent.config.settings import Config
    from agent.fleet.settings import FleetConfig


def add_service_arguments(parser: argparse.ArgumentParser, about_config: str, port: int) -> None:
    add = parser.add_argument
    add("--config", type=Path, metavar="FILE", help=about_config)
    about_listen = f"overrides web.listen (default: 127.0.0.1:{port})"
    add("--listen", type=address, metavar="HOST:PORT", help=about_listen)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_service_arguments(parser, "YAML settings, read again on SIGHUP (default: none needed)", 19973)
    add = parser.add_argument
    add("--state-dir", type=Path, metavar="DIR", help="default: systemd's, else ~/.local/state/hostsigma")
    add(
        "--initial-state",
        type=Path,
        metavar="FILE",
        help="begin, once, with a state from `replay` or `trial`",
    )
    add("--frozen", action="store_true", help="judge by what was learned, and learn no more")
    add("--record", type=Path, metavar="FILE", help="also write the samples as CSV, for `replay`")
    about = "disk space for that (default: 200)"
    add("--record-limit", type=megabytes, default=200, metavar="MB", help=about)


def service_config[Settings: (Config, FleetConfig)](
    arguments: argparse.Namespace, kind: type[Settings]
) -> Callable[[], Settings]:
    """What reads the config, at the start and at each reload."""
    file = ConfigFile(arguments.config, kind)

    def load() -> Settings:
        config = file.load()
        return replace(config, web=replace(config.web, listen=arguments.listen or config.web.listen))

    return load


def address(text: str) -> str:
    try:
        split_address(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(f"{text!r} is {error}") from None
    return text


def megabytes(text: str) -> float:
    if not 0.01 <= (size := float(text)) <= 1e6:
        raise argparse.ArgumentTypeError("must be from 0.01 to 1000000")
    return size


def run(arguments: argparse.Namespace) -> int:
    from agent.runtime.log import start_logging
    from agent.runtime.signals import Signals

    signals = Signals()  # Before the slow imports, during which a reload would otherwise end the process.

    from agent.config.settings import Config
    from agent.daemon.agent import Agent
    from agent.daemon.storage.recorder import Recorder
    from agent.runtime.control import own_folder

    load = service_config(arguments, Config)

    def load_config() -> Config:
        config = load()
        learning = replace(config.learning, frozen=arguments.frozen or config.learning.frozen)
        return replace(config, learning=learning)

    start_logging()
    recorder = arguments.record and Recorder(arguments.record, round(arguments.record_limit * 1e6))
    folder = arguments.state_dir or own_folder()
    return Agent(load_config, folder, arguments.initial_state, recorder).run(signals)
