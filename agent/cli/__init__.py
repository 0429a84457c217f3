"""Arguments into calls; errors into messages and exit codes.

Each command is a module here with `add_arguments(parser)` and `run(arguments) -> int`. Only the chosen one is
imported, which keeps `--help` and `status` instant.
"""

import argparse
import atexit
import gc
import importlib
import io
import os
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from agent import __version__
from agent.errors import ConfigError, UserError, cause_of
from agent.text import printable

COMMANDS = {
    "run": "watch this host and serve the results",
    "check-config": "validate a config and print the effective settings",
    "status": "show a running agent's verdict and recent incidents",
    "incident": "list the incidents, tell one, or say that it was expected",
    "maintenance": "pause verdicts and learning for a while",
    "relearn": "forget what was learned about some features, or all",
    "reload": "make a running agent read its config again, and fail if it refuses",
    "replay": "run history through the live pipeline",
    "trial": "replay a whole fleet's history, and tell what would have alerted",
    "evaluate": "score the rules and the verdict against labels",
    "tune": "choose a threshold from labels or a budget of pages",
    "inspect": "show each feature's distribution and recommend a transform",
    "fleet": "judge many hosts, and find the odd ones, through a Prometheus",
    "example": "print a shipped config, alert rules, dashboard or unit",
}
SERVICES = {"run", "fleet"}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(printable(message))


def main(argv: Sequence[str] | None = None) -> int:
    # OpenBLAS's threads spin after every call, which costs far more than these small matrices gain.
    os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"
    _prepare_streams()
    argv = sys.argv[1:] if argv is None else argv
    if not SERVICES.intersection(argv[:1]):
        _collect_garbage_seldom()
    parser = _Parser(prog="hostsigma", description="Anomaly detection for Linux hosts.")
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
        code = int(arguments.run(arguments))
        sys.stdout.flush()  # Now, so that a full disk is told like any other error.
        return code
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Else the flush at exit fails too.
        return 128 + signal.SIGPIPE
    except (UserError, OSError, MemoryError) as error:
        file = f"{error.filename}: " if isinstance(error, OSError) and error.filename else ""
        print(printable(f"hostsigma: {file}{cause_of(error)}"), file=sys.stderr)
        return os.EX_CONFIG if isinstance(error, ConfigError) else int(getattr(module, "UNKNOWN", 1))


def _collect_garbage_seldom() -> None:
    """Most objects come from imports. Searching them again and again slows each start and exit."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def _prepare_streams() -> None:
    """A closed one gets /dev/null, or the next file that is opened would take its place."""
    for descriptor, stream in enumerate((sys.stdin, sys.stdout, sys.stderr)):
        if stream is None:
            os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
    sys.stdout = sys.stdout or open(1, "w", closefd=False)  # noqa: SIM115
    sys.stderr = sys.stderr or open(2, "w", closefd=False)  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Names may be beyond the locale.
