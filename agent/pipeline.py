"""Order the stages: features, rules, verdict. The same object judges live samples and history."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from agent.accounting.ledger import Ledger
from agent.errors import UserError
from agent.features.clock import LocalClock
from agent.features.expression import Expression
from agent.features.featureset import FeatureSet
from agent.features.mounts import fullest_mounts, learned_without_mounts
from agent.features.settings import FeatureSettings
from agent.frame import Array, Frame, Rows
from agent.incidents.cause import Cause
from agent.incidents.incident import Event, Incident, Process, Tier
from agent.incidents.log import IncidentLog
from agent.learning.context import Fitter, LearningSettings, fit_now
from agent.learning.saving import Arrays, adopt, dump
from agent.rules.catalog import RulesSettings
from agent.rules.rule import RuleSettings
from agent.rules.ruleset import PendingRules, RuleSet
from agent.rules.runner import RuleResult
from agent.saved import nested
from agent.schema import WEEK, SettingError
from agent.text import zone_named
from agent.verdict.context import VerdictContext
from agent.verdict.harm.assessor import Harms
from agent.verdict.result import VerdictResult
from agent.verdict.settings import VerdictSettings
from agent.verdict.verdict import Verdict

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
            zone_named(self.timezone)
        except KeyError, ValueError, OSError:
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
    # Each feature's definition, in the order of the arrays' feature axes.
    features: Mapping[str, str] = field(default_factory=dict)
    arrays: Arrays = field(default_factory=dict)
    incidents: tuple[Incident, ...] = ()
    origin: str = ""  # The digest of the file that a live agent's state grew from, if any.
    ledger: Ledger | None = None  # A live agent's. A pipeline neither reads nor keeps it.

    @property
    def last_time(self) -> float:
        """Of the last row that it has seen, or NaN."""
        return float(self.arrays.get("verdict.last_time", np.nan))

    def suits(self, step: float) -> bool:
        return abs(self.step - step) <= STEP_TOLERANCE * step

    def as_of_long_ago(self) -> State:
        """For a host that has lived on without it: what was going on then is over, as after any long gap."""
        times = {key: time - WEEK for key, time in self.arrays.items() if key.endswith(".last_time")}
        return replace(self, arrays={**self.arrays, **times})

    def has_place_for(self, other: State) -> bool:
        """Whether it has all the features and parts of the other, so that adopting that loses nothing."""
        return other.features.items() <= self.features.items() and other.arrays.keys() <= self.arrays.keys()


@dataclass(frozen=True, slots=True)
class Judgement:
    frame: Frame  # The features, derived ones included, in their own units.
    rules: Mapping[str, RuleResult]  # Empty while paused.
    verdict: VerdictResult
    events: list[Event]
    reboots: list[float]  # The times of those that these rows have shown.


class EarlyJudgement(NamedTuple):
    """A judgement whose rules may still have to run."""

    frame: Frame
    pending: PendingRules | None
    verdict: VerdictResult
    events: list[Event]
    reboots: list[float]

    def run_rules(self) -> Judgement:
        """This is work for the pipeline, so it needs whatever lock guards that."""
        rules = self.pending.run() if self.pending else {}
        return Judgement(self.frame, rules, self.verdict, self.events, self.reboots)


class Groundwork(NamedTuple):
    """What can be known of a frame without the verdict."""

    rules: dict[str, RuleResult]
    harms: list[Harms]  # Before the first row, and after each.


class Stages:
    """Everything whose shape depends on the features."""

    rules: RuleSet = nested("rules")
    verdict: Verdict = nested("verdict")

    def __init__(self, rules: Mapping[str, RuleSettings], context: VerdictContext, log: IncidentLog) -> None:
        weights = {name: rule.verdict_weight for name, rule in rules.items() if rule.verdict_weight}
        self.features = features = context.features
        self.rules = RuleSet(rules, replace(context, judged=features.judged_by_rules), features)
        self.verdict = Verdict(context, log, weights)
        self.groundworkers = self.rules, self.verdict.assessor


class Pipeline:
    """Judges samples that come every `step` seconds. To change settings, make a new one from `state()`.

    The columns may differ from frame to frame: a new one warms up by itself, and an absent one is forgotten.
    Of a state from another step, it takes what does not depend on the step.
    """

    def __init__(
        self, settings: PipelineSettings, step: float, state: State | None = None, fitter: Fitter = fit_now
    ) -> None:
        is_at_same_step = state and state.suits(step)
        if state and not is_at_same_step and settings.learning.frozen:
            raise UserError(
                f"the state was learned at a step of {state.step:g}s, and the samples' is {step:g}s; "
                "frozen, what depends on the step could not be learned again"
            )
        self.settings, self.step = settings, state.step if state and is_at_same_step else step
        self.paused = False  # While it is set, nothing is learned, and only exhaustion is judged.
        self._log = IncidentLog(state.incidents if state else ())
        self._clock, self._fitter = LocalClock(settings.timezone), fitter
        self._inherited = state or State(step)
        self._stages: Stages | None = None
        self._without_mounts = learned_without_mounts(self._inherited.features)

    @property
    def incidents(self) -> tuple[Incident, ...]:
        """The recent ones, oldest first."""
        return tuple(self._log.incidents)

    @property
    def open_incident(self) -> Incident | None:
        return self._log.current

    @property
    def tier(self) -> Tier:
        """As of the last row."""
        return Tier(self._stages.verdict.tracker.grader.tier if self._stages and self._log.current else 0)

    @property
    def warmup_left(self) -> float:
        """Seconds until the verdict is ready."""
        return self._stages.verdict.scorer.warmup_left if self._stages else self.settings.learning.warmup

    @property
    def rebooted_at(self) -> float | None:
        """The last reboot that the samples have shown."""
        time = self._stages.verdict.boots.latest if self._stages else np.nan
        return time if np.isfinite(time) else None

    @property
    def feature_settings(self) -> Mapping[str, FeatureSettings]:
        """Of the last frame's features."""
        return self._stages.features.settings if self._stages else {}

    def features_for(self, columns: tuple[str, ...]) -> FeatureSet:
        return FeatureSet(columns, self.settings.features, self.settings.derived)

    def process(self, frame: Frame, groundwork: Groundwork | None = None) -> Judgement:
        """Score the rows, of which there must be at least one, and then learn them."""
        return self.process_lazily(frame, groundwork).run_rules()

    def process_lazily(self, frame: Frame, groundwork: Groundwork | None = None) -> EarlyJudgement:
        """Leave the rules for later, as it costs less to run them for many small frames at once."""
        with np.errstate(all="ignore"):  # NaN is how missing values travel.
            stages, rows = self._rows(frame)
            if self.paused:
                pending, verdict = None, stages.verdict.pause(rows)
            elif groundwork:
                pending = stages.rules.given(groundwork.rules, len(rows))
                verdict = stages.verdict.judge(rows, pending, groundwork.harms)
            else:
                pending = stages.rules.submit(rows)
                verdict = stages.verdict.judge(rows, pending, stages.verdict.assess(rows))
        features = Frame(frame.times, rows.raw, stages.features.names)
        news = self._log.take_events(), stages.verdict.boots.take_news()
        return EarlyJudgement(features, pending, verdict, *news)

    def lay_groundwork(self, frame: Frame, is_brief: bool) -> Groundwork:
        """For a copy of this pipeline, which is given it with each frame, and at the end what was learned.

        If it is brief, only the rules that count in the verdict say anything of single features.
        """
        with np.errstate(all="ignore"):
            stages, rows = self._rows(frame)
            results, harms = stages.rules.submit(rows).run(), stages.verdict.assess(rows)
        for name, rule in self.settings.rules.enabled().items():
            if is_brief and not rule.verdict_weight:
                results[name] = results[name].without_features()
        return Groundwork(results, harms)

    def learned_groundwork(self) -> list[Arrays]:
        return [dump(learner) for learner in self._stages.groundworkers] if self._stages else []

    def adopt_groundwork(self, learned: list[Arrays]) -> None:
        if stages := self._stages:
            every = np.arange(len(stages.features.names))
            for learner, arrays in zip(stages.groundworkers, learned, strict=True):
                adopt(learner, arrays, every, every, optional="")

    def settle(self) -> None:
        """Learn the rows that still wait for the end of their run, as one does after training."""
        if self._stages:
            with np.errstate(all="ignore"):
                self._stages.rules.settle()
                self._stages.verdict.settle()

    def forget(self, features: Iterable[str] | None = None) -> None:
        """Start afresh on these features, or on everything, which works whatever was learned."""
        state = State(self.step) if features is None else self.state()
        # No feature is so defined.
        changed = dict.fromkeys(state.features.keys() & (features or ()), "forgotten")
        self._inherited = replace(state, features={**state.features, **changed})
        stages, self._stages = self._stages, None
        if stages:
            self._stages_for(stages.features.columns)

    def forget_ended_incidents(self) -> None:
        """But for the last one, from which the numbers go on."""
        del self._log.incidents[:-1]

    def drop_muted(self, columns: tuple[str, ...], time: float) -> list[Event]:
        """Take muted and forgotten features out of the open incident now, and not with the next frame."""
        self._stages_for(columns).verdict.drop_muted(time)
        return self._log.take_events()

    def dismiss(self, time: float) -> list[Event]:
        """Maintenance begins: end the open incident now, unless it has a harm that pages even then."""
        if not (self._stages and self._stages.verdict.assessor.standing(is_paused=True)):
            self._log.close(time, "dismissed")
        return self._log.take_events()

    def expect(self, expected: Iterable[Incident], time: float) -> list[Event]:
        """The like of these is no ticket from now on. One that is newly among them ends its own silence."""
        before, self._log.expected = self._log.expected, tuple(expected)
        if self._stages:
            self._stages.verdict.follow_answers(before, time)
        return self._log.take_events()

    def note_causes(self, causes: tuple[Cause, ...], processes: tuple[Process, ...]) -> None:
        """Of the open incident."""
        self._log.revise(causes=causes, processes=processes)

    def state(self) -> State:
        if not (stages := self._stages):
            return replace(self._inherited, incidents=self.incidents)
        stages.rules.catch_up()
        definitions = dict(zip(stages.features.names, stages.features.definitions, strict=True))
        return State(self.step, definitions, dump(stages), self.incidents)

    def estimates(self) -> tuple[Array, Array]:
        """Welford's mean and standard deviation of the last frame's features, in their own units."""
        if not self._stages:
            return np.empty(0), np.empty(0)
        self._stages.rules.catch_up()
        return self._stages.rules.moments.mean, self._stages.rules.moments.stddev

    def _rows(self, frame: Frame) -> tuple[Stages, Rows]:
        stand_ins = None
        if self._without_mounts and (stand_ins := fullest_mounts(frame, self._without_mounts)) is not None:
            self._without_mounts = []
        stages = self._stages_for(frame.names, stand_ins)
        return stages, stages.features.rows(frame, self._clock.local(frame.times))

    def _stages_for(self, columns: tuple[str, ...], stand_ins: Mapping[str, str] | None = None) -> Stages:
        """A feature among the `stand_ins` takes what was learned of the other."""
        if self._stages and self._stages.features.columns == columns and not stand_ins:
            return self._stages
        state, features = self.state(), self.features_for(columns)
        common = self.step, features.judged, self.settings.learning, self._fitter
        context = VerdictContext(*common, features=features, settings=self.settings.verdict)
        stages = Stages(self.settings.rules.enabled(), context, self._log)
        old_places = {feature: place for place, feature in enumerate(state.features.items())}
        names = [(stand_ins or {}).get(name, name) for name in features.names]
        old = np.array([old_places.get(f, -1) for f in zip(names, features.definitions, strict=True)])
        if len(new := np.flatnonzero(old >= 0)):
            adopt(stages, state.arrays, old[new], new, "rules.each.", finer=state.step / self.step)
        self._stages, self._inherited = stages, State(self.step)
        return stages
