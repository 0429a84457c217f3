"""The config file of `hostsigma fleet`."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Literal

from agent.features.settings import FeatureSettings
from agent.pipeline import PipelineSettings
from agent.rules.catalog import RulesSettings
from agent.schema import (
    DAY,
    HOUR,
    MINUTE,
    Duration,
    InSeconds,
    PositiveDuration,
    Probability,
    Range,
    SettingError,
)
from agent.sources.prometheus.client import PrometheusSettings
from agent.sources.prometheus.queries import LABEL_NAME
from agent.verdict.settings import VerdictSettings
from agent.web.settings import ServerSettings

MAX_HOSTS, MAX_JUDGED_HOSTS = 20_000, 5000


@dataclass(frozen=True)
class FleetSettings:
    prometheus: PrometheusSettings = field(default_factory=PrometheusSettings)
    preset: Literal["node_exporter", "hostsigma"] | None = "node_exporter"
    selector: str | None = None
    queries: Mapping[str, str] = field(default_factory=dict)
    host_label: str = "instance"
    group_by: tuple[str, ...] = ("job",)
    interval: Annotated[float, InSeconds, Range(0.05, 5 * MINUTE)] = MINUTE
    judge_hosts: bool = False
    history: Annotated[float, InSeconds, Range(0, 30 * DAY)] = 14 * DAY
    window: PositiveDuration = 3 * MINUTE
    sustain: Duration = 15 * MINUTE
    hold: Duration = 10 * MINUTE
    forget_after: Duration = HOUR
    min_hosts: Annotated[int, Range(5, MAX_HOSTS)] = 8
    tail_probability: Annotated[Probability, Range(1e-100, 0.01)] = 1e-6

    def __post_init__(self) -> None:
        for key, labels in {"host_label": [self.host_label], "group_by": self.group_by}.items():
            for label in labels:
                if not re.fullmatch(LABEL_NAME, label):
                    raise SettingError(
                        f"{label!r} is not the name of a label; write several as [job, role]", key
                    )
        if self.host_label in self.group_by:
            raise SettingError(f"with {self.host_label}, each host would be alone in its group", "group_by")
        if not (self.preset or self.queries):
            raise SettingError("without a preset, give `queries`", "preset")


@dataclass(frozen=True)
class FleetConfig:
    fleet: FleetSettings = field(default_factory=FleetSettings)
    features: Mapping[str, FeatureSettings] = field(default_factory=dict)
    derived: Mapping[str, str | None] = field(default_factory=dict)
    timezone: str | None = None
    verdict: VerdictSettings = field(default_factory=VerdictSettings)
    web: ServerSettings = field(default_factory=lambda: ServerSettings(listen="127.0.0.1:19974"))

    def __post_init__(self) -> None:
        self.as_for_one_host()  # Checks the expressions and the zone.
        for name, feature in self.features.items():
            if feature.counter:
                raise SettingError(
                    "`fleet` reads levels; use rate() in the query", "features", name, "counter"
                )

    def as_for_one_host(self) -> PipelineSettings:
        rules = RulesSettings().in_verdict()
        return PipelineSettings(self.timezone, self.features, self.derived, rules=rules, verdict=self.verdict)
