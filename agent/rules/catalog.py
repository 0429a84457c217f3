"""Every rule, under the name that it has in the config, the metrics and replay's output."""

from dataclasses import dataclass, field, replace
from typing import Self

from agent.rules.gaussian import GaussianSettings
from agent.rules.models.autoencoder import AutoencoderSettings
from agent.rules.models.isolation_forest import IsolationForestSettings
from agent.rules.models.kmeans import KMeansSettings
from agent.rules.models.knn import KnnSettings
from agent.rules.models.lof import LofSettings
from agent.rules.models.one_class_svm import OneClassSvmSettings
from agent.rules.models.pca import PcaSettings
from agent.rules.moving_average import MovingAverageSettings
from agent.rules.multivariate_gaussian import MultivariateGaussianSettings
from agent.rules.record import RecordSettings
from agent.rules.rule import RuleSettings
from agent.rules.three_sigma import ThreeSigmaSettings


@dataclass(frozen=True)
class RulesSettings:
    moving_average: MovingAverageSettings = field(default_factory=MovingAverageSettings)
    three_sigma: ThreeSigmaSettings = field(default_factory=ThreeSigmaSettings)
    gaussian: GaussianSettings = field(default_factory=GaussianSettings)
    multivariate_gaussian: MultivariateGaussianSettings = field(default_factory=MultivariateGaussianSettings)
    record: RecordSettings = field(default_factory=RecordSettings)
    lof: LofSettings = field(default_factory=LofSettings)
    knn: KnnSettings = field(default_factory=KnnSettings)
    kmeans: KMeansSettings = field(default_factory=KMeansSettings)
    one_class_svm: OneClassSvmSettings = field(default_factory=OneClassSvmSettings)
    isolation_forest: IsolationForestSettings = field(default_factory=IsolationForestSettings)
    pca: PcaSettings = field(default_factory=PcaSettings)
    autoencoder: AutoencoderSettings = field(default_factory=AutoencoderSettings)

    def enabled(self) -> dict[str, RuleSettings]:
        return {name: settings for name, settings in vars(self).items() if settings.enabled}

    def in_verdict(self) -> Self:
        """Without those that only raise their own flags."""
        idle = {
            name: replace(rule, enabled=False) for name, rule in vars(self).items() if not rule.verdict_weight
        }
        return replace(self, **idle)
