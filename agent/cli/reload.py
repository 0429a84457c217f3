import argparse

from agent.cli.status import add_state_dir
from agent.runtime.control import call


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_state_dir(parser)


def run(arguments: argparse.Namespace) -> int:
    call(arguments.state_dir, "reload")
    print("The config is in use.")
    return 0
