"""What to tune and for which goal, given what the user asked for and what the history allows."""

from typing import Any, Literal, NamedTuple

from agent.config.settings import Config
from agent.errors import UserError
from agent.offline.evaluate.evaluation import VERDICT
from agent.offline.inputs.history import History
from agent.offline.training import check_features, fitting, train, with_frozen, with_rule
from agent.offline.tune.advice import as_config
from agent.offline.tune.splitting import Parts
from agent.offline.tune.thresholds import Knob
from agent.offline.tune.tuner import Tuner
from agent.pipeline import State

Unit = Literal["sample", "incident"]


class Request(NamedTuple):
    """None leaves a choice to the plan."""

    detector: str | None
    by: Unit | None
    pages_per_week: float | None  # Without a budget, the goal is the best F1.
    frozen: bool | None
    has_labels: bool
    keeps_state: bool


def _plan(request: Request, config: Config, history: History) -> tuple[Knob, Config, Unit]:
    knob = Knob.of(request.detector or (VERDICT if history.timed else "gaussian"), config)
    is_verdict = knob.detector == VERDICT
    settings = fitting(config if is_verdict else with_rule(config, knob.detector, enabled=True), history)
    by = request.by or ("incident" if is_verdict else "sample")
    needs_time = request.pages_per_week or by == "incident" or knob.detector not in settings.rules.enabled()
    if needs_time and not history.timed:
        raise UserError("without a time column, tune needs labels, --by sample and a rule that ignores order")
    # With no state to start from, an agent must learn, so frozen figures would be none of its own.
    can_freeze = request.keeps_state or not history.timed
    usually_frozen = settings.learning.frozen or (can_freeze and not is_verdict)
    frozen = usually_frozen if request.frozen is None else request.frozen
    if frozen and not can_freeze:
        raise UserError("frozen, a threshold holds only with its state: give --save-state F, or --no-frozen")
    return knob, with_frozen(settings, frozen), by


def tune(request: Request, config: Config, parts: Parts) -> tuple[dict[str, Any], State]:
    """The result as `tune --json` prints it, and what was learned in training."""
    (knob, settings, by), budget = _plan(request, config, parts.validation.history), request.pages_per_week
    state = train(settings, training := parts.training.normal_rows())
    held_out = {"validation": parts.validation} | ({"test": parts.test} if parts.test else {})
    for part in held_out.values():
        check_features(with_frozen(settings, True), part.history, state)
    tuner = Tuner(settings, state, knob, parts.validation)
    keys = tuner.within_budget(budget) if budget else tuner.best_f1(by)
    result = {
        "rule": knob.detector,
        "threshold": {key: value for key, value in keys.items() if value is not None},
        "goal": f"at most {budget:g} page(s) a week" if budget else f"the best F1 by {by}",
        "frozen": settings.learning.frozen,
        "step": state.step,
        "training": {"rows": len(training)},
        **{name: tuner.figures(keys, part, request.has_labels) for name, part in held_out.items()},
        "config": as_config(knob.turned(settings, keys), parts.validation.history, request.keeps_state),
    }
    return result, state
