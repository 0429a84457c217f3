"""hostsigma trial"""

import argparse
import json
import os
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from agent.cli.history_options import add_reading, add_starting_point
from agent.errors import UserError

if TYPE_CHECKING:
    from agent.cli.history_inputs import Inputs
    from agent.offline.inputs.loading import Reading
    from agent.offline.trial.alerts import Alert
    from agent.offline.trial.candidates import Candidate
    from agent.offline.trial.outcome import Outcome
    from agent.sources.prometheus.patient import Turns


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "input",
        metavar="INPUT",
        help="a Prometheus's URL, a folder with a file for each host, or a table of several",
    )
    add_reading(parser, "14d", 'picks the hosts: \'job="node",env="prod"\' (default: all)')
    add("--report", type=Path, metavar="F.html", help="write a page, with the worst incidents close up")
    add("--json", action="store_true", help="print all of it as JSON")
    add("--output", type=Path, dest="output_folder", metavar="DIR", help="write each host's verdicts as CSV")
    add(
        "--save-state",
        type=Path,
        dest="state_folder",
        metavar="DIR",
        help="write what was learned of each host",
    )
    add_starting_point(parser)
    cores = len(os.sched_getaffinity(0))
    add(
        "--jobs", type=_count, default=cores, metavar="N", help="hosts to judge at once (default: one a core)"
    )
    add(
        "--requests",
        type=_count,
        default=4,
        metavar="N",
        help="queries to have under way at most (default: 4)",
    )


def run(arguments: argparse.Namespace) -> int:
    from agent.cli.history_inputs import Inputs
    from agent.offline.terminal import with_progress_bar
    from agent.offline.trial.runner import judge_all
    from agent.offline.trial.tally import Tally
    from agent.offline.trial.wording import as_text
    from agent.pages.clock import Clock
    from agent.sources.prometheus.patient import Turns
    from agent.store.files import replacing

    inputs, notes, turns = Inputs(arguments), list[str](), Turns(arguments.requests)
    if not (arguments.output_folder or arguments.state_folder):  # Nothing else shows the rules' flags.
        inputs.config = replace(inputs.config, rules=inputs.config.rules.in_verdict())
    reading = inputs.reading()
    candidates, alerts = _survey(inputs, reading, turns, notes)
    _prepare_outputs(arguments)
    tally = Tally(arguments.input, reading.end if inputs.is_server else None)
    results = judge_all(candidates, partial(_judge, inputs), arguments.jobs, turns.renew)
    for result in with_progress_bar(results, len(candidates), "hosts"):
        tally.add(result)
    if not tally.outcomes:
        cause = "{}: {}".format(*min(tally.failures)) if tally.failures else "none has data in that time"
        raise UserError(f"no host could be judged; {cause}")
    trial, clock = tally.document(alerts, notes), Clock(inputs.config.timezone)
    if arguments.report:
        from agent.offline.trial.page import trial_page

        with replacing(arguments.report) as file:
            file.write(trial_page(trial, tally.worst, clock).encode())
    print(json.dumps(trial, indent=2) if arguments.json else as_text(trial, clock))
    return 0


def _survey(
    inputs: Inputs, reading: Reading, turns: Turns, notes: list[str]
) -> tuple[list[Candidate], list[Alert] | None]:
    """The hosts, and the alerts that fired for them if that is known."""
    from agent.offline.terminal import collected_notes
    from agent.offline.trial.alerts import fired
    from agent.offline.trial.candidates import in_files, in_prometheus
    from agent.sources.prometheus.patient import PatientPrometheus

    if not inputs.is_server:
        return in_files(Path(inputs.arguments.input), reading), None
    server = PatientPrometheus(inputs.server(), turns)
    with collected_notes() as told:
        candidates = in_prometheus(server, inputs.queries(), reading)
    notes += dict.fromkeys(told)
    try:
        return candidates, fired(server, reading, candidates, inputs.arguments.selector)
    except UserError as error:
        notes.append(f"the alerts that fired could not be read: {error}")
        return candidates, None


def _judge(inputs: Inputs, candidate: Candidate) -> Outcome:
    from agent.offline.replay.output import VerdictWriter
    from agent.offline.training import learned
    from agent.offline.trial.outcome import judged
    from agent.store.files import file_name, replacing
    from agent.store.state_file import save_state

    arguments, history, name = inputs.arguments, candidate.read(), file_name(candidate.name)
    pipeline, listeners = inputs.pipeline(history), []
    with ExitStack() as stack:
        if arguments.output_folder:
            file = stack.enter_context(replacing(arguments.output_folder / f"{name}.csv"))
            listeners.append(VerdictWriter(file, pipeline.settings.rules.enabled()).add)
        outcome = judged(candidate.name, history, pipeline, listeners)
    if arguments.state_folder:
        save_state(arguments.state_folder / f"{name}.zip", learned(pipeline))
    return outcome


def _prepare_outputs(arguments: argparse.Namespace) -> None:
    from agent.store.files import is_same_file

    given, report = Path(arguments.input), arguments.report
    if report and report.exists() and is_same_file(report.parent, given) and report.suffix != ".html":
        raise UserError(f"--report would overwrite {report}, which is in use here")
    for folder in filter(None, [arguments.output_folder, arguments.state_folder]):
        if is_same_file(folder, given if given.is_dir() else given.parent) and given.exists():
            raise UserError(f"{folder}: holds the input, which must not be overwritten; give another folder")
        folder.mkdir(parents=True, exist_ok=True)


def _count(text: str) -> int:
    if not (text.isdecimal() and 1 <= int(text) <= 1024):
        raise argparse.ArgumentTypeError("must be a whole number from 1 to 1024")
    return int(text)
