"""Any of scikit-learn's detectors as a rule."""

from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from typing import Annotated, ClassVar

import numpy as np

from agent.frame import Array, Samples
from agent.learning.context import Context
from agent.rules.models.fitted import Fitted, Measure
from agent.rules.models.sample import TrainingSample
from agent.rules.rule import Evidence, Rule, RuleSettings
from agent.saved import nested
from agent.schema import DAY, Positive, PositiveDuration, Range, SettingError

FIRST_FIT_ROWS = 200
FEATURE_ROWS = 100  # A feature joins a fit once the sample has this many of its values.
MISSING_EXTRA = (
    "needs scikit-learn. In hostsigma's checkout, run `pip install '.[models]'`, "
    "or for the service `sudo systemd/install.sh --models`"
)


@dataclass(frozen=True)
class ModelSettings(RuleSettings):
    """The keys that all models have."""

    name: ClassVar[str]
    enabled: bool = False
    refit: PositiveDuration = DAY
    samples: Annotated[int, Range(FIRST_FIT_ROWS, 20_000)] = 2000
    tail_probability: Annotated[float, Range(0, 0.5, exclusive=True)] = 0.002
    margin: Positive = 1
    seed: Annotated[int, Range(0, 2**32 - 1)] = 0

    def __post_init__(self) -> None:
        if self.enabled and not find_spec("sklearn"):
            raise SettingError(MISSING_EXTRA, "enabled")

    def build(self, context: Context) -> Rule:
        return Model(self, context)

    def train(self, rows: Array) -> Measure:
        """Fit the estimator to scaled rows that have no gaps."""
        raise NotImplementedError


class Model:
    """Only the sample is saved. The fit follows from it and from the settings alone."""

    judges_each_feature: ClassVar[bool] = False

    training: TrainingSample = nested("history")

    def __init__(self, settings: ModelSettings, context: Context) -> None:
        self.settings, self.context = settings, context
        self.training = TrainingSample(context.width, settings.samples, context.half_life_rows, settings.seed)
        self.fitted: Fitted | None = None
        self._outdated = True

    def score(self, samples: Samples) -> Evidence:
        if self._outdated:
            self._outdated = False
            self._ask_for_fit()
        if fitted := self.fitted:
            return fitted.judge(samples)
        return Evidence.of_features(np.full(samples.values.shape, np.nan))

    def learn(self, local_times: Array, values: Array) -> None:
        training = self.training
        training.add(values)
        # A young model is fitted again each time the rows that it has seen double.
        wait = min(training.seen_at_renewal, self.context.rows(self.settings.refit))
        if training.seen >= max(training.seen_at_renewal + wait, FIRST_FIT_ROWS, self.context.warmup_rows):
            training.renew()
            self._outdated = True

    def _ask_for_fit(self) -> None:
        settings, sample = self.settings, self.training.sample
        columns = self.context.judged & ((sample == sample).sum(0) >= FEATURE_ROWS)
        if columns.any():
            job = partial(Fitted, settings.train, sample, columns, settings.tail_probability, settings.margin)
            self.context.fitter(settings.name, job, partial(setattr, self, "fitted"))
