"""The whole config file."""

from dataclasses import dataclass

from agent.pipeline import PipelineSettings
from agent.sources.host.settings import SamplingSettings


@dataclass(frozen=True)
class Config(PipelineSettings):
    sampling: SamplingSettings = SamplingSettings()
