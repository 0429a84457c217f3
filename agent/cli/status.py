import argparse
import json
import sys
from pathlib import Path
from typing import Any

from agent.errors import UserError
from agent.runtime.control import UnreachableError, call
from agent.web.settings import DEFAULT_LISTEN

DEFAULT_URL = f"http://{DEFAULT_LISTEN}"
# As monitoring plugins have them: OK, warning, critical, unknown.
EXIT_CODES = {"normal": 0, "warming_up": 0, "maintenance": 0, "anomaly": 1, "warning": 1, "critical": 2}
UNKNOWN = 3
MAX_REPLY_BYTES = 2**24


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

    try:
        report = _fetch(arguments.url) if arguments.url else _ask(arguments.state_dir)
    except UserError as error:
        print(f"hostsigma: {error}", file=sys.stderr)
        return UNKNOWN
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
    import http.client
    import urllib.request

    url = f"{'' if '://' in url else 'http://'}{url.rstrip('/')}/api/status"
    if "@" in url:
        raise UserError("--url takes no password; on the agent's host, `sudo hostsigma status` needs none")
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=10) as response:
            report = json.loads(response.read(MAX_REPLY_BYTES))
    except OSError as error:
        raise UserError(f"{url}: {getattr(error, 'reason', error)}") from None
    except (ValueError, RecursionError, http.client.HTTPException):
        report = None
    if not (isinstance(report, dict) and report.keys() >= {"status", "features", "incidents"}):
        raise UserError(f"{url}: not the address of a hostsigma agent")
    return report
