"""hostsigma tune"""

import argparse
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

from agent.cli.history_options import add_input, add_labels, positive_number
from agent.errors import UserError

if TYPE_CHECKING:
    from agent.cli.history_inputs import Inputs
    from agent.offline.splitting import Parts

USUAL_BUDGET = 1.0


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_input(parser, optional=True)
    add_labels(parser)
    add = parser.add_argument
    add("--rule", metavar="NAME", help="what to tune (default: verdict, or gaussian for independent rows)")
    add(
        "--by",
        choices=("sample", "incident"),
        help="which F1 (default: incident for the verdict, else sample)",
    )
    about = f"tune to this budget instead of F1 (default without labels: {USUAL_BUDGET:g})"
    add("--pages-per-week", type=positive_number, metavar="N", help=about)
    add("--save-state", type=Path, metavar="F", help="write what was learned in training")
    about = "learn nothing after training (the default for a rule, with --save-state)"
    add("--frozen", action=argparse.BooleanOptionalAction, help=about)
    add = parser.add_argument_group("the parts; by default INPUT is split 60:20:20").add_argument
    for part in ("train", "validation", "test"):
        add(f"--{part}", type=Path, metavar="F")
    add(
        "--seed",
        type=lambda text: abs(int(text)),
        default=0,
        metavar="N",
        help="for splitting independent rows",
    )


def run(arguments: argparse.Namespace) -> int:
    from agent.cli.history_inputs import Inputs
    from agent.offline.advice import as_config, as_yaml
    from agent.offline.evaluation import VERDICT
    from agent.offline.state import check_features, fitting, train, with_frozen, with_rule
    from agent.offline.thresholds import Knob
    from agent.offline.tuning import Tuner
    from agent.store import save_state

    inputs = Inputs(arguments)
    parts, has_labels = _parts(arguments, inputs)
    history = parts.validation.history
    knob = Knob.of(arguments.rule or (VERDICT if history.timed else "gaussian"), inputs.config)
    is_verdict = knob.detector == VERDICT
    settings = fitting(
        inputs.config if is_verdict else with_rule(inputs.config, knob.detector, enabled=True), history
    )
    budget = arguments.pages_per_week or (None if has_labels else USUAL_BUDGET)
    by: Any = arguments.by or ("incident" if is_verdict else "sample")
    if not history.timed and (budget or by == "incident" or knob.detector not in settings.rules.enabled()):
        raise UserError("without a time column, tune needs labels, --by sample and a rule that ignores order")
    # With no state to start from, an agent must learn, so frozen figures would be none of its own.
    can_freeze = bool(arguments.save_state) or not history.timed
    usually_frozen = settings.learning.frozen or (can_freeze and not is_verdict)
    frozen = usually_frozen if arguments.frozen is None else arguments.frozen
    if frozen and not can_freeze:
        raise UserError("frozen, a threshold holds only with its state: give --save-state F, or --no-frozen")
    settings = with_frozen(settings, frozen)

    state = train(settings, training := parts.training.normal_rows())
    held_out = {"validation": parts.validation} | ({"test": parts.test} if parts.test else {})
    for part in held_out.values():
        check_features(with_frozen(settings, True), part.history, state)
    tuner = Tuner(settings, state, knob, parts.validation)
    keys = tuner.within_budget(budget) if budget else tuner.best_f1(by)
    if arguments.save_state:
        save_state(arguments.save_state, state)
    result = {
        "rule": knob.detector,
        "threshold": {key: value for key, value in keys.items() if value is not None},
        "goal": f"at most {budget:g} page(s) a week" if budget else f"the best F1 by {by}",
        "frozen": frozen,
        "step": state.step,
        "training": {"rows": len(training)},
        **{name: tuner.figures(keys, part, has_labels) for name, part in held_out.items()},
        "config": as_config(knob.turned(settings, keys), history, bool(arguments.save_state)),
    }
    print(
        json.dumps(result, indent=2)
        if arguments.json
        else as_yaml(result, arguments.save_state, inputs.config.timezone)
    )
    return 0


def _parts(arguments: argparse.Namespace, inputs: "Inputs") -> tuple["Parts", bool]:
    """And whether there are labels. Beside one of --train and --validation, INPUT is the other."""
    from agent.offline.splitting import Part, Parts, split

    given = [arguments.input, arguments.train, arguments.validation]
    is_split = arguments.input and not (arguments.train or arguments.validation or arguments.test)
    if not is_split and sum(map(bool, given)) != 2:
        raise UserError("give INPUT to be split, or the parts: --train F --validation F [--test F]")
    history = inputs.history() if arguments.input else None
    whole = [Part(history, inputs.truth(history))] if history else []
    if is_split:
        return split(whole[0], arguments.seed), bool(whole[0].history.label or arguments.labels)
    training = inputs.part(arguments.train, labelled=False) if arguments.train else whole[0]
    validation = inputs.part(arguments.validation) if arguments.validation else whole[0]
    test = inputs.part(arguments.test) if arguments.test else None
    if test and validation.history.label and not (test.history.label or arguments.labels):
        raise UserError(f"{test.history.source}: there are no labels")
    if len({part.history.timed for part in (training, validation, test) if part}) > 1:
        raise UserError("only some of the parts have a time column")
    return Parts(training, validation, test), bool(validation.history.label or arguments.labels)
