"""hostsigma tune"""

import argparse
import json
from pathlib import Path

from agent.cli.history_options import add_input, add_labels, positive_number

USUAL_BUDGET = 1.0


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_input(parser, optional=True)
    add_labels(parser)
    add = parser.add_argument
    add("--rule", metavar="NAME", help="what to tune (default: verdict, or gaussian for independent rows)")
    about = "which F1 (default: incident for the verdict, else sample)"
    add("--by", choices=("sample", "incident"), help=about)
    about = f"tune to this budget instead of F1 (default without labels: {USUAL_BUDGET:g})"
    add("--pages-per-week", type=positive_number, metavar="N", help=about)
    add("--save-state", type=Path, metavar="F", help="write what was learned in training")
    about = "learn nothing after training (the default for a rule, with --save-state)"
    add("--frozen", action=argparse.BooleanOptionalAction, help=about)
    add = parser.add_argument_group("the parts; by default INPUT is split 60:20:20").add_argument
    for part in ("train", "validation", "test"):
        add(f"--{part}", type=Path, metavar="F")
    about = "for splitting independent rows"
    add("--seed", type=lambda text: abs(int(text)), default=0, metavar="N", help=about)


def run(arguments: argparse.Namespace) -> int:
    from agent.cli.history_inputs import Inputs
    from agent.offline.tune.advice import as_yaml
    from agent.offline.tune.plan import Request, tune
    from agent.store.state_file import save_state

    inputs = Inputs(arguments)
    parts = inputs.parts()
    has_labels = parts.has_label_column or bool(arguments.labels)
    budget = arguments.pages_per_week or (None if has_labels else USUAL_BUDGET)
    keeps_state = bool(arguments.save_state)
    request = Request(arguments.rule, arguments.by, budget, arguments.frozen, has_labels, keeps_state)
    result, state = tune(request, inputs.config, parts)
    if arguments.save_state:
        save_state(arguments.save_state, state)
    zone = inputs.config.timezone
    print(json.dumps(result, indent=2) if arguments.json else as_yaml(result, arguments.save_state, zone))
    return 0
