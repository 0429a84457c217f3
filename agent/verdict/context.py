"""What every part of the verdict is given."""

from dataclasses import dataclass

from agent.features.featureset import FeatureSet
from agent.learning.context import Context
from agent.verdict.settings import VerdictSettings


@dataclass(frozen=True, kw_only=True)
class VerdictContext(Context):
    features: FeatureSet
    settings: VerdictSettings
