"""Order the stages: features, rules, verdict. The same object judges live samples and history.

Baselines stay as they are for a short run of rows and then learn the whole run at once. Runs are counted from
the first row ever seen, so how a caller cuts rows into frames never changes a result.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, is_dataclass, replace
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from agent import memory
from agent.errors import UserError
from agent.features.clock import LocalClock
from agent.features.expression import Expression
from agent.features.featureset import FeatureSet
from agent.features.settings import FeatureSettings
from agent.frame import Array, Frame, Samples
from agent.memory import Arrays, Learner, PerFeature, Shared
from agent.rules.catalog import RulesSettings
from agent.rules.rule import Context, Fitter, LearningSettings, fit_now
from agent.rules.watch import RuleResult, Watch
from agent.schema import HOUR, SettingError
from agent.stats.moments import Moments
from agent.verdict.incident import Event, Incident
from agent.verdict.ledger import Ledger
from agent.verdict.settings import VerdictSettings
from agent.verdict.verdict import Verdict, VerdictResult

MAX_RUN_ROWS = 64
STEP_TOLERANCE = 0.05


@dataclass(frozen=True)
class PipelineSettings:
    timezone: str | None = None
    features: Mapping[str, FeatureSettings] = field(default_factory=dict)
    derived: Mapping[str, str | None] = field(default_factory=dict)  # None removes a built-in one.
    learning: LearningSettings = field(default_factory=LearningSettings)
    rules: RulesSettings = field(default_factory=RulesSettings)
    verdict: VerdictSettings = field(default_factory=VerdictSettings)

    def __post_init__(self) -> None:
        try:
            if self.timezone is not None:
                ZoneInfo(self.timezone)
        except (KeyError, ValueError, OSError):
            raise SettingError("not a time zone such as Europe/Berlin or UTC", "timezone") from None
        for name, text in self.derived.items():
            try:
                if text is not None:
                    Expression(text)
            except ValueError as error:
                raise SettingError(str(error), "derived", name) from None


@dataclass(frozen=True)
class State:
    """All that a pipeline has learned, as plain arrays and values."""

    step: float
    features: Mapping[str, str]  # Each feature's definition, in the order of the arrays' feature axes.
    arrays: Arrays
    incidents: tuple[Incident, ...]


@dataclass(frozen=True, slots=True)
class Judgement:
    frame: Frame  # The features, derived ones included, in their own units.
    rules: dict[str, RuleResult]  # Empty while paused.
    verdict: VerdictResult
    events: list[Event]


class Stages(Learner):
    """Everything whose shape depends on the features."""

    rows_learned: Shared[int]
    unlearned: PerFeature

    def __init__(
        self, settings: PipelineSettings, context: Context, features: FeatureSet, ledger: Ledger
    ) -> None:
        self.features, self.context = features, context
        enabled = settings.rules.enabled()
        self.rules = {name: Watch(rule, self.context) for name, rule in enabled.items()}
        weights = {name: rule.verdict_weight for name, rule in enabled.items() if rule.verdict_weight}
        self.verdict = Verdict(settings.verdict, self.context, features, ledger, weights)
        self.moments = Moments(self.context.width, self.context.half_life_rows)
        self.rows_learned, self.unlearned = 0, np.empty((0, self.context.width))

    def rows_until_refresh(self) -> int:
        # Young baselines change fast, so their runs are short.
        learning = self.context.learning
        longest = min(MAX_RUN_ROWS, self.context.rows(HOUR if learning.frozen else learning.refresh))
        return max(1, min(longest, 1 + self.rows_learned // 8) - len(self.unlearned))

    def judge(self, samples: Samples) -> tuple[dict[str, RuleResult], VerdictResult]:
        ends_run = len(samples) == self.rows_until_refresh()
        rules = {name: watch.judge(samples) for name, watch in self.rules.items()}
        verdict = self.verdict.judge(samples, rules)
        self.unlearned = np.concatenate([self.unlearned, samples.raw])
        if ends_run:
            self.refresh()
        return rules, verdict

    def refresh(self) -> None:
        for watch in self.rules.values():
            watch.refresh()
        self.verdict.refresh()
        if not self.context.learning.frozen:
            self.moments.learn(self.unlearned)
        self.rows_learned += len(self.unlearned)
        self.unlearned = self.unlearned[:0]


class Pipeline:
    """Judges samples that come every `step` seconds. To change settings, make a new one from `state()`.

    The columns may differ from frame to frame: a new one warms up by itself, and an absent one is forgotten.
    """

    def __init__(
        self, settings: PipelineSettings, step: float, state: State | None = None, fitter: Fitter = fit_now
    ) -> None:
        if state and abs(state.step - step) > STEP_TOLERANCE * step:
            raise UserError(
                f"the state was learned at a step of {state.step:g}s, and the samples' is {step:g}s"
            )
        self.settings, self.step = settings, state.step if state else step
        self.ledger = Ledger(state.incidents if state else ())
        self.paused = False  # While it is set, nothing is judged or learned.
        self._clock, self._fitter = LocalClock(settings.timezone), fitter
        self._inherited = state or State(step, {}, {}, ())
        self._stages: Stages | None = None

    def features_for(self, columns: tuple[str, ...]) -> FeatureSet:
        return FeatureSet(columns, self.settings.features, self.settings.derived)

    def process(self, frame: Frame) -> Judgement:
        """Score the rows, of which there must be at least one, and then learn them."""
        stages = self._stages_for(frame.names)
        with np.errstate(all="ignore"):  # NaN is how missing values travel.
            samples = stages.features.prepare(frame, self._clock.local(frame.times))
            if self.paused:
                self.ledger.close(float(frame.times[0]), "dismissed")
                parts = [(dict[str, RuleResult](), VerdictResult.silent(samples))]
            else:
                parts, start = [], 0
                for gap in [*stages.verdict.surprise.gaps(frame.times), len(frame)]:
                    while start < gap:
                        end = min(start + stages.rows_until_refresh(), gap)
                        parts.append(stages.judge(samples[start:end]))
                        start = end
        rules, verdict = (_joined(results) for results in zip(*parts, strict=True))
        features = Frame(frame.times, samples.raw, stages.features.names)
        return Judgement(features, rules, verdict, self.ledger.take_events())

    def settle(self) -> None:
        """Learn the rows that still wait for the end of their run, as one does after training."""
        if self._stages:
            with np.errstate(all="ignore"):
                self._stages.refresh()

    def forget(self, features: Iterable[str] | None = None) -> None:
        """Start afresh on these features, or on everything."""
        state = self.state()
        if features is None:
            self._inherited = replace(state, features={}, arrays={})
        else:
            changed = dict.fromkeys(set(features) & set(state.features), "forgotten")
            self._inherited = replace(state, features={**state.features, **changed})
        stages, self._stages = self._stages, None
        if stages:
            self._stages_for(stages.features.columns)

    def state(self) -> State:
        incidents = tuple(self.ledger.incidents)
        if not (stages := self._stages):
            return replace(self._inherited, incidents=incidents)
        definitions = dict(zip(stages.features.names, stages.features.definitions, strict=True))
        return State(self.step, definitions, memory.dump(stages), incidents)

    @property
    def warmup_left(self) -> float:
        """Seconds until the verdict is ready."""
        return self._stages.verdict.surprise.warmup_left if self._stages else self.settings.learning.warmup

    def estimates(self) -> tuple[Array, Array]:
        """Welford's mean and standard deviation of the last frame's features, in their own units."""
        moments = self._stages.moments if self._stages else Moments(0)
        return moments.mean, moments.stddev

    def _stages_for(self, columns: tuple[str, ...]) -> Stages:
        if self._stages and self._stages.features.columns == columns:
            return self._stages
        state, features = self.state(), self.features_for(columns)
        context = Context(self.step, features.judged, self.settings.learning, self._fitter)
        stages = Stages(self.settings, context, features, self.ledger)
        old_places = {feature: place for place, feature in enumerate(state.features.items())}
        old = np.array(
            [old_places.get(f, -1) for f in zip(features.names, features.definitions, strict=True)]
        )
        if len(new := np.flatnonzero(old >= 0)):
            memory.adopt(stages, state.arrays, old[new], new)
        self._stages, self._inherited = stages, State(self.step, {}, {}, ())
        return stages


def _joined(parts: tuple[Any, ...]) -> Any:
    """The results of consecutive runs as one result."""
    first = parts[0]
    if len(parts) == 1 or first is None:
        return first
    if is_dataclass(first):
        return type(first)(*(_joined(tuple(getattr(p, f.name) for p in parts)) for f in fields(first)))  # type: ignore[misc]
    if isinstance(first, dict):
        return {key: _joined(tuple(part[key] for part in parts)) for key in first}
    if isinstance(first, list):
        return [item for part in parts for item in part]
    return np.concatenate(parts)
