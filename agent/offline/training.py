"""Fit once, then apply: start a pipeline from what was learned elsewhere."""

from dataclasses import replace
from pathlib import Path

from agent.errors import UserError
from agent.features.featureset import FeatureSet
from agent.features.settings import FeatureSettings
from agent.offline.inputs.history import History
from agent.offline.judging import judgements
from agent.offline.terminal import tell
from agent.pipeline import Pipeline, PipelineSettings, State
from agent.rules.density import DensitySettings
from agent.rules.models.adapter import ModelSettings
from agent.rules.three_sigma import ThreeSigmaSettings
from agent.store.checks import carrying_over, check_state
from agent.store.state_file import load_state

ORDERLESS_RULES = (ThreeSigmaSettings, DensitySettings, ModelSettings)
# Windows span minutes, so their size follows the rate. The live agent's most is 1,000 features at 50 ms.
MAX_VALUES_A_SECOND, MAX_ROWS_A_SECOND = 20_000, 1000


def with_rule[Settings: PipelineSettings](settings: Settings, rule: str, **keys: object) -> Settings:
    changed = replace(getattr(settings.rules, rule), **keys)
    return replace(settings, rules=replace(settings.rules, **{rule: changed}))


def with_frozen[Settings: PipelineSettings](settings: Settings, frozen: bool) -> Settings:
    return replace(settings, learning=replace(settings.learning, frozen=frozen))


def fitting[Settings: PipelineSettings](settings: Settings, history: History) -> Settings:
    """For independent rows nothing persists or fades, and by default any deviation counts."""
    if history.timed:
        _check_rate(history)
        return settings
    for name, rule in settings.rules.enabled().items():
        orderless = isinstance(rule, ORDERLESS_RULES)
        settings = with_rule(settings, name, **({"sustain": 0} if orderless else {"enabled": False}))
    everything = settings.features.get("*", FeatureSettings())
    everything = replace(everything, min_relative_deviation=everything.min_relative_deviation or 0)
    features = {"*": everything, **settings.features} | {"*": everything}
    learning = replace(settings.learning, half_life=None, warmup=0, flagged="keep")
    return replace(settings, features=features, learning=learning)


def _check_rate(history: History) -> None:
    if history.step < max(len(history.names) / MAX_VALUES_A_SECOND, 1 / MAX_ROWS_A_SECOND):
        raise UserError(
            f"{history.source}: rows of {len(history.names):,} column(s) come every {history.step:.2g}s, and "
            f"the limit is {MAX_ROWS_A_SECOND:,} rows and {MAX_VALUES_A_SECOND:,} values a second; check the "
            "times' unit (--time-format), or give a longer --step"
        )


def initial_state(path: Path, settings: PipelineSettings, history: History) -> State:
    state, sample = load_state(path), next(history.frames())[:1]
    FeatureSet(sample.names, settings.features, settings.derived)  # Its errors are not the state's.
    try:
        check_state(settings, history.step, state, sample)
    except UserError as error:
        raise UserError(f"{path}: {error}") from None
    if not state.suits(history.step):
        tell(f"{path}: {carrying_over(state)}")
    return state


def begin(settings: PipelineSettings, history: History, state: State | None) -> Pipeline:
    if settings.learning.frozen and not state:
        raise UserError("frozen, nothing is ever learned: give --initial-state or --train to start from")
    return Pipeline(settings, history.step, state)


def check_features(settings: PipelineSettings, history: History, state: State | None) -> None:
    """A threshold for frozen baselines holds only on the very same features. Others can catch up."""
    features = Pipeline(settings, history.step, state).features_for(history.names)
    for name, absent in features.unmet.items():
        tell(f"{history.source}: the derived feature {name!r} is left out, as there is no {absent!r}")
    if not state:
        return
    wanted = set(zip(features.names, features.definitions, strict=True))
    if odd := sorted({name for name, _ in wanted ^ set(state.features.items())}):
        cause = f"the state and {history.source} differ in {len(odd)} feature(s) or their transforms: "
        cause += ", ".join(odd[:5])
        if settings.learning.frozen or wanted.isdisjoint(state.features.items()):
            raise UserError(cause)
        tell(f"{cause}; these start afresh")


def learned(pipeline: Pipeline) -> State:
    """All rows included, and no incident: one that history left open must not page whoever starts from it."""
    pipeline.settle()
    return replace(pipeline.state(), incidents=())


def train(settings: PipelineSettings, history: History, state: State | None = None) -> State:
    _check_rate(history)
    pipeline = Pipeline(with_frozen(settings, False), history.step, state)
    for _ in judgements(pipeline, history, "learned", is_brief=True):
        pass
    return learned(pipeline)
