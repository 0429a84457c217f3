"""The whole config file."""

from dataclasses import dataclass

from agent.pipeline import PipelineSettings


@dataclass(frozen=True)
class Config(PipelineSettings):
    pass
