"""hostsigma replay"""

import argparse
import sys
from contextlib import ExitStack
from pathlib import Path

from agent.cli.history_options import add_input, add_starting_point


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_input(parser)
    about = "write each sample's verdict and flags as CSV"
    parser.add_argument("--output", type=Path, metavar="F", help=about)
    parser.add_argument("--report", type=Path, metavar="F.html", help="write a page of charts and incidents")
    parser.add_argument("--save-state", type=Path, metavar="F", help="write what was learned")
    add_starting_point(parser)


def run(arguments: argparse.Namespace) -> int:
    from agent.cli.history_inputs import Inputs
    from agent.offline.judging import judgements
    from agent.offline.replay.narration import Narrator
    from agent.offline.replay.output import VerdictWriter
    from agent.offline.training import learned
    from agent.store.files import replacing
    from agent.store.state_file import save_state

    inputs = Inputs(arguments)
    history = inputs.history()
    pipeline, zone = inputs.pipeline(history), inputs.config.timezone
    piped = str(arguments.output) == "-"
    narrator = Narrator(history, zone, sys.stderr if piped else sys.stdout)
    report = None
    if arguments.report:
        from agent.offline.replay.report import Report

        report = Report(history, pipeline)
    listeners = [narrator.add, *([report.add] if report else [])]
    with ExitStack() as stack:
        if arguments.output:
            file = sys.stdout.buffer if piped else stack.enter_context(replacing(arguments.output))
            listeners.append(VerdictWriter(file, pipeline.settings.rules.enabled()).add)
        for judgement in judgements(pipeline, history, is_brief=True):
            for listener in listeners:
                listener(judgement)
    still_open = pipeline.open_incident if history.timed else None
    narrator.finish(still_open)
    if report:
        with replacing(arguments.report) as file:
            file.write(report.page(narrator.summary, still_open).encode())
    if arguments.save_state:
        save_state(arguments.save_state, learned(pipeline))
    return 0
