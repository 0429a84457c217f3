"""Order the stages: features, rules, verdict. The same object judges live samples and history."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import pairwise
from zoneinfo import ZoneInfo

import numpy as np

from agent import memory
from agent.errors import UserError
from agent.features.clock import LocalClock
from agent.features.expression import Expression
from agent.features.featureset import FeatureSet
from agent.features.settings import FeatureSettings
from agent.frame import Array, Frame, Rows, joined
from agent.incidents.incident import Event, Incident
from agent.incidents.log import IncidentLog
from agent.learning.context import Context, Fitter, LearningSettings, fit_now
from agent.learning.runs import Runs
from agent.memory import Arrays, Learner
from agent.rules.catalog import RulesSettings
from agent.rules.ruleset import RuleResults, RuleSet
from agent.rules.runner import RuleResult
from agent.schema import SettingError
from agent.verdict.settings import VerdictSettings
from agent.verdict.verdict import Verdict, VerdictResult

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
    rules: Mapping[str, RuleResult]  # Empty while paused. Worked out at the first look.
    verdict: VerdictResult
    events: list[Event]


class Stages(Learner):
    """Everything whose shape depends on the features."""

    def __init__(
        self, settings: PipelineSettings, context: Context, features: FeatureSet, ledger: IncidentLog
    ) -> None:
        enabled = settings.rules.enabled()
        weights = {name: rule.verdict_weight for name, rule in enabled.items() if rule.verdict_weight}
        self.features, self.panel = features, RuleSet(enabled, context, features)
        self.verdict, self.runs = Verdict(settings.verdict, context, features, ledger, weights), Runs(context)

    def judge(self, rows: Rows) -> tuple[RuleResults, VerdictResult]:
        rules, verdicts = self.panel.judge(rows), []
        for start, stop in pairwise([0, *self.verdict.surprise.gaps(rows.times), len(rows)]):
            for part, ends_run in self.runs.cut(start, stop):
                verdicts.append(self.verdict.judge(rows[part], rules.part(part)))
                if ends_run:
                    self._refresh_verdict()
        return rules, joined(verdicts)

    def settle(self) -> None:
        self.panel.settle()
        self._refresh_verdict()

    def _refresh_verdict(self) -> None:
        self.verdict.refresh()
        self.runs.end()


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
        self.ledger = IncidentLog(state.incidents if state else ())
        self.paused = False  # While it is set, nothing is judged or learned.
        self._clock, self._fitter = LocalClock(settings.timezone), fitter
        self._inherited = state or State(step, {}, {}, ())
        self._stages: Stages | None = None

    def features_for(self, columns: tuple[str, ...]) -> FeatureSet:
        return FeatureSet(columns, self.settings.features, self.settings.derived)

    def process(self, frame: Frame) -> Judgement:
        """Score the rows, of which there must be at least one, and then learn them."""
        stages = self._stages_for(frame.names)
        rules: Mapping[str, RuleResult]
        with np.errstate(all="ignore"):  # NaN is how missing values travel.
            rows = stages.features.rows(frame, self._clock.local(frame.times))
            if self.paused:
                rules, verdict = {}, stages.verdict.pause(rows)
            else:
                rules, verdict = stages.judge(rows)
        features = Frame(frame.times, rows.raw, stages.features.names)
        return Judgement(features, rules, verdict, self.ledger.take_events())

    def settle(self) -> None:
        """Learn the rows that still wait for the end of their run, as one does after training."""
        if self._stages:
            with np.errstate(all="ignore"):
                self._stages.settle()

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

    def drop_muted(self, columns: tuple[str, ...], time: float) -> None:
        """Take muted and forgotten features out of the open incident now, and not with the next frame."""
        self._stages_for(columns).verdict.tracker.drop_muted(time)

    def state(self) -> State:
        incidents = tuple(self.ledger.incidents)
        if not (stages := self._stages):
            return replace(self._inherited, incidents=incidents)
        stages.panel.catch_up()
        definitions = dict(zip(stages.features.names, stages.features.definitions, strict=True))
        return State(self.step, definitions, memory.dump(stages), incidents)

    @property
    def warmup_left(self) -> float:
        """Seconds until the verdict is ready."""
        return self._stages.verdict.surprise.warmup_left if self._stages else self.settings.learning.warmup

    def estimates(self) -> tuple[Array, Array]:
        """Welford's mean and standard deviation of the last frame's features, in their own units."""
        if not self._stages:
            return np.empty(0), np.empty(0)
        self._stages.panel.catch_up()
        return self._stages.panel.moments.mean, self._stages.panel.moments.stddev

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
