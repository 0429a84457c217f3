"""hostsigma evaluate"""

import argparse
import json

from agent.cli.history_options import add_input, add_labels, add_starting_point
from agent.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_input(parser)
    add_labels(parser)
    about = (
        "whose errors to list (default: verdict, or gaussian for independent rows); --json lists everyone's"
    )
    parser.add_argument("--rule", metavar="NAME", help=about)
    add_starting_point(parser)


def run(arguments: argparse.Namespace) -> int:
    from agent.cli.history_inputs import Inputs
    from agent.offline.evaluate.evaluation import TIERS, evaluate
    from agent.offline.evaluate.figures import errors, tables
    from agent.offline.terminal import tell

    inputs = Inputs(arguments)
    history = inputs.history()
    if inputs.spans is None and not history.label:
        raise UserError(f"{history.source}: there are no labels; give --label-column or --labels")
    truth = inputs.truth(history)
    if not truth.scored.any():
        raise UserError(f"{history.source}: no row is labelled, so there is nothing to score")
    if outside := len(truth.spans) - len(truth.incidents) if truth.timed else 0:
        tell(f"{outside:,} labelled incident(s) lie outside the rows that are scored, and are left out")
    pipeline = inputs.pipeline(history)
    names = [*(TIERS if history.timed else []), *pipeline.settings.rules.enabled()]
    listed = arguments.rule or (
        "gaussian" if "gaussian" in names and not history.timed else (names or ["gaussian"])[0]
    )
    if listed not in names:
        raise UserError(f"{listed!r} is not enabled; these are: {', '.join(names) or 'none'}")

    result = evaluate(pipeline, history, truth)
    if arguments.json:
        print(json.dumps(result, indent=2))
        return 0
    detectors = result["detectors"]
    incidents = f", in {result['incidents']:,} incident(s)" if history.timed else ""
    print(f"{result['rows']:,} rows scored; {result['anomalous_rows']:,} are anomalous{incidents}")
    titled = {
        name + " (never ready)" * (not figures["ready"]): figures for name, figures in detectors.items()
    }
    print(*tables(titled), *errors(listed, detectors[listed], inputs.config.timezone), sep="\n")
    return 0
