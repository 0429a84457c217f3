import argparse

from agent.cli.status import add_state_dir
from agent.runtime.control import call
from agent.text import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("features", nargs="*", metavar="FEATURE", help="names or quoted globs (default: all)")
    add_state_dir(parser)


def run(arguments: argparse.Namespace) -> int:
    features = call(arguments.state_dir, "relearn", patterns=arguments.features)
    which = printable(", ".join(features)) if arguments.features else f"all {len(features)} features"
    print(f"Learning afresh: {which}.")
    return 0
