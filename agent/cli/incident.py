"""hostsigma incident. While an agent runs it does the work, so that this is instant."""

import argparse
import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from agent.cli.asking import DEFAULT_URL, MISSHAPEN, get
from agent.cli.status import add_state_dir
from agent.daemon.outputs import telling
from agent.errors import UserError
from agent.runtime.control import UnreachableError, call, folders_to_ask

PATHS = {
    "incidents": "/api/incidents",
    "story": "/api/incidents/{number}",
    "samples": "/incidents/{number}.csv",
    "page": "/incidents/{number}.html",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "number",
        nargs="?",
        type=incident_number,
        metavar="N",
        help="the one to tell (default: list them all)",
    )
    add("--csv", type=Path, metavar="F", help="write its samples, for `replay`; - is standard output")
    add("--report", type=Path, metavar="F.html", help="write it as one self-contained page")
    answers = parser.add_mutually_exclusive_group()
    about = "that was fine: the like of it gives no ticket. Without N, list those"
    answers.add_argument("--expected", action="store_true", help=about)
    answers.add_argument("--undo", action="store_true", help="take --expected back")
    about = "write the tickets, pages and answers as labels for `evaluate` and `tune`"
    add("--export-labels", type=Path, metavar="F", help=about)
    add("--json", action="store_true", help="print the document of /api/incidents")
    add_state_dir(parser)


def incident_number(text: str) -> int:
    if not (digits := text.removeprefix("#")).isdecimal() or len(digits) > 12:
        raise argparse.ArgumentTypeError(f"{text!r} is not the number of an incident")
    return int(digits)


def run(arguments: argparse.Namespace) -> int:
    folder, number = arguments.state_dir, arguments.number
    if number is None and (arguments.csv or arguments.report or arguments.undo):
        raise UserError("--csv, --report and --undo need an incident's number, as in `hostsigma incident 4`")
    if arguments.csv or arguments.report or arguments.export_labels:
        from agent.cli.outputs import check_outputs

        check_outputs(arguments)
    if arguments.undo:
        call(folder, "undo", number=number)
        print(f"Incident {number} is no longer taken as expected.")
    elif arguments.expected and number is not None:
        answered = call(folder, "expect", number=number)
        print(json.dumps(answered, indent=2) if arguments.json else telling.effect_of_answer(answered))
    elif not (arguments.csv or arguments.report or arguments.export_labels):
        _show(arguments)
    if arguments.csv:
        _write(arguments.csv, _ask(folder, "samples", number=number))
    if arguments.report:
        _write(arguments.report, _ask(folder, "page", number=number))
    if arguments.export_labels:
        _write(arguments.export_labels, _worded(telling.as_labels, _ask(folder, "incidents")))
    return 0


def _show(arguments: argparse.Namespace) -> None:
    if arguments.number is not None:
        document = _ask(arguments.state_dir, "story", number=arguments.number)
        text = _worded(telling.tell, document)
    else:
        document = _ask(arguments.state_dir, "incidents")
        document = _worded(telling.only_expected, document) if arguments.expected else document
        text = _worded(telling.list_of, document)
    print(json.dumps(document, indent=2) if arguments.json else text)


def _worded(wording: Callable[[Any], Any], document: Any) -> Any:
    try:
        return wording(document)
    except MISSHAPEN:
        raise UserError("the answer is not that of a hostsigma agent") from None


def _ask(folder: Path | None, command: str, **arguments: object) -> Any:
    """The agent, or else the files that it left. Users who may use neither can still read the page's data."""
    try:
        return call(folder, command, **arguments)
    except UnreachableError as error:
        unreachable = error
    for candidate in folders_to_ask(folder):
        if os.access(candidate / "incidents", os.R_OK):
            from agent.daemon.records.library import Library

            return Library.without_agent(candidate).commands()[command](**arguments)
        if candidate.exists() and not os.access(candidate, os.R_OK):
            break  # The service's incidents are meant, and not some of this user's own.
    if folder:
        raise unreachable
    try:
        return _over_http(PATHS[command].format_map(arguments))
    except UserError as error:
        raise UserError(f"{unreachable}; {error}") from None


def _over_http(path: str) -> Any:
    from agent.sources.bounded_json import load_json

    body = get(DEFAULT_URL, path)
    return _worded(load_json if path.startswith("/api/") else bytes.decode, body)


def _write(path: Path, text: str) -> None:
    from agent.store.files import replacing

    if str(path) == "-":
        sys.stdout.write(text)
        return
    with replacing(path) as file:
        file.write(text.encode())
