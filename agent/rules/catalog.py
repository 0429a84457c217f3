"""Every rule, under the name that it has in the config, the metrics and replay's output."""

from dataclasses import dataclass, field

from agent.rules.gaussian import GaussianSettings
from agent.rules.moving_average import MovingAverageSettings
from agent.rules.multivariate_gaussian import MultivariateGaussianSettings
from agent.rules.rule import RuleSettings
from agent.rules.three_sigma import ThreeSigmaSettings


@dataclass(frozen=True)
class RulesSettings:
    moving_average: MovingAverageSettings = field(default_factory=MovingAverageSettings)
    three_sigma: ThreeSigmaSettings = field(default_factory=ThreeSigmaSettings)
    gaussian: GaussianSettings = field(default_factory=GaussianSettings)
    multivariate_gaussian: MultivariateGaussianSettings = field(default_factory=MultivariateGaussianSettings)

    def enabled(self) -> dict[str, RuleSettings]:
        return {name: settings for name, settings in vars(self).items() if settings.enabled}
