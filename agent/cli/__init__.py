"""Arguments into calls; errors into messages and exit codes.

Each command is a module here with `add_arguments(parser)` and `run(arguments) -> int`. Only the chosen one is
imported, which keeps `--help` and `status` instant.
"""

import argparse
import importlib
import os
import signal
import sys
from collections.abc import Sequence

from agent import __version__
from agent.errors import ConfigError, UserError

COMMANDS = {
    "run": "watch this host and serve the results",
    "check-config": "validate a config and print the effective settings",
    "status": "show a running agent's verdict and recent incidents",
    "maintenance": "pause verdicts and learning for a while",
    "relearn": "forget what was learned about some features, or all",
    "replay": "run history through the live pipeline",
    "evaluate": "score the rules and the verdict against labels",
    "tune": "choose a threshold from labels or a budget of pages",
    "inspect": "show each feature's distribution and recommend a transform",
    "fleet": "find the odd hosts among many, through a Prometheus",
    "example": "print a shipped config, alert rules, dashboard or unit",
}


def main(argv: Sequence[str] | None = None) -> int:
    # OpenBLAS's threads spin after every call, which costs far more than these small matrices gain.
    os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"
    argv = sys.argv[1:] if argv is None else argv
    parser = argparse.ArgumentParser(prog="hostsigma", description="Anomaly detection for Linux hosts.")
    parser.add_argument("--version", action="version", version=f"hostsigma {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        if name in argv[:1]:
            module = importlib.import_module(f"agent.cli.{name.replace('-', '_')}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    try:
        arguments = parser.parse_args(argv)
    except SystemExit as stop:
        if stop.code and "status" in argv[:1]:  # To its callers, argparse's 2 would mean a critical incident.
            return int(module.UNKNOWN)
        raise
    try:
        return int(arguments.run(arguments))
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Else the flush at exit fails too.
        return 128 + signal.SIGPIPE
    except (UserError, OSError) as error:
        is_about_file = isinstance(error, OSError) and error.filename
        cause = f"{error.filename}: {error.strerror}" if is_about_file else error  # type: ignore[union-attr]
        print(f"hostsigma: {cause}", file=sys.stderr)
        return os.EX_CONFIG if isinstance(error, ConfigError) else 1
