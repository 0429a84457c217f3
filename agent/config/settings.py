"""The whole config file."""

from dataclasses import dataclass, field
from typing import Annotated

from agent.pipeline import PipelineSettings
from agent.schema import WEEK, InSeconds, Range
from agent.sources.host.settings import SamplingSettings
from agent.web.settings import WebSettings


@dataclass(frozen=True)
class StateSettings:
    save_interval: Annotated[float, InSeconds, Range(0.05, WEEK)] | None = (
        None  # None goes by the state's size.
    )


@dataclass(frozen=True)
class IncidentsSettings:
    max_megabytes: Annotated[float, Range(2, 100_000)] = 50  # For all their records together.


@dataclass(frozen=True)
class Config(PipelineSettings):
    sampling: SamplingSettings = field(default_factory=SamplingSettings)
    web: WebSettings = field(default_factory=WebSettings)
    state: StateSettings = field(default_factory=StateSettings)
    incidents: IncidentsSettings = field(default_factory=IncidentsSettings)
