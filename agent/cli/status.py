import argparse
import json
import math
from contextlib import suppress
from pathlib import Path
from typing import Any

from agent.cli.asking import DEFAULT_URL, MISSHAPEN, full_url, get
from agent.errors import UserError
from agent.runtime.control import UnreachableError, call

# As monitoring plugins have them: OK, warning, critical, unknown.
EXIT_CODES = {"normal": 0, "warming_up": 0, "maintenance": 0, "anomaly": 1, "warning": 1, "critical": 2}
UNKNOWN = 3
MAX_LENGTH, MAX_DEPTH = 4096, 8  # Of a document's strings and lists, and of its nesting.


def add_state_dir(parser: argparse._ActionsContainer) -> None:
    text = "the agent's state folder (default: the service's, else your own)"
    parser.add_argument("--state-dir", type=Path, metavar="DIR", help=text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Exit codes: 0 no incident, 1 anomaly or warning, 2 critical, 3 stalled or out of reach."
    where = parser.add_mutually_exclusive_group()
    add_state_dir(where)
    where.add_argument("--url", help=f"ask over HTTP instead, as at {DEFAULT_URL}")
    parser.add_argument("--json", action="store_true", help="print the document of /api/status")
    parser.add_argument("--all", action="store_true", help="list every feature and incident")


def run(arguments: argparse.Namespace) -> int:
    from agent.daemon.outputs.terminal import describe

    report = _fetch(arguments.url) if arguments.url else _ask(arguments.state_dir)
    try:
        # Whatever is printed, only a document that reads from end to end may give the exit code.
        describe(report, everything=True)
    except MISSHAPEN:
        raise UserError(f"{arguments.url or 'the agent'}: not the status of a hostsigma agent") from None
    print(json.dumps(report, indent=2) if arguments.json else describe(report, arguments.all))
    return EXIT_CODES.get(report["status"], UNKNOWN)


def _ask(folder: Path | None) -> Any:
    """The control socket needs no password. Users who may not use it can still read the page's data."""
    try:
        return call(folder, "status")
    except UnreachableError as unreachable:
        if folder:
            raise
        try:
            return _fetch(DEFAULT_URL)
        except UserError as error:
            raise UserError(f"{unreachable}; {error}") from None


def _fetch(url: str) -> Any:
    from agent.sources.bounded_json import load_json

    body = get(url := full_url(url), "/api/status")
    with suppress(LookupError, RecursionError, TypeError, ValueError):
        report = load_json(body)
        has_lists = all(
            isinstance(report[key], list) for key in ("features", "incidents", "problems", "rules")
        )
        if has_lists and _is_modest(report):
            return report
    raise UserError(f"{url}: not the status of a hostsigma agent")


def _is_modest(value: object, depth: int = 0) -> bool:
    """Columns and indents are padded, so one long name or deep list would be paid for on every line."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        fits = depth < MAX_DEPTH and len(value) <= MAX_LENGTH
        return fits and all(_is_modest(item, depth + 1) for item in value)
    if isinstance(value, str):
        return len(value) <= MAX_LENGTH
    return not isinstance(value, float) or math.isfinite(value)
